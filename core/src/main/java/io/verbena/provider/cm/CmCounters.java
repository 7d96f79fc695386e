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
        connections = device.newLevel("cm.connections");
        repeats = device.newCounter("cm.repeats");
        refused = device.newCounter("cm.refused");
        stale = device.newCounter("cm.stale_connections");
        malformed = device.newCounter("cm.malformed");
    }
}
