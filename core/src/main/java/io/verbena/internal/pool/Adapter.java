package io.verbena.internal.pool;

import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.provider.tcp.TcpDevice;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import io.verbena.verbs.ProtectionDomain;
import java.util.Locale;

/** One of a context's open devices, with the protection domain and local path that all transports use on it. */
public final class Adapter {
    /** The kinds of device, in the order in which {@code auto} prefers them. */
    public enum Kind {
        SHM,
        NIC,
        TCP,
        UDP;

        static Kind of(String deviceName) {
            return switch (deviceName) {
                case "shm" -> SHM;
                case TcpDevice.NAME -> TCP;
                default -> deviceName.matches("udp(:.*)?") ? UDP : NIC;
            };
        }

        @Override
        public String toString() {
            return this == NIC ? "a NIC" : name().toLowerCase(Locale.ROOT);
        }
    }

    /** The position of this adapter in the context's list. */
    final int index;

    final Counters counters;

    public final Device device;
    public final Kind kind;
    public final LocalPath path;
    public final ProtectionDomain domain;

    /** Takes ownership of the device, and closes it if it cannot be used. */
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

    /** Returns whether peers are processes of the same user, which may read the pool's memory directly. */
    public boolean sharesMemoryWithPeers() {
        return kind == Kind.SHM;
    }

    /** Returns {@code wanted}, lowered to the device's limit if necessary. */
    public int fit(long wanted, Limit limit) {
        return (int) Math.min(wanted, device.limit(limit));
    }

    @Override
    public String toString() {
        return device.name();
    }
}
