package io.verbena.provider.spi;

import io.verbena.base.EventType;
import org.jspecify.annotations.Nullable;

/** An asynchronous event about a queue ({@code owner}), a port (numbered from 1), or else the whole device. */
public record DeviceEvent(EventType type, @Nullable Object owner, int port) {}
