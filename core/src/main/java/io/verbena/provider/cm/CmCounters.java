package io.verbena.provider.cm;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of a device's connection manager. */
public final class CmCounters {
    final AtomicLong connections;
    final AtomicLong repeats;
    final AtomicLong refused;
    final AtomicLong stale;
    final AtomicLong malformed;

    public CmCounters(DeviceCounters device) {
        connections = device.newLevel("cm.connections", "Connections that the connection manager has now");
        repeats = device.newCounter("cm.repeats", "Messages of the connection manager that were sent again");
        refused = device.newCounter("cm.refused", "Connection requests that were refused");
        stale = device.newCounter("cm.stale_connections", "Connections that a peer's new request showed to be stale");
        malformed = device.newCounter("cm.malformed", "Messages of the connection manager that could not be read");
    }
}
