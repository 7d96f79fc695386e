package io.verbena.sim;

import io.verbena.base.Poller;
import io.verbena.internal.runtime.Platform;
import io.verbena.provider.soft.WorkerService;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.function.BooleanSupplier;

/** The virtual time and its scheduled events. Events with the same time run in the order in which they were added. */
final class VirtualClock implements Poller.VirtualTime, Platform.Timeline {
    private static final long EMPTY_POLL_NANOS = 1000;
    private static final int MAX_IDLE_CHECKS = 10_000;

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
    public void after(long nanos, Runnable action) {
        at(now + nanos, action);
    }

    /** Lets time pass in a call that blocks the thread. The events that fall due meanwhile run late. */
    void block(long nanos) {
        now += nanos;
    }

    /** It ends once an event has blocked, because on a real host that event would not have held up this poll. */
    @Override
    public void onEmptyPoll() {
        long deadline = now + EMPTY_POLL_NANOS;
        pass(EMPTY_POLL_NANOS, () -> now > deadline);
    }

    @Override
    public void pass(long nanos, BooleanSupplier until) {
        long deadline = now + Math.clamp(nanos, 0, WorkerService.NEVER);
        while (!until.getAsBoolean()) {
            Event next = events.peek();
            if (next != null && next.at <= deadline) {
                now = Math.max(now, events.remove().at);
                next.action.run();
            } else if (nanos >= WorkerService.NEVER) {
                throw new IllegalStateException("This wait has no end: nothing more will happen in the simulation.");
            } else {
                now = Math.max(now, deadline);
                return;
            }
        }
    }

    /** Returns whether the condition became true in time. A condition that polls advances the time by itself. */
    boolean runUntil(BooleanSupplier condition, long nanos) {
        long deadline = now + Math.clamp(nanos, 0, WorkerService.NEVER);
        long idleChecks = 0;
        while (!condition.getAsBoolean()) {
            if (now >= deadline) return false;
            Event next = events.peek();
            boolean isIdle = next == null || next.at > deadline;
            // Keep testing when no event is left, because the condition may take one queued completion in each call.
            idleChecks = isIdle ? idleChecks + 1 : 0;
            if (!isIdle) pass(next.at - now, () -> false);
            else if (idleChecks > MAX_IDLE_CHECKS) now = deadline;
        }
        return true;
    }
}
