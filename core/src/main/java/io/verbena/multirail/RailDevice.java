package io.verbena.multirail;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.internal.channel.DeviceQueueSet;
import io.verbena.internal.channel.DeviceQueues;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What an endpoint's rails share on one device. It makes their queue pairs, and keeps the number and the memory of
 * those within the endpoint's limits.
 */
final class RailDevice {
    private static final int POLL_LIMIT = 64;
    private static final int SEND_DEPTH = 128;
    private static final int RECEIVE_DEPTH = 2048;
    private static final int RECEIVES_PER_SLAB = 512;
    private static final int MIN_DEPTH = 64;
    private static final int FIRST_PAIRS = 16;
    private static final int PAIRS_PER_CHANNEL = 24;
    private static final int QUEUE_KEY = 0x5652_4D52;

    /** An RC pair gives up after half a second, and its rail then gets new queue pairs. */
    private static final int RC_TIMEOUT = 14;

    /** The shortest wait, 10 µs, because a queue pair with receives of its own runs out of them in every burst. */
    private static final int RNR_TIMER = 1;

    /** A queue pair's buffers take at most one part in this many of the memory that can be locked. */
    private static final int LOCKED_MEMORY_PART = 64;

    static final DeviceQueueSet.Sizes SIZES = new DeviceQueueSet.Sizes(
            (FIRST_PAIRS + 1) * SEND_DEPTH, POLL_LIMIT, RECEIVE_DEPTH, MultirailProtocol.MAX_FRAGMENT_BYTES);

    final Adapter adapter;
    final DeviceQueues queues;
    final int sendDepth;

    /** How many receives each data queue pair has of its own. It is 0 where they share a receive queue. */
    final int privateReceiveDepth;

    private final @Nullable DatagramQueuePair probePair;

    private final MultirailState shared;
    private final int controlDepth;
    private final int maxPairs;
    private @Nullable Region tcpDatagrams;
    private LocalPath path;
    private int pairs;

    /** About how many receives have completed since the completion queues were last empty. */
    private int backlog;

    /** Throws {@link RdmaException} if the device cannot carry rails. */
    RailDevice(MultirailState shared, Adapter adapter) {
        if (adapter.kind != Adapter.Kind.TCP) checkCapabilities(adapter);
        this.shared = shared;
        this.adapter = adapter;
        this.queues = shared.queues.on(adapter);
        this.sendDepth = adapter.fit(SEND_DEPTH, Limit.QUEUE_DEPTH);
        this.privateReceiveDepth = queues.sharedReceiveDepth > 0
                ? 0
                : adapter.fitLocked(sendDepth, MultirailProtocol.MAX_FRAGMENT_BYTES, LOCKED_MEMORY_PART);
        this.path = adapter.path();
        this.controlDepth = queues.fit(
                adapter.fitLocked(sendDepth / 2, 2L * path.port().mtu().bytes(), LOCKED_MEMORY_PART),
                Limit.QUEUE_DEPTH);
        this.maxPairs = shared.options.maxChannels() * PAIRS_PER_CHANNEL
                + MultirailProtocol.MAX_DEVICES * (MultirailProtocol.MAX_DATA_PAIRS + 1);
        this.probePair = adapter.hasUd() ? newControlPair() : null;
        queues.pollWhenQuiet();
    }

