package io.verbena.internal.channel;

import io.verbena.base.Capability;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.LinkLayer;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapter;
import io.verbena.provider.spi.ByteStream;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;

/** The queue pair options that follow from a context's, and the ways to connect and stop a queue pair. */
public final class QueuePairs {
    private static final long TIMEOUT_UNIT_NANOS = 4096;
    // Soft-RoCE takes seven retries to mean for ever.
    private static final int MAX_ATTEMPTS = 7;
    private static final int MIN_ATTEMPTS = 5;

    private QueuePairs() {}

    /**
     * A pair with these options gives up on a silent peer after the peer timeout, or at most 1.43 times that. On a device without
     * {@link Capability#EXACT_TIMEOUTS} it is as patient as it can be, and a {@link LivenessProbe} keeps the deadline.
     *
     * @throws RdmaException if the NIC has no such partition
     */
    public static QueuePairOptions.Builder optionsFor(Adapter adapter, ContextOptions options) {
        long timeoutNanos = options.peerTimeout().toNanos();
        int exponent = 1;
        while ((TIMEOUT_UNIT_NANOS << exponent) * MAX_ATTEMPTS < timeoutNanos) exponent++;
        long attempts = Math.max(MIN_ATTEMPTS, Math.ceilDiv(timeoutNanos, TIMEOUT_UNIT_NANOS << exponent));
        if (LivenessProbe.isNeededOn(adapter)) attempts = MAX_ATTEMPTS;
        return QueuePairOptions.builder()
                .path(adapter.path())
                .partitionKeyIndex(partitionOn(adapter, options))
                .trafficClass(options.trafficClass())
                .serviceLevel(options.serviceLevel())
                .hopLimit(options.hopLimit())
                .timeout(exponent)
                .retryCount((int) attempts - 1);
    }

    private static int partitionOn(Adapter adapter, ContextOptions options) {
        if (adapter.kind != Adapter.Kind.NIC) return 0;
        long keys = adapter.device.limit(Limit.PARTITION_KEYS);
        if (options.partitionKeyIndex() < keys) return options.partitionKeyIndex();
        throw new RdmaException(
                RdmaException.Kind.UNAVAILABLE,
                "%s has no partition at index %d. Set VERBENA_PARTITION_KEY_INDEX to at most %d."
                        .formatted(adapter, options.partitionKeyIndex(), keys - 1));
    }

    /**
     * Returns whether connecting to the peer, or making an address handle for it, will not wait for ARP. If it would,
     * {@code onDone} runs on any thread when it is worth asking again.
     *
     * @throws RdmaException if the peer has just failed to answer
     */
    public static boolean tryResolve(Adapter adapter, LocalPath from, Gid peer, Runnable onDone) {
        if (adapter.kind != Adapter.Kind.NIC || adapter.isIwarp() || from.port().linkLayer() != LinkLayer.ETHERNET)
            return true;
        Route route = Route.builder()
                .port(from.port().number())
                .sourceGidIndex(from.gid().index())
                .destinationGid(peer)
                .build();
        return InternalAccess.handle(adapter.device).tryResolve(route, onDone);
    }

    /** Like the method above, from the adapter's own path. */
    public static boolean tryResolve(Adapter adapter, Gid peer, Runnable onDone) {
        return tryResolve(adapter, adapter.path(), peer, onDone);
    }

    /** Returns whether the transports give their peers the keys of memory windows, because regions are slow to make. What a window exposes
     * has to be pinned, which under a limit of locked memory could leave no room for what must be.
     */
    public static boolean usesWindows(Adapter adapter) {
        return adapter.hasSlowControlCalls
                && !adapter.isIwarp()
                && adapter.device.supports(Capability.MEMORY_WINDOWS)
                && adapter.device.limit(Limit.LOCKED_BYTES) == Long.MAX_VALUE
                && InternalAccess.handle(adapter.device).checksWindowBounds();
    }

    /** Connects a queue pair of the {@code tcp} device, which takes over the connection, to the pair at its other end. */
    public static void connectOver(ConnectedQueuePair pair, ByteStream connection) {
        pair.connect(pair.address());
        InternalAccess.handle(pair).attach(connection);
    }

    /** Makes the device stop the pair's work and flush it, whatever its state. */
    public static void stop(QueuePair pair) {
        try {
            QueuePairState state = pair.state();
            // A NIC that has failed the pair flushes it unasked, which saves a crowd of failures as many calls into the
            // kernel.
            boolean isStopping =
                    state == QueuePairState.ERROR && !pair.domain().device().supports(Capability.FAST_REGISTRATION);
            if (state != QueuePairState.RESET && !isStopping) pair.modify(QueuePairState.ERROR);
        } catch (RdmaException _) {
            // The device has failed, which has stopped the work too.
        }
    }
}
