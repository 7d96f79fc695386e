package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.provider.spi.DeviceEvent;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Raises the asynchronous events of one object, and takes back those still unread when it closes. */
final class AsyncEventEmitter {
    private final Map<EventType, EventQueue<DeviceEvent>.Notice> notices = new EnumMap<>(EventType.class);
    private final EventQueue<DeviceEvent> events;
    private final @Nullable Object owner;

    AsyncEventEmitter(EventQueue<DeviceEvent> events, @Nullable Object owner) {
        this.events = events;
        this.owner = owner;
    }

    synchronized void raise(EventType type) {
        notices.computeIfAbsent(type, _ -> events.newNotice(new DeviceEvent(type, owner, 0)))
                .raise();
    }

    synchronized void withdrawAll() {
        notices.values().forEach(EventQueue.Notice::withdraw);
    }
}
