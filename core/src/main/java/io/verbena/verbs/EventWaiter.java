package io.verbena.verbs;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.EventSource;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Lets threads wait for a provider's events, either directly or in a user's poller. Thread-safe. */
final class EventWaiter<T> {
    final EventSource<T> source;

    private final String ownerName;
    private final DeviceHandle device;
    private final List<Poller.Membership> memberships = new ArrayList<>();
    private @Nullable Poller ownPoller;
    private @Nullable T lookahead;
    private boolean closed;

    EventWaiter(String ownerName, EventSource<T> source, DeviceHandle device) {
        this.ownerName = ownerName;
        this.source = source;
        this.device = device;
    }

    synchronized @Nullable T next() {
        checkOpen();
        T event = lookahead != null ? lookahead : source.next();
        lookahead = null;
        return event;
    }

    /** Drops a closed object's event. The source drops its own copies, but cannot reach one that was prefetched. */
    synchronized void withdraw(T event) {
        if (event.equals(lookahead)) lookahead = null;
    }

    /** Discards the pending events. Returns false if the source is closed. */
    synchronized boolean discardAll() {
        boolean more = !closed;
        while (more) more = source.next() != null;
        return !closed;
    }

    /** A closed source counts as having work, so that the waiting thread wakes and notices the close. */
    private synchronized long prepareToSleep() {
        if (lookahead == null && !closed) lookahead = source.next();
        return lookahead != null || closed ? 0 : Long.MAX_VALUE;
    }

    @Nullable
    T await(Duration timeout) throws InterruptedException {
        Poller poller = ownPoller(this::prepareToSleep);
        long nanos = Math.max(0, NANOSECONDS.convert(timeout));
        long start = poller.nanoTime();
        T event = next();
        while (event == null && sleep(poller, nanos - (poller.nanoTime() - start))) event = next();
        return event != null ? event : next();
    }

    /** Returns false if the timeout has passed. */
    boolean sleep(Poller poller, long nanos) throws InterruptedException {
        try {
            return nanos > 0 && poller.awaitNanos(nanos);
        } catch (IllegalStateException pollerClosed) {
            checkOpen();
            throw pollerClosed;
        }
    }

    /**
     * Returns the poller for the owner's blocking calls. The first call creates it, with {@code waiter} as its source.
     */
    synchronized Poller ownPoller(Poller.Source waiter) {
        checkOpen();
        if (ownPoller != null) return ownPoller;
        Poller poller = device.newPoller();
        join(poller, waiter);
        ownPoller = poller;
        return poller;
    }

    Poller.Membership join(Poller poller) {
        return join(poller, this::prepareToSleep);
    }

    synchronized Poller.Membership join(Poller poller, Poller.Source waiter) {
        checkOpen();
        memberships.removeIf(member -> !member.isOpen());
        Poller.Membership member = poller.add(waiter);
        memberships.add(member);
        source.wakeOnEvent(member);
        return member;
    }

    private synchronized void checkOpen() {
        if (closed) throw new IllegalStateException("This " + ownerName + " is closed.");
    }

    /** Wakes every waiter, and closes the source. */
    void close() {
        Poller poller;
        synchronized (this) {
            closed = true;
            poller = ownPoller;
            for (Poller.Membership member : memberships) {
                member.close();
                member.wakeup();
            }
        }
        if (poller != null) poller.close();
        source.close();
    }
}
