package io.verbena.internal.pool;

import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import io.verbena.verbs.ProtectionDomain;
import java.util.Locale;

/** An open device of a context, with the domain and the path that all of its transports use. */
public final class Adapter {
    /** In the order in which {@code auto} prefers them. */
    public enum Kind {
        SHM,
        NIC,
        UDP;

        static Kind of(String deviceName) {
            return deviceName.equals("shm") ? SHM : deviceName.matches("udp(:.*)?") ? UDP : NIC;
        }

        @Override
        public String toString() {
            return this == NIC ? "a NIC" : name().toLowerCase(Locale.ROOT);
        }
    }

    /** Its place among the context's adapters. */
    final int index;

    final Counters counters;

    public final Device device;
    public final Kind kind;
    public final LocalPath path;
    public final ProtectionDomain domain;

    /** Takes the device over, and closes it if it cannot be used. */
    Adapter(int index, Device device, PathOptions options) {
        this.index = index;
        this.device = device;
        this.kind = Kind.of(device.name());
        this.counters = device.counters();
        try {
            this.path = device.choosePath(options);
            this.domain = device.newDomain();
        } catch (RuntimeException failure) {
            device.close();
            throw failure;
        }
    }

    public Gid gid() {
        return path.gid().gid();
    }

    /** Whether its peers are processes of the same user, which may read the pool's memory where it lies. */
    public boolean sharesMemoryWithPeers() {
        return kind == Kind.SHM;
    }

    /** The smaller of what is wanted and what the device allows. */
    public int fit(long wanted, Limit limit) {
        return (int) Math.min(wanted, device.limit(limit));
    }

    @Override
    public String toString() {
        return device.name();
    }
}
