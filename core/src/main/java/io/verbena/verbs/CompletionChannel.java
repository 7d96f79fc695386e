package io.verbena.verbs;

import io.verbena.base.Poller;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Carries the events of armed completion queues. The loop is: take an event, arm its queue again, and poll that queue
 * until it is empty. An event needs no acknowledgement. Thread-safe.
 */
public final class CompletionChannel implements AutoCloseable {
    final OpenResources.Entry entry;
    final EventWaiter<Object> events;

    CompletionChannel(Device device, OpenResources.Entry entry) {
        this.entry = entry;
        this.events = new EventWaiter<>("completion channel", device.handle.newChannel(), device.handle);
    }

    /** Takes the next event, and returns the queue that it is about, or null if there is none. */
    public @Nullable CompletionQueue poll() {
        return (CompletionQueue) events.next();
    }

    /** Waits for the next event, and returns the queue that it is about, or null if none comes in time. */
    public @Nullable CompletionQueue await(Duration timeout) throws InterruptedException {
        return (CompletionQueue) events.await(timeout);
    }

    /** Has {@code poller} wake whenever {@link #poll} has something. */
    public Poller.Membership join(Poller poller) {
        return events.join(poller);
    }

    /** Throws {@link IllegalStateException}, and stays usable, while one of its completion queues is open. */
    @Override
    public void close() {
        entry.close(events::close);
    }
}
