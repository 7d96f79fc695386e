package io.verbena.internal.channel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Access;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.AddressHandle;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Destination;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UdQueuePair;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;

/** A UD queue pair with its buffers, for handshakes and control. It drops what it cannot send now, and restarts after a failure. */
public final class DatagramQueuePair {
    /** Takes the datagrams that come. */
    @FunctionalInterface
    public interface Receiver {
        /** The payload lies at {@code offset} in the queue pair's {@link #memory}, during the call. */
        void onDatagram(DatagramQueuePair pair, Completion datagram, long offset, int length);
    }

    private static final long RESTART_DELAY_NANOS = MILLISECONDS.toNanos(50);

    /** The id of a send whose address handle is closed when it has completed. */
    private static final long OWNS_HANDLE = 1;

    public final DeviceQueues queues;
    public final UdQueuePair pair;
    public final MemorySegment memory;
    public final int mtu;

    private final Region region;
    private final Receiver receiver;
    private final EventLoop.Timer restart;
    private final Queue<AddressHandle> ownedHandles = new ArrayDeque<>(1);
    private final int depth;
    private final int slotBytes;
    private long sent;
    private boolean isClosed;

    /** Throws {@link RdmaException} if the device lacks the room. The options have the queue key. */
    public DatagramQueuePair(DeviceQueues queues, QueuePairOptions.Builder options, int depth, Receiver receiver) {
        this.queues = queues;
        this.depth = depth;
        this.receiver = receiver;
        this.mtu = queues.adapter.path.port().mtu().bytes();
        // A datagram that is too long for its receive can fail the queue pair, so each slot has room for the MTU.
        this.slotBytes = UdQueuePair.HEADER_BYTES + mtu;
        this.restart = queues.loop.newTimer(this::start);
        this.region = queues.adapter.domain.allocate(bytesFor(queues.adapter, depth), Access.LOCAL_WRITE);
        this.memory = region.segment();
        try {
            this.pair = queues.open(
                    options.sendDepth(depth).receiveDepth(depth).build(),
                    queues.adapter.domain::newUdQueuePair,
                    this::onCompletion);
        } catch (RuntimeException failure) {
            region.close();
            throw failure;
        }
        start();
    }

    /** Returns the memory that one takes: its receives, its sends, and a slot to write to while there is no room. */
    public static long bytesFor(Adapter adapter, int depth) {
        return (2L * depth + 1)
                * (UdQueuePair.HEADER_BYTES + adapter.path.port().mtu().bytes());
    }

    private void start() {
        try {
            if (pair.state() != QueuePairState.RESET) pair.modify(QueuePairState.RESET);
            closeOwnedHandles();
            pair.activate();
            for (long slot = 0; slot < depth; slot++) postReceive(slot * slotBytes);
        } catch (RdmaException failure) {
            System.getLogger(DatagramQueuePair.class.getName())
                    .log(Level.DEBUG, "Cannot start a UD queue pair", failure);
            restart.start(RESTART_DELAY_NANOS);
        }
    }

    private void postReceive(long offset) {
        pair.tryReceive(offset, region, offset, slotBytes);
    }

    /** It stays the same after a restart. */
    public QueuePairAddress address() {
        return pair.address().toBuilder().psn(0).build();
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} if there is no route. */
    public Route routeToSender(Completion datagram) {
        return pair.routeToSender(datagram, region, datagram.id());
    }

    /** Likewise. The caller closes the destination's address handle. */
    public Destination newDestinationOfSender(Completion datagram) {
        return pair.newDestination(datagram, region, datagram.id());
    }

    private boolean hasRoom() {
        return !isClosed && !restart.isRunning() && pair.sendRoom() > 0;
    }

    /** Returns where in {@link #memory} to write the next datagram. */
    public long claim() {
        return (hasRoom() ? depth + sent % depth : 2L * depth) * slotBytes;
    }

    /** Sends what has been written at the {@link #claim}ed offset. */
    public void send(long offset, long bytes, Destination destination) {
        if (!hasRoom()) return;
        boolean isSignaled = ++sent % Math.max(1, depth / 4) == 0;
        try {
            pair.trySend(0, region, offset, bytes, destination, isSignaled ? SendFlags.SIGNALED : SendFlags.UNSIGNALED);
        } catch (RdmaException _) {
            restart.start(RESTART_DELAY_NANOS);
        }
    }

    /**
     * Sends to a queue pair with the same queue key, for which the caller keeps no address handle.
     *
     * @throws RdmaException or {@link IllegalArgumentException} if the route cannot be used
     */
    public void send(byte[] datagram, Route route, int queuePairNumber) {
        if (!hasRoom()) return;
        long offset = claim();
        MemorySegment.copy(datagram, 0, memory, JAVA_BYTE, offset, datagram.length);
        AddressHandle handle = queues.adapter.domain.newAddressHandle(route);
        try {
            Destination destination =
                    handle.destination(queuePairNumber, pair.options().queueKey());
            pair.trySend(OWNS_HANDLE, region, offset, datagram.length, destination);
        } catch (RuntimeException failure) {
            handle.close();
            throw failure;
        }
        sent++;
        ownedHandles.add(handle);
    }

    private void onCompletion(Completion completion) {
        long id = completion.id();
        if (!completion.isSuccess()) {
            if (!restart.isRunning()) restart.start(RESTART_DELAY_NANOS);
        } else if (completion.isReceive()) {
            int header = UdQueuePair.HEADER_BYTES;
            receiver.onDatagram(this, completion, id + header, (int) completion.length() - header);
            if (!isClosed) postReceive(id);
        } else if (id == OWNS_HANDLE) {
            ownedHandles.remove().close();
        }
    }

    private void closeOwnedHandles() {
        while (!ownedHandles.isEmpty()) ownedHandles.remove().close();
    }

    public void close() {
        isClosed = true;
        restart.stop();
        queues.close(pair, () -> {
            closeOwnedHandles();
            region.close();
        });
    }
}
