package io.verbena.verbs;

import io.verbena.base.EventType;
import io.verbena.provider.spi.DeviceEvent;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * An event in a queue, a port or the device that no completion reports, such as a port going down. The accessor for the
 * affected object is present, and the others are empty. Unlike in libibverbs, an event needs no acknowledgement.
 */
public final class AsyncEvent {
    private final DeviceEvent event;

    AsyncEvent(DeviceEvent event) {
        this.event = event;
    }

    public EventType type() {
        return event.type();
    }

    public Optional<QueuePair> queuePair() {
        return subject(QueuePair.class);
    }

    public Optional<CompletionQueue> completionQueue() {
        return subject(CompletionQueue.class);
    }

    public Optional<SharedReceiveQueue> sharedReceiveQueue() {
        return subject(SharedReceiveQueue.class);
    }

    public OptionalInt port() {
        return event.port() == 0 ? OptionalInt.empty() : OptionalInt.of(event.port());
    }

    private <T> Optional<T> subject(Class<T> type) {
        return Optional.ofNullable(event.owner()).filter(type::isInstance).map(type::cast);
    }

    @Override
    public String toString() {
        return type()
                + (event.owner() != null
                        ? " on " + event.owner()
                        : event.port() != 0 ? " on port " + event.port() : "");
    }
}
