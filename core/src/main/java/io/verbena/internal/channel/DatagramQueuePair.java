package io.verbena.internal.channel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Access;
import io.verbena.base.Gid;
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
import org.jspecify.annotations.Nullable;

/** A UD queue pair with its buffers, for handshakes and control. It drops what it cannot send now, and restarts after a failure. */
public final class DatagramQueuePair {
    /** Takes the datagrams that come. */
    @FunctionalInterface
    public interface Receiver {
        /** The payload lies at {@code offset} in the queue pair's {@link #memory}, during the call. */
        void onDatagram(DatagramQueuePair pair, Completion datagram, long offset, int length);

        /** The queue pair has been replaced after a failure, and has a new number. */
        default void onReplaced(DatagramQueuePair pair) {}
    }

    private static final long RESTART_DELAY_NANOS = MILLISECONDS.toNanos(50);

    /** The id of a send whose address handle is closed when it has completed. */
    private static final long OWNS_HANDLE = 1;

    public final DeviceQueues queues;

    public final MemorySegment memory;
    public final int mtu;

    private final Region region;
    private final Receiver receiver;
    private final EventLoop.Timer restart;
    private final Queue<AddressHandle> ownedHandles = new ArrayDeque<>(1);
    private final int depth;
    private final int slotBytes;
    private final QueuePairOptions options;

    /** The datagrams that wait for their peer's link-layer address, or for a poll that can afford an address handle. */
    private final Queue<Waiting> waiting = new ArrayDeque<>(1);

    private final Runnable sendWaiting;
    private UdQueuePair pair;
    private long sent;
    private boolean isClosed;

    @SuppressWarnings("ArrayRecordComponent")
    private record Waiting(byte[] datagram, Route route, int queuePairNumber) {}

    /** Throws {@link RdmaException} if the device lacks the room. The options have the queue key. */
    public DatagramQueuePair(DeviceQueues queues, QueuePairOptions.Builder options, int depth, Receiver receiver) {
        this.queues = queues;
        this.depth = depth;
        this.receiver = receiver;
        this.mtu = queues.adapter.path().port().mtu().bytes();
        // A datagram that is too long for its receive can fail the queue pair, so each slot has room for the MTU.
        this.slotBytes = UdQueuePair.HEADER_BYTES + mtu;
        this.restart = queues.loop.newTimer(this::start);
        this.sendWaiting = queues.loop.newSignal(this::sendWaiting);
        this.options = options.sendDepth(depth).receiveDepth(depth).build();
        this.region = queues.adapter.allocate(bytesFor(queues.adapter, depth), Access.LOCAL_WRITE);
        this.memory = region.segment();
        try {
            this.pair = open();
        } catch (RuntimeException failure) {
            region.close();
            throw failure;
        }
        start();
    }

    /** Returns the memory that one takes: its receives, its sends, and a slot to write to while there is no room. */
    public static long bytesFor(Adapter adapter, int depth) {
        return (2L * depth + 1)
                * (UdQueuePair.HEADER_BYTES + adapter.path().port().mtu().bytes());
    }

    private UdQueuePair open() {
        return queues.open(options, queues.adapter.domain::newUdQueuePair, this::onCompletion);
    }

    public UdQueuePair pair() {
        return pair;
    }

    private void start() {
        queues.onControlCall();
        try {
            if (pair.state() != QueuePairState.RESET) pair.modify(QueuePairState.RESET);
            closeOwnedHandles();
            activate();
            for (long slot = 0; slot < depth; slot++) postReceive(slot * slotBytes);
        } catch (RdmaException failure) {
            System.getLogger(DatagramQueuePair.class.getName())
                    .log(Level.DEBUG, "Cannot start a UD queue pair", failure);
            restart.start(RESTART_DELAY_NANOS);
        }
    }

    /** Intel's driver cannot use a queue pair again after a reset. */
    private void activate() {
        try {
            pair.activate();
        } catch (RdmaException failure) {
            if (failure.kind() != RdmaException.Kind.UNSUPPORTED) throw failure;
            UdQueuePair old = pair;
            pair = open();
            queues.close(old, () -> {});
            receiver.onReplaced(this);
            pair.activate();
        }
    }

    private void postReceive(long offset) {
        pair.tryReceive(offset, region, offset, slotBytes);
    }

    /** It follows the port's address, and stays the same after a restart unless the queue pair had to be replaced. */
    public QueuePairAddress address() {
        return queues.adapter.withPresentAddress(
                pair.address().toBuilder().psn(0).build());
    }

    /** Throws {@link IllegalArgumentException} if the peer is on another link layer. */
    public Route routeTo(QueuePairAddress peer) {
        return fromPresentGid(pair.routeTo(peer));
    }

    /** Returns the same route from the port's present GID. */
    public Route fromPresentGid(Route route) {
        return route.toBuilder()
                .sourceGidIndex(queues.adapter.path().gid().index())
                .build();
    }

    /** Returns null if the address handle cannot be made without a wait, and later runs {@code retry} on any thread. */
    public @Nullable AddressHandle tryNewAddressHandle(Route route, Runnable retry) {
        if (!QueuePairs.tryResolve(queues.adapter, route.destinationGid().orElse(Gid.ZERO), retry)) return null;
        if (queues.isControlCallDeferred()) {
            retry.run();
            return null;
        }
        queues.onControlCall();
        return queues.adapter.domain.newAddressHandle(route);
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} if there is no route. */
    public Route routeToSender(Completion datagram) {
        return pair.routeToSender(datagram, region, datagram.id());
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
        AddressHandle handle = tryNewAddressHandle(fromPresentGid(route), sendWaiting);
        if (handle == null) {
            if (waiting.size() < depth) waiting.add(new Waiting(datagram, route, queuePairNumber));
            return;
        }
        long offset = claim();
        MemorySegment.copy(datagram, 0, memory, JAVA_BYTE, offset, datagram.length);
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

    private void sendWaiting() {
        for (int left = waiting.size(); left > 0; left--) {
            if (queues.isControlCallDeferred()) {
                sendWaiting.run();
                return;
            }
            Waiting oldest = waiting.remove();
            try {
                send(oldest.datagram, oldest.route, oldest.queuePairNumber);
            } catch (RdmaException | IllegalArgumentException _) {
                // The sender meets the same failure when it repeats its datagram.
            }
        }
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
            queues.onControlCall();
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
