package io.verbena.internal.connection;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Access;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.AddressHandle;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.Region;
import io.verbena.verbs.UdQueuePair;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Optional;
import java.util.Queue;

/** The UD queue pair by which an endpoint's handshakes travel on one device. What it cannot send now, it drops. */
final class HandshakeQueuePair {
    static final int DEPTH = 64;

    private static final int QUEUE_KEY = 0x5652_424E;
    private static final long RESTART_DELAY_NANOS = MILLISECONDS.toNanos(100);

    /** Another welcome queue pair, and the way there. */
    record Target(Route route, int queuePairNumber) {}

    private final Connector mesh;
    private final DeviceQueues dock;
    private final Region region;
    private final UdQueuePair pair;
    private final EventLoop.Timer restart;
    /** One for each datagram on its way out, oldest first. */
    private final Queue<AddressHandle> leaving = new ArrayDeque<>();

    private final int depth;
    private final int slotBytes;
    private long sent;

    HandshakeQueuePair(Connector mesh, DeviceQueues dock, CompletionQueue completions, int depth) {
        this.mesh = mesh;
        this.dock = dock;
        this.depth = depth;
        this.restart = mesh.loop.newTimer(this::start);
        Adapter adapter = dock.adapter;
        // A datagram too long for its receive can fail the queue pair, so each has room for the MTU.
        slotBytes = UdQueuePair.HEADER_BYTES + adapter.path.port().mtu().bytes();
        region = adapter.domain.allocate(2L * depth * slotBytes, Access.LOCAL_WRITE);
        try {
            pair = adapter.domain.newUdQueuePair(
                    completions,
                    QueuePairs.optionsFor(adapter, mesh.options)
                            .serviceLevel(mesh.settings.connectServiceLevel())
                            .queueKey(QUEUE_KEY)
                            .sendDepth(depth)
                            .receiveDepth(depth)
                            .build());
        } catch (RuntimeException failure) {
            region.close();
            throw failure;
        }
        start();
    }

    private void start() {
        try {
            if (pair.state() != QueuePairState.RESET) pair.modify(QueuePairState.RESET);
            while (!leaving.isEmpty()) leaving.remove().close();
            pair.activate();
            for (long slot = 0; slot < depth; slot++) postReceive(slot * slotBytes);
        } catch (RdmaException failure) {
            System.getLogger(HandshakeQueuePair.class.getName())
                    .log(Level.DEBUG, "Cannot start the welcome queue pair", failure);
            restart.start(RESTART_DELAY_NANOS);
        }
    }

    private void postReceive(long offset) {
        pair.tryReceive(offset, region, offset, slotBytes);
    }

    QueuePairAddress address() {
        return pair.address().toBuilder().psn(0).build();
    }

    /** Throws {@link IllegalArgumentException} if this device cannot reach that kind of address. */
    Target targetAt(QueuePairAddress welcome) {
        return new Target(pair.routeTo(welcome), welcome.number());
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} if there is no way to the target. */
    void send(Target target, byte[] datagram) {
        if (restart.isRunning() || pair.sendRoom() == 0) return;
        AddressHandle handle = dock.adapter.domain.newAddressHandle(target.route);
        try {
            long offset = (depth + sent % depth) * slotBytes;
            MemorySegment.copy(datagram, 0, region.segment(), JAVA_BYTE, offset, datagram.length);
            pair.trySend(0, region, offset, datagram.length, handle.destination(target.queuePairNumber, QUEUE_KEY));
        } catch (RuntimeException failure) {
            handle.close();
            throw failure;
        }
        sent++;
        leaving.add(handle);
    }

    /** For an answer, or a repetition, whose loss the peer has to expect anyway. */
    void trySend(Target target, byte[] datagram) {
        try {
            send(target, datagram);
        } catch (RdmaException | IllegalArgumentException _) {
            mesh.tally.unsent++;
        }
    }

    void onCompletion(Completion completion) {
        if (!completion.isSuccess()) {
            if (!restart.isRunning()) restart.start(RESTART_DELAY_NANOS);
        } else if (completion.isReceive()) {
            onDatagram(completion, completion.id());
            postReceive(completion.id());
        } else if (!restart.isRunning()) {
            leaving.remove().close();
        }
    }

    private void onDatagram(Completion completion, long offset) {
        HandshakeMessage.Received received = mesh.self.read(region.segment()
                .asSlice(offset, completion.length())
                .asSlice(UdQueuePair.HEADER_BYTES)
                .toArray(JAVA_BYTE));
        if (received == null) {
            mesh.tally.malformed++;
        } else if (!received.greeting().to().equals(mesh.self.identity)) {
            mesh.tally.misdirected++;
        } else {
            senderOf(completion, offset).ifPresent(sender -> mesh.reception.onGreeting(dock, received, sender));
        }
    }

    private Optional<Target> senderOf(Completion completion, long offset) {
        try {
            return Optional.of(
                    new Target(pair.routeToSender(completion, region, offset), completion.sourceQueuePairNumber()));
        } catch (RdmaException | IllegalArgumentException _) {
            mesh.tally.unsent++;
            return Optional.empty();
        }
    }

    void close() {
        pair.close();
        leaving.forEach(AddressHandle::close);
        region.close();
    }
}
