package io.verbena.provider.soft;

import io.verbena.base.Poller;
import io.verbena.provider.spi.EventSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A queue of events. Repeats of one event share a place and a count, which bounds the queue without dropping any. */
final class EventQueue<T> implements EventSource<T> {
    private final ArrayDeque<Notice> raised = new ArrayDeque<>();
    private final List<Poller.Membership> sleepers = new ArrayList<>();

    Notice newNotice(T event) {
        return new Notice(event);
    }

    @Override
    public synchronized @Nullable T next() {
        Notice notice = raised.poll();
        if (notice == null) return null;
        if (--notice.count > 0) raised.add(notice);
        return notice.event;
    }

    @Override
    public synchronized void wakeOnEvent(Poller.Membership member) {
        sleepers.removeIf(sleeper -> !sleeper.isOpen());
        sleepers.add(member);
    }

    @Override
    public synchronized void close() {
        raised.clear();
        sleepers.clear();
    }

    /** An event that can be raised again and again without allocating. */
    final class Notice {
        private final T event;
        private long count;

        private Notice(T event) {
            this.event = event;
        }

        void raise() {
            synchronized (EventQueue.this) {
                if (count++ == 0) raised.add(this);
                for (int i = 0; i < sleepers.size(); i++) {
                    if (sleepers.get(i).isOpen()) sleepers.get(i).wakeup();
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
