package io.verbena.messaging;

import io.verbena.internal.runtime.Platform;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** Gives an endpoint's requests ids that no other endpoint's have. Thread-safe. */
final class RequestIds {
    private final long prefix;
    private final AtomicLong count = new AtomicLong();

    RequestIds(Platform platform) {
        this.prefix = platform.random().nextLong();
    }

    /** Makes a request of a draft that no user has. The draft keeps its id if it has one. */
    Draft toRequest(Draft own, Duration timeout, long now) {
        return own.requestWithin(timeout, now, prefix, count.incrementAndGet());
    }
}
