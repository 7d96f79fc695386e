package io.verbena.memory;

import io.verbena.base.Fabric;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.ByteSizes;
import io.verbena.transport.Context;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The devices that a node could use: at most one of each kind. */
final class DeviceCandidates {
    /** What is left of the locked memory for the lanes' queues. */
    private static final long MAX_QUEUE_BYTES = 64 << 20;

    /** @param path gives the port and GID for a new queue pair */
    record Choice(Adapter adapter, Supplier<LocalPath> path) {}

    /** The reasons why some devices are left out. */
    final List<String> problems;

    private final Context context;
    private final ContextState contextState;
    private final @Nullable Fabric fabric;
    private final long regionBytes;
    private final Map<Adapter.Kind, Choice> byKind = new EnumMap<>(Adapter.Kind.class);

    /** Throws {@link RdmaException} if no device is usable. */
    DeviceCandidates(Context context, NodeOptions options) {
        this.context = context;
        this.contextState = InternalAccess.contextState(context);
        this.fabric = options.fabric().orElse(null);
        this.regionBytes = options.regionBytes();
        this.problems = new ArrayList<>(contextState.adapters.problems());
        contextState.adapters.devices().reversed().forEach(this::prefer);
        Adapter tcp = contextState.adapters.tcp();
        if (tcp != null && (fabric == null || fabric == Fabric.TCP)) prefer(tcp);
        if (byKind.isEmpty()) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "No device is on the fabric %s. %s".formatted(fabric, String.join(" ", problems)));
        }
    }

    /** Makes this adapter the candidate of its kind, if it is on the required fabric. */
    void prefer(Adapter adapter) {
        try {
            adapter.checkNotIwarp();
            adapter.checkUp();
            long lockedBytes = adapter.device.limit(Limit.LOCKED_BYTES);
            long roomBytes = lockedBytes - Math.min(lockedBytes / 4, MAX_QUEUE_BYTES);
            if (regionBytes > roomBytes && contextState.adapters.isAuto())
                throw new RdmaException(
                        RdmaException.Kind.EXHAUSTED,
                        "the node's region has %s, and only %s can be locked. Raise `ulimit -l`, or lower regionBytes to %s"
                                .formatted(
                                        ByteSizes.format(regionBytes),
                                        ByteSizes.format(lockedBytes),
                                        ByteSizes.format(roomBytes)));
            Supplier<LocalPath> path = adapter::path;
            if (fabric != null && adapter.path().gid().fabric() != fabric) {
                PathOptions onFabric =
                        context.options().path().toBuilder().fabric(fabric).build();
                path = () -> adapter.device.choosePath(onFabric);
                var _ = path.get(); // This throws if the device is not on that fabric.
            }
            byKind.put(adapter.kind, new Choice(adapter, path));
        } catch (RdmaException unsuitable) {
            problems.add(adapter + ": " + unsuitable.getMessage());
        }
    }

    /** Orders the kinds from the best to the worst. A {@code tcp} that has been named is the last resort. */
    Comparator<Adapter.Kind> order() {
        boolean isAuto = contextState.adapters.isAuto();
        return Comparator.comparing((Adapter.Kind kind) -> !isAuto && kind == Adapter.Kind.TCP)
                .thenComparing(Comparator.naturalOrder());
    }

    /** Returns the kinds in a new set. */
    Set<Adapter.Kind> kinds() {
        return EnumSet.copyOf(byKind.keySet());
    }

    /**
     * Returns the candidate of that kind. A {@code udp} device with no address of its own is opened at {@code local}.
     */
    Choice take(Adapter.Kind kind, InetAddress local) {
        if (contextState.adapters.followsPeers(Objects.requireNonNull(byKind.get(kind)).adapter))
            prefer(contextState.adapters.udpAt(local));
        return Objects.requireNonNull(byKind.get(kind));
    }
}
