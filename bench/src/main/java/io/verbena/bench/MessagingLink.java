package io.verbena.bench;

import io.verbena.base.RdmaException;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.EndpointHandler;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.messaging.SendClaim;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** A polled {@link Endpoint} with default options. Each subclass is one way to send a message and to read it. */
abstract class MessagingLink extends Link implements EndpointHandler {
    final Context context = Context.open();
    private final Endpoint endpoint = Endpoint.open(context, this);

    @SuppressWarnings("NullAway.Init") // connect() sets it.
    Peer peer;

    /** The number of sends whose result has come. */
    long confirmed;

    /** Holds the idle peers' endpoints, which nothing else refers to. */
    private List<Endpoint> idleEndpoints = List.of();

    /** Connects the leader to the follower, which also gets {@code idlePeers} further peers that stay idle. */
    final Link connect(ControlChannel control, boolean isLeader, int idlePeers) throws IOException {
        if (!isLeader) control.send(endpoint.address());
        EndpointAddress follower = isLeader ? EndpointAddress.parse(control.receive()) : endpoint.address();
        if (isLeader) endpoint.connect(follower);
        while (peer == null) poll();
        if (isLeader && idlePeers > 0) {
            idleEndpoints = IdlePeers.open(Context.open(), idlePeers);
            IdlePeers.connect(idleEndpoints, follower, this::poll);
        }
        control.send("connected");
        control.receivePolling(this::poll);

        ExpectedDevice.check(context, peer.path().orElseThrow());
        return this;
    }

    @Override
    final void poll() {
        endpoint.poll();
    }

    @Override
    public final void onConnected(Peer connected) {
        if (peer == null) peer = connected;
    }

    @Override
    public final void onSent(Peer to, long handle) {
        confirmed++;
    }

    @Override
    public final void onSendFailed(Peer to, long handle, RdmaException failure) {
        throw failure;
    }

    @Override
    public final void onDisconnected(Peer gone) {
        throw new IllegalStateException("A peer was lost.", gone.failure().orElse(null));
    }

    /** Writes each message into its own memory, and reads each message where the handler gets it. */
    static class OfSegments extends MessagingLink {
        private static final int WINDOW_BYTES = 4 << 20;

        private final Lease lease = context.lease(2L * MAX_MESSAGE_BYTES);
        private final MemorySegment memory = lease.segment();

        @Override
        void send() {
            if (size > Endpoint.EAGER_BYTES) {
                sendFromLease();
                return;
            }
            Payload.write(memory, 0, size, sent++);
            while (peer.trySend(memory, 0, size) == Peer.BACK_PRESSURED) poll();
        }

        /** A large message must stay unchanged until its result, so large messages take turns in a row of slots. */
        private void sendFromLease() {
            int slots = Integer.highestOneBit(Math.max(2, WINDOW_BYTES / size));
            while (sent - confirmed >= slots) poll();
            long offset = (sent & (slots - 1)) * size;
            Payload.write(memory, offset, size, sent++);
            while (peer.trySend(lease, offset, size) == Peer.BACK_PRESSURED) poll();
        }

        @Override
        public final void onMessage(Message message) {
            // Each idle peer sends one empty message, which is not part of the sequence.
            int bytes = (int) message.size();
            if (bytes > 0) Payload.check(message.buffer(), message.offset(), bytes, received++);
        }
    }

    /** Writes each small message straight into the room that it has claimed. */
    static final class OfClaims extends OfSegments {
        @Override
        void send() {
            if (size > Endpoint.EAGER_BYTES) {
                super.send();
                return;
            }
            SendClaim claim;
            while ((claim = peer.tryClaim(size)) == null) poll();
            Payload.write(claim.buffer(), claim.offset(), size, sent++);
            claim.commit();
        }
    }

    /** Sends an array, and receives each message into a new array. */
    static final class OfArrays extends MessagingLink {
        private byte[] bytes = new byte[0];

        @Override
        void send() {
            // A large array must stay unchanged until its result.
            while (bytes.length > Endpoint.EAGER_BYTES && confirmed < sent) poll();
            if (bytes.length != size) bytes = new byte[size];
            Payload.write(bytes, sent++);
            while (peer.trySend(bytes) == Peer.BACK_PRESSURED) poll();
        }

        @Override
        public void onMessage(Message message) {
            Payload.check(message.toByteArray(), received++);
        }
    }

    /**
     * Does what {@code ucx_perftest} does: it sends one registered buffer again and again, and has each message copied
     * into one buffer of the receiver. Neither end touches the payload.
     */
    static final class LikePerftest extends MessagingLink {
        private final Lease source = context.lease(MAX_MESSAGE_BYTES);
        private final Lease target = context.lease(MAX_MESSAGE_BYTES);
        private final MemorySegment targetMemory = target.segment();

        @Override
        void send() {
            while (peer.trySend(source, 0, size) == Peer.BACK_PRESSURED) poll();
            sent++;
        }

        @Override
        public Lease bufferFor(Message announced) {
            return target.slice(0, announced.size());
        }

        @Override
        public void onMessage(Message message) {
            MemorySegment buffer = message.buffer();
            long offset = message.offset();
            if (buffer.address() + offset != targetMemory.address())
                MemorySegment.copy(buffer, offset, targetMemory, 0, message.size());
            received++;
        }
    }
}
