package io.verbena.internal.pool;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.Port;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.provider.tcp.TcpDevice;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.Region;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One of a context's open devices, with the protection domain and local path that all transports use on it. */
public final class Adapter {
    /** The kinds of device, in the order in which {@code auto} prefers them. */
    public enum Kind {
        SHM,
        NIC,
        TCP,
        UDP;

        public static Kind of(String deviceName) {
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

    private static final int MIN_BUFFERS = 16;

    /** The position of this adapter in the context's list. */
    final int index;

    final Counters counters;

    public final Device device;
    public final Kind kind;
    public final ProtectionDomain domain;

    /** Whether creating, modifying and closing objects take calls into the kernel, of which a poll can afford only a few. */
    public final boolean hasSlowControlCalls;

    private final PathOptions options;
    private final LocalPath firstPath;
    private final BooleanSupplier freeIdleMemory;

    /** For each queue pair that draws on a NIC's shared receive queue, whether it has failed and flushed. */
    private final Map<QueuePair, Boolean> hasFlushed = new ConcurrentHashMap<>();

    private volatile LocalPath path;
    private volatile @Nullable String outage;

    /** Throws {@link RdmaException} if the device cannot be used now. The caller then still owns the device. */
    Adapter(int index, Device device, PathOptions options, BooleanSupplier freeIdleMemory) {
        this.index = index;
        this.device = device;
        this.kind = Kind.of(device.name());
        this.counters = device.counters();
        this.hasSlowControlCalls = !device.supports(Capability.FAST_REGISTRATION);
        this.freeIdleMemory = freeIdleMemory;
        this.firstPath = this.path = device.choosePath(options);
        // The queue pairs that outlive a change of address are tied to their port.
        this.options = options.toBuilder().port(firstPath.port().number()).build();
        this.domain = device.newDomain();
    }

    /** Returns the port and GID for new queue pairs. It is another object only after the address has changed. */
    public LocalPath path() {
        return path;
    }

    public boolean isUp() {
        return outage == null;
    }

    /** Throws {@link RdmaException} while the port is down, or has no address. */
    public void checkUp() {
        String why = outage;
        if (why != null) throw new RdmaException(RdmaException.Kind.UNAVAILABLE, why);
    }

    void onFatal() {
        outage = this + " has failed as a whole. Look into the kernel's log, and open a new context once it is back";
    }

    /** Looks at the port again, and keeps to its first GID whenever it has that one. */
    void refreshPath() {
        try {
            LocalPath best = device.choosePath(options);
            LocalPath chosen = best.port().gids().stream()
                    .filter(entry -> entry.gid().equals(firstGid())
                            && entry.fabric() == firstPath.gid().fabric())
                    .findFirst()
                    .map(entry -> device.choosePath(
                            options.toBuilder().gidIndex(entry.index()).build()))
                    .orElse(best);
            if (chosen.port().lid() != path.port().lid() || !chosen.toString().equals(path.toString())) path = chosen;
            outage = null;
        } catch (RdmaException down) {
            outage = down.getMessage();
        }
    }

    /** Returns the address with the port's present LID and GID. */
    public QueuePairAddress withPresentAddress(QueuePairAddress address) {
        LocalPath present = path;
        return address.toBuilder()
                .lid(present.port().lid())
                .gid(present.gid().gid())
                .requiresGlobalRoute(present.port().requiresGlobalRoute())
                .build();
    }

    /** Returns the address of the port alone. It is of type RC, which tells a peer that no UD queue pair waits there. */
    public QueuePairAddress portAddress() {
        Port port = path.port();
        return withPresentAddress(QueuePairAddress.builder(QueuePairType.RC, port.linkLayer())
                .mtu(port.mtu())
                .build());
    }

    /** Returns whether the device connects only through its connection manager, and has iWARP's other limits. */
    public boolean isIwarp() {
        return !device.supports(Capability.CONNECT_BY_ADDRESS);
    }

    /** Throws {@link RdmaException} on iWARP, for a protocol that needs more than messaging and streams do. */
    public void checkNotIwarp() {
        if (isIwarp())
            throw new RdmaException(
                    RdmaException.Kind.UNSUPPORTED,
                    "%s runs iWARP, on which only messaging and Verbena's own streams work. Switch it to RoCE if it has that mode, or use tcp."
                            .formatted(this));
    }

    public boolean hasUd() {
        return device.supports(Capability.UD_QUEUE_PAIRS) && !isIwarp();
    }

    /** Has {@link #hasFlushed} follow this queue pair, until it is forgotten. */
    public void watchFlush(QueuePair pair) {
        hasFlushed.put(pair, false);
    }

    void onFlushed(QueuePair pair) {
        hasFlushed.replace(pair, true);
    }

    /** Returns false while a watched queue pair has yet to raise {@code QP_LAST_WQE_REACHED}. */
    public boolean hasFlushed(QueuePair pair) {
        return hasFlushed.getOrDefault(pair, true);
    }

    public void forget(QueuePair pair) {
        hasFlushed.remove(pair);
    }

    /** Creates something that pins memory. At the limit of locked memory, the pool gives up idle slabs until it fits. */
    public <T> T pin(Supplier<T> creation) {
        T created = null;
        while (created == null) created = tryPin(creation);
        return created;
    }

    /** Makes one attempt of {@link #pin}. Returns null if that has freed a slab for the next. */
    <T> @Nullable T tryPin(Supplier<T> creation) {
        try {
            return creation.get();
        } catch (RdmaException failure) {
            if (failure.kind() != RdmaException.Kind.EXHAUSTED
                    || device.limit(Limit.LOCKED_BYTES) == Long.MAX_VALUE
                    || !freeIdleMemory.getAsBoolean()) throw failure;
            return null;
        }
    }

    public Region allocate(long bytes, Access... access) {
        return pin(() -> domain.allocate(bytes, access));
    }

    /**
     * Returns how many buffers a queue gets: {@code wanted}, or fewer if those would take more than one part in
     * {@code parts} of the memory that can be locked.
     */
    public int fitLocked(int wanted, long bufferBytes, int parts) {
        return (int) Math.min(wanted, Math.max(MIN_BUFFERS, device.limit(Limit.LOCKED_BYTES) / parts / bufferBytes));
    }

    /** Returns the GID that the device had when it was opened. */
    public Gid firstGid() {
        return firstPath.gid().gid();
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
