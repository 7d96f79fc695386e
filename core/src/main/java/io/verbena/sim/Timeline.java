package io.verbena.sim;

import io.verbena.base.Poller;
import io.verbena.soft.Service;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.function.BooleanSupplier;

/** The virtual clock, and what is to happen when. Events of one instant run in the order in which they were added. */
final class Timeline implements Poller.VirtualTime {
    private record Event(long at, long order, Runnable action) {}

    private final PriorityQueue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::at).thenComparingLong(Event::order));
    private long now;
    private long added;

    @Override
    public long nanoTime() {
        return now;
    }

    void at(long time, Runnable action) {
        events.add(new Event(Math.max(time, now), added++, action));
    }

    @Override
    public void pass(long nanos, BooleanSupplier until) {
        long deadline = now + Math.clamp(nanos, 0, Service.NEVER);
        while (!until.getAsBoolean()) {
            Event next = events.peek();
            if (next == null || next.at > deadline) {
                if (nanos >= Service.NEVER)
                    throw new IllegalStateException(
                            "This wait has no end: nothing more will happen in the simulation.");
                now = Math.max(now, deadline);
                return;
            }
            now = Math.max(now, events.remove().at);
            next.action.run();
        }
    }
}
