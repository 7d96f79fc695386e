package io.verbena.provider.spi;

import io.verbena.base.Poller;
import org.jspecify.annotations.Nullable;

/** A thread-safe stream of events that a poller can wait for. */
public interface EventSource<T> {
    /** Takes the next event, already acknowledged, without waiting. */
    @Nullable
    T next();

    /** Makes each new event wake the membership's poller, until the membership is closed. */
    void wakeOnEvent(Poller.Membership member);

    void close();
}