    private static void checkCapabilities(Adapter adapter) {
        Device device = adapter.device;
        if (device.limit(Limit.PIECES) >= 2
                && device.limit(Limit.QUEUE_DEPTH) >= MIN_DEPTH
                && device.limit(Limit.MESSAGE_BYTES) >= MultirailProtocol.MAX_FRAGMENT_BYTES) return;
        throw new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "%s lacks gather lists, queues of %d or messages of 4 KiB. Use another device."
                        .formatted(adapter, MIN_DEPTH));
    }

    /**
     * Returns the queue pair for the probes of the rails that have no control queue pair of their own yet. A device without UD has none.
     */
    DatagramQueuePair probePair() {
        return Objects.requireNonNull(probePair);
    }

    /** Returns the memory in which all rails on {@code tcp} write their control datagrams. */
    Region tcpDatagrams() {
        if (tcpDatagrams == null) tcpDatagrams = adapter.domain.allocate(TcpRailHandshake.MAX_DATAGRAM_BYTES);
        return tcpDatagrams;
    }

    void close() {
        if (probePair != null) probePair.close();
    }

    /** Call this after the queues have closed. */
    void free() {
        if (tcpDatagrams != null) tcpDatagrams.close();
    }

    /** UC drops what finds no receive, so it is used only with the many receives of a shared queue. */
    boolean hasUc() {
        return adapter.device.supports(Capability.UC_QUEUE_PAIRS) && privateReceiveDepth == 0;
    }

    /** Returns whether the port's address has changed since the last call. */
    boolean takeAddressChange() {
        LocalPath before = path;
        path = adapter.path();
        return !path.equals(before);
    }

    /** Allocates a queue pair's buffers. Throws {@link RdmaException} if the device or the pool has no room. */
    Region allocate(long bytes) {
        shared.queueMemory.add(bytes);
        try {
            return adapter.allocate(bytes, Access.LOCAL_WRITE);
        } catch (RuntimeException failure) {
            shared.queueMemory.remove(bytes);
            throw failure;
        }
    }

    void free(Region buffers) {
        buffers.close();
        shared.queueMemory.remove(buffers.size());
    }

    private QueuePairOptions.Builder optionsForNewPair() {
        if (pairs < maxPairs) return QueuePairs.optionsFor(adapter, shared.context.options());
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "%s has its limit of %d queue pairs. Raise maxChannels, or lower queuePairsPerRail."
                        .formatted(adapter, maxPairs));
    }

    /** Throws {@link RdmaException} if the device or the pool has no room. */
    DatagramQueuePair newControlPair() {
        QueuePairOptions.Builder options = optionsForNewPair().queueKey(QUEUE_KEY);
        long bytes = DatagramQueuePair.bytesFor(adapter, controlDepth);
        shared.queueMemory.add(bytes);
        try {
            var control = new DatagramQueuePair(queues, options, controlDepth, shared);
            pairs++;
            return control;
        } catch (RuntimeException failure) {
            shared.queueMemory.remove(bytes);
            throw failure;
        }
    }

    void closeControlPair(DatagramQueuePair control) {
        control.close();
        pairs--;
        shared.queueMemory.remove(DatagramQueuePair.bytesFor(adapter, controlDepth));
    }

    /** Throws {@link RdmaException} if the device has no room. */
    RcQueuePair newConnectedControlPair(int depth, CompletionHandler handler) {
        QueuePairOptions options = optionsForNewPair()
                .timeout(RC_TIMEOUT)
                .sendDepth(depth)
                .receiveDepth(depth)
                .inlineBytes(0)
                .build();
        RcQueuePair pair = queues.open(options, adapter.domain::newRcQueuePair, handler);
        pairs++;
        return pair;
    }

    /** Throws {@link RdmaException} if the device or the pool has no room. */
    ConnectedQueuePair newDataPair(QueuePairType type, CompletionHandler handler) {
        boolean isShared = privateReceiveDepth == 0;
        QueuePairOptions.Builder builder = optionsForNewPair().timeout(RC_TIMEOUT);
        if (isShared) builder.sharedReceiveQueue(queues.sharedReceives().queue);
        else builder.minRnrTimer(RNR_TIMER);
        QueuePairOptions options = builder.sendDepth(sendDepth)
                .sendPieces(2)
                .receiveDepth(privateReceiveDepth)
                .inlineBytes(adapter.kind == Adapter.Kind.TCP ? TcpRailHandshake.MAX_DATAGRAM_BYTES : 0)
                .build();
        if (isShared && queues.sharedReceives().buffers() == 0) {
            shared.queueMemory.add(nextSlabBytes());
            addSlab();
        }
        ConnectedQueuePair pair = type == QueuePairType.UC
                ? queues.open(options, adapter.domain::newUcQueuePair, handler)
                : queues.open(options, adapter.domain::newRcQueuePair, handler);
        pairs++;
        return pair;
    }

    /** The device stops the pair's work at once, and {@code onClosed} may run in a later tick. */
    void closePair(ConnectedQueuePair pair, Runnable onClosed) {
        queues.close(pair, () -> {
            pairs--;
            onClosed.run();
        });
    }

    /** For a UC pair that has had windows. A late WRITE could meet its key again in a new pair of the same number. */
    void closePairKeepingNumber(ConnectedQueuePair pair, Runnable onClosed) {
        pairs--;
        queues.closeKeepingNumber(pair, onClosed);
    }

    /** UC drops a chunk that finds no receive, so more are added when a quarter of them wait to be polled. */
    void onSharedReceive() {
        backlog = queues.isDrained() ? POLL_LIMIT : backlog + 1;
        if (backlog <= queues.sharedReceives().buffers() / 4) return;
        backlog = 0;
        try {
            if (nextSlabBytes() > 0 && shared.queueMemory.tryAddOptional(nextSlabBytes())) addSlab();
        } catch (RdmaException _) {
            // With fewer receives a burst loses chunks, which are sent again.
        }
    }

    private long nextSlabBytes() {
        int missing = queues.sharedReceiveDepth - queues.sharedReceives().buffers();
        return (long) Math.min(RECEIVES_PER_SLAB, missing) * MultirailProtocol.MAX_FRAGMENT_BYTES;
    }

    /** The caller has added the slab's bytes to the budget. */
    private void addSlab() {
        queues.onControlCall();
        long bytes = nextSlabBytes();
        try {
            queues.sharedReceives().addBuffers((int) (bytes / MultirailProtocol.MAX_FRAGMENT_BYTES));
        } catch (RdmaException failure) {
            shared.queueMemory.remove(bytes);
            throw failure;
        }
    }
}
