package io.verbena.provider.spi;

import io.verbena.base.EventType;
import org.jspecify.annotations.Nullable;

/** An asynchronous event about an owner, about a port (counted from 1), or about the whole device. */
public record DeviceEvent(EventType type, @Nullable Object owner, int port) {}
