package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Access;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Destination;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UdQueuePair;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;

/**
 * A UD queue pair for control datagrams: one rail's own, or the door at which a device takes the probes of rails that have
 * none yet. What it cannot send now, it drops.
 */
final class ControlQueuePair {
    private static final int QUEUE_KEY = 0x5652_4D52;
    private static final long RESTART_DELAY_NANOS = MILLISECONDS.toNanos(50);

    final MemorySegment memory;
    final int mtu;
    final RailDevice device;
    final UdQueuePair pair;

    /** Runs once the queue pair has closed. */
    Runnable onClosed = () -> {};

    private final Region region;
    private final EventLoop.Timer restart;
    private final int depth;
    private final int slotBytes;
    private long sent;

    ControlQueuePair(RailDevice device, CompletionQueue completions, QueuePairOptions.Builder options, int depth) {
        Adapter adapter = device.adapter;
        this.device = device;
        this.depth = depth;
        this.mtu = adapter.path.port().mtu().bytes();
        this.slotBytes = UdQueuePair.HEADER_BYTES + mtu;
        this.restart = device.shared.loop.newTimer(this::start);
        this.region = allocate(device, bytesFor(adapter, depth));
        try {
            this.pair = adapter.domain.newUdQueuePair(
                    completions,
                    options.queueKey(QUEUE_KEY)
                            .sendDepth(depth)
                            .receiveDepth(depth)
                            .build());
        } catch (RuntimeException failure) {
            free();
            throw failure;
        }
        this.memory = region.segment();
        start();
    }

    /** The receives, the sends, and a slot for composing while there is no room. */
    static long bytesFor(Adapter adapter, int depth) {
        return (2L * depth + 1)
                * (UdQueuePair.HEADER_BYTES + adapter.path.port().mtu().bytes());
    }

    private static Region allocate(RailDevice device, long bytes) {
        device.shared.queueMemory.add(bytes);
        try {
            return device.adapter.domain.allocate(bytes, Access.LOCAL_WRITE);
        } catch (RuntimeException failure) {
            device.shared.queueMemory.remove(bytes);
            throw failure;
        }
    }

    private void free() {
        region.close();
        device.shared.queueMemory.remove(region.size());
    }

    private void start() {
        try {
            if (pair.state() != QueuePairState.RESET) pair.modify(QueuePairState.RESET);
            pair.activate();
            for (long slot = 0; slot < depth; slot++) postReceive(slot * slotBytes);
        } catch (RdmaException failure) {
            System.getLogger(ControlQueuePair.class.getName())
                    .log(Level.DEBUG, "Cannot start the control queue pair", failure);
            restart.start(RESTART_DELAY_NANOS);
        }
    }

    private void postReceive(long offset) {
        pair.tryReceive(~offset, region, offset, slotBytes);
    }

    /** A control pair's ids are inverted offsets, so that its completions can be told even after it has gone. */
    static boolean isOfAny(Completion completion) {
        return completion.id() < 0;
    }

    QueuePairAddress address() {
        return pair.address().toBuilder().psn(0).build();
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} if there is no way there. */
    Destination newDestination(QueuePairAddress door) {
        return pair.newDestination(door);
    }

    /** Likewise. */
    Destination newDestination(Completion datagram) {
        return pair.newDestination(datagram, region, ~datagram.id());
    }

    private boolean hasRoom() {
        return !restart.isRunning() && pair.sendRoom() > 0;
    }

    /** Writes a header, and returns where in {@link #memory} it is. {@link #send} is next. */
    long begin(int kind, int rail, int flags, int word, long channel) {
        long at = (hasRoom() ? depth + sent % depth : 2L * depth) * slotBytes;
        memory.set(MultirailProtocol.INT, at, MultirailProtocol.VERSION | kind << 8 | rail << 16 | flags << 24);
        memory.set(MultirailProtocol.INT, at + MultirailProtocol.WORD, word);
        memory.set(MultirailProtocol.LONG, at + MultirailProtocol.CHANNEL, channel);
        return at;
    }

    void send(long at, long bytes, Destination destination) {
        try {
            if (!hasRoom()) return;
            pair.trySend(
                    ~at,
                    region,
                    at,
                    bytes,
                    destination,
                    (sent + 1) % (depth / 4) == 0 ? SendFlags.SIGNALED : SendFlags.UNSIGNALED);
            sent++;
        } catch (RdmaException _) {
            restart.start(RESTART_DELAY_NANOS);
        }
    }

    void onCompletion(Completion completion) {
        if (!completion.isSuccess()) {
            if (!restart.isRunning()) restart.start(RESTART_DELAY_NANOS);
        } else if (completion.isReceive()) {
            long slot = ~completion.id();
            device.shared.onDatagram(
                    this,
                    completion,
                    slot + UdQueuePair.HEADER_BYTES,
                    (int) completion.length() - UdQueuePair.HEADER_BYTES);
            postReceive(slot);
        }
    }

    void close() {
        restart.stop();
        pair.close();
        free();
        onClosed.run();
    }
}
