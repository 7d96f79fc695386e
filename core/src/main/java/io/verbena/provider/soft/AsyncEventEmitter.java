package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.provider.spi.DeviceEvent;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Raises the asynchronous events of one verbs object, and withdraws the unread events when that object closes. */
final class AsyncEventEmitter {
    private final Map<EventType, EventQueue<DeviceEvent>.Entry> entries = new EnumMap<>(EventType.class);
    private final EventQueue<DeviceEvent> events;
    private final @Nullable Object owner;

    AsyncEventEmitter(EventQueue<DeviceEvent> events, @Nullable Object owner) {
        this.events = events;
        this.owner = owner;
    }

    synchronized void raise(EventType type) {
        entries.computeIfAbsent(type, _ -> events.newEntry(new DeviceEvent(type, owner, 0)))
                .raise();
    }

    synchronized void withdrawAll() {
        entries.values().forEach(EventQueue.Entry::withdraw);
    }
}
