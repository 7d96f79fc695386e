package io.verbena.verbs;

import io.verbena.base.Poller;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Delivers an event when a completion arrives on a completion queue that was {@link CompletionQueue#arm armed}. Take an
 * event, arm its queue again, and then poll that queue until it is empty. Unlike in libibverbs, an event needs no
 * acknowledgement. Thread-safe.
 */
public final class CompletionChannel implements AutoCloseable {
    final OpenResources.Entry entry;
    final EventWaiter<Object> events;

    CompletionChannel(Device device, OpenResources.Entry entry) {
        this.entry = entry;
        this.events = new EventWaiter<>("completion channel", device.handle.newChannel(), device.handle);
    }

    /** Takes the next event and returns its completion queue, or returns null if there is no event. */
    public @Nullable CompletionQueue poll() {
        return (CompletionQueue) events.next();
    }

    /** Waits for the next event and returns its completion queue, or returns null after the timeout. */
    public @Nullable CompletionQueue await(Duration timeout) throws InterruptedException {
        return (CompletionQueue) events.await(timeout);
    }

    /** Makes {@code poller} wake whenever {@link #poll} has an event to return. */
    public Poller.Membership join(Poller poller) {
        return events.join(poller);
    }

    /** Throws {@link IllegalStateException}, and leaves the channel usable, if one of its completion queues is open. */
    @Override
    public void close() {
        entry.close(events::close);
    }
}
