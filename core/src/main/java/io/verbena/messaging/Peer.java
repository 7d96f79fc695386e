package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.linux.RingCopies;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One connection to another endpoint. A peer belongs to its endpoint's thread, except that any thread may read its
 * {@link #identity}, {@link #remoteHost}, {@link #state}, {@link #failure}, {@link #path} and {@link #counters}. Once the connection has
 * ended, connecting again gives a new peer.
 *
 * <p>Each {@code trySend} returns {@link #BACK_PRESSURED}, or a positive handle whose one result comes to the
 * {@link EndpointHandler}. Sends are queued while the peer is connecting, and throw {@link RdmaException} once it is
 * closing or has ended. A message of up to {@link Endpoint#EAGER_BYTES} is copied before the call returns. <b>A larger
 * message is read from the caller's memory until its result has come</b>, so leave that memory unchanged.
 */
public final class Peer {
    /**
     * The queue is full, and the message was not accepted. Poll and try again, or wait for
     * {@link EndpointHandler#onWritable}.
     */
    public static final long BACK_PRESSURED = -1;

    final Session session;

    private final EndpointState shared;
    private final MessageSender sender;
    private final SendClaim claim;
    private @Nullable Object attachment;

    Peer(EndpointState shared, Session session) {
        this.shared = shared;
        this.session = session;
        this.sender = session.sender;
        this.claim = new SendClaim(shared, sender);
    }

    /** Returns the remote endpoint's identity. */
    public UUID identity() {
        return session.id.peer();
    }

    /**
     * Returns the address of the peer's host: the one with which the handshake ran, or loopback on {@code shm}. It is
     * empty until the peer has connected, and on InfiniBand unless the handshake ran over TCP.
     */
    public Optional<InetAddress> remoteHost() {
        return Optional.ofNullable(session.remoteHost());
    }

    public ConnectionState state() {
        return session.state();
    }

    /** Returns why the connection is {@link ConnectionState#FAILED}. */
    public Optional<RdmaException> failure() {
        return Optional.ofNullable(session.failure());
    }

    /** Returns the path of the connection, or empty until the peer has connected. */
    public Optional<ChosenPath> path() {
        return Optional.ofNullable(session.path());
    }

    public Counters counters() {
        return SessionCounters.COUNTERS.of(session);
    }

    /** Stores any object of the caller's with this peer. */
    public void attach(@Nullable Object value) {
        attachment = value;
    }

    public @Nullable Object attachment() {
        return attachment;
    }

    public long trySend(byte[] bytes) {
        MessageSender flow = sender;
        int size = bytes.length;
        int body = flow.reserveInRing(size);
        if (body < 0) return sendOrEnqueue(bytes);
        if (WordCopies.fits(size))
            flow.putWordsInRing(body, size, WordCopies.wordAt(bytes, 0), WordCopies.wordAt(bytes, size - Long.BYTES));
        else RingCopies.copy(bytes, flow.memory, body);
        return flow.commitInRing(body, size);
    }

    private long sendOrEnqueue(byte[] bytes) {
        int body = sender.reserveEager(bytes.length, 0);
        if (body < 0) return enqueue(shared.draft.add(bytes));
        if (sender.isSharedMemory) RingCopies.copy(bytes, sender.memory, body);
        else MemorySegment.copy(bytes, 0, sender.memory, JAVA_BYTE, body, bytes.length);
        return sender.commitEager(body, bytes.length, 0);
    }

    /** Sends the buffer's remaining bytes. The buffer's position stays as it is. */
    public long trySend(ByteBuffer bytes) {
        return trySend(MemorySegment.ofBuffer(bytes));
    }

    public long trySend(MemorySegment bytes) {
        return trySend(bytes, 0, bytes.byteSize());
    }

    public long trySend(MemorySegment bytes, long offset, long length) {
        MessageSender flow = sender;
        int body = flow.reserveInRing(length);
        if (body < 0) return sendOrEnqueue(bytes, offset, length);
        if (WordCopies.fits(length)) {
            long first = bytes.get(JAVA_LONG_UNALIGNED, offset);
            flow.putWordsInRing(
                    body, (int) length, first, bytes.get(JAVA_LONG_UNALIGNED, offset + length - Long.BYTES));
        } else {
            RingCopies.copy(bytes, offset, flow.memory, body, length);
        }
        return flow.commitInRing(body, (int) length);
    }

    private long sendOrEnqueue(MemorySegment bytes, long offset, long length) {
        Objects.checkFromIndexSize(offset, length, bytes.byteSize());
        int body = sender.reserveEager(length, 0);
        if (body < 0) return enqueue(shared.draft.add(bytes, offset, length));
        sender.copier.copy(bytes, offset, sender.memory, body, length);
        return sender.commitEager(body, (int) length, 0);
    }

    /**
     * The receiver reads a large lease in place, if the device allows. A lease may go to many peers at once, and may be
     * closed as soon as this call returns.
     */
    public long trySend(Lease lease) {
        return trySend(lease, 0, lease.size());
    }

    public long trySend(Lease lease, long offset, long length) {
        MemorySegment bytes = InternalAccess.block(lease, shared.contextState).segment();
        // The JDK's check of a long range is a call that the compiler does not always inline.
        if ((offset | length) < 0 || length > lease.size() - offset)
            Objects.checkFromIndexSize(offset, length, lease.size());
        return length <= RecordFormat.MAX_EAGER_BYTES
                ? trySend(bytes, InternalAccess.offset(lease) + offset, length)
                : enqueue(shared.draft.add(lease, offset, length));
    }

    public long trySend(Draft draft) {
        return session.takesReplyFlow(draft) ? session.trySendReply(draft) : sender.trySend(draft);
    }

    /**
     * Finds room in which to write a message of up to {@link Endpoint#EAGER_BYTES}, which saves the copy that {@code
     * trySend} makes. A claim is never queued, so this returns null while the peer is connecting, or earlier sends wait
     * for room. Poll and try again, or wait for {@link EndpointHandler#onWritable}.
     *
     * @throws RdmaException of kind {@code REFUSED} if the size is above the peer's {@link
     *     EndpointOptions#maxMessageBytes}
     */
    public @Nullable SendClaim tryClaim(int size) {
        if (size < 0 || size > Endpoint.EAGER_BYTES) {
            throw new IllegalArgumentException(
                    "A claim must be of 0 to %d bytes, not %d. Send a larger message from a lease."
                            .formatted(Endpoint.EAGER_BYTES, size));
        }
        return claim.tryOpen(sender, size) ? claim : null;
    }

    private long enqueue(Draft scratch) {
        try {
            return sender.enqueue(scratch);
        } finally {
            scratch.clear();
        }
    }

    /**
     * Sends the batched messages, as far as the window allows. The first four sends after a poll leave at once. Later
     * sends share frames, which otherwise leave when they are full, or with the next poll.
     */
    public void flush() {
        session.sendQueued();
    }

    /** Delivers none of this peer's messages until {@link #resume}. Other peers are not held back. */
    public void pause() {
        session.pause();
    }

    public void resume() {
        session.resume();
    }

    /**
     * Begins a graceful close, which later polls finish. Every message that this end has accepted is delivered, and so
     * are those that the other end has accepted, if it is polling.
     */
    public void close() {
        session.close();
    }

    /** Closes at once. Sends that have no result fail, and the peer finds the connection dead. */
    public void abort() {
        session.closeNow();
    }

    @Override
    public String toString() {
        return session.toString();
    }
}
