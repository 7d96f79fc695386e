package io.verbena.provider.spi;

import io.verbena.base.Poller;
import org.jspecify.annotations.Nullable;

/** A thread-safe stream of events that a poller can wait for. */
public interface EventSource<T> {
    /** Takes the next event, already acknowledged, without waiting. */
    @Nullable
    T next();

    /** From now on, and while it is open, each new event wakes this member's poller. */
    void wakeOnEvent(Poller.Membership member);

    void close();
}
