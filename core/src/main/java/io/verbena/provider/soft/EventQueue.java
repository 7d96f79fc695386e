package io.verbena.provider.soft;

import io.verbena.base.Poller;
import io.verbena.provider.spi.EventSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A queue of events. Repeats of an event share one entry with a count, so the queue is bounded and drops nothing. */
final class EventQueue<T> implements EventSource<T> {
    private final ArrayDeque<Entry> raised = new ArrayDeque<>();
    private final List<Poller.Membership> pollers = new ArrayList<>();

    Entry newEntry(T event) {
        return new Entry(event);
    }

    @Override
    public synchronized @Nullable T next() {
        Entry entry = raised.poll();
        if (entry == null) return null;
        if (--entry.count > 0) raised.add(entry);
        return entry.event;
    }

    @Override
    public synchronized void wakeOnEvent(Poller.Membership member) {
        pollers.removeIf(poller -> !poller.isOpen());
        pollers.add(member);
    }

    @Override
    public synchronized void close() {
        raised.clear();
        pollers.clear();
    }

    /** An event that can be raised repeatedly without allocating. */
    final class Entry {
        private final T event;
        private long count;

        private Entry(T event) {
            this.event = event;
        }

        void raise() {
            synchronized (EventQueue.this) {
                if (count++ == 0) raised.add(this);
                for (int i = 0; i < pollers.size(); i++) {
                    if (pollers.get(i).isOpen()) pollers.get(i).wakeup();
                }
            }
        }

        void withdraw() {
            synchronized (EventQueue.this) {
                if (count > 0) raised.remove(this);
                count = 0;
            }
        }
    }
}
