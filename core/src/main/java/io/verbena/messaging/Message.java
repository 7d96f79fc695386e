package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A received message. The endpoint reuses this object, so it and its bytes are valid only during the handler's call.
 */
public final class Message {
    private final ContextState contextState;
    private @Nullable Peer sender;
    private MemorySegment buffer = MemorySegment.NULL;
    private @Nullable Block block;
    private long offset;
    private long size;
    private long idHigh;
    private long idLow;
    private int flags;

    /** When the request's caller gives up, by this end's clock. It is set only if {@link #hasDeadline}. */
    long deadline;

    private boolean isValid;
    private boolean hasBytes;

    Message(ContextState contextState) {
        this.contextState = contextState;
    }

    /** Stores a reference only if it differs, which spares the garbage collector's write barrier. */
    @SuppressWarnings("ReferenceEquality")
    Message of(Peer from, int recordFlags, long high, long low, long bytes) {
        if (sender != from) sender = from;
        flags = recordFlags;
        idHigh = high;
        idLow = low;
        size = bytes;
        isValid = true;
        return this;
    }

    /** Sets where the bytes are. {@code owner} is the block whose memory that is, and is null for a small message. */
    @SuppressWarnings({"ReferenceEquality", "MemorySegmentReferenceEquality"})
    Message at(MemorySegment memory, long start, @Nullable Block owner) {
        if (buffer != memory) buffer = memory;
        if (block != owner) block = owner;
        offset = start;
        hasBytes = true;
        return this;
    }

    boolean isInBlock() {
        return block != null;
    }

    void expire() {
        isValid = hasBytes = false;
    }

    public Peer sender() {
        check(isValid);
        return Objects.requireNonNull(sender);
    }

    public long size() {
        check(isValid);
        return size;
    }

    /** Returns the id that the sender chose, or else a unique id. */
    public UUID id() {
        return new UUID(idHigh(), idLow());
    }

    /** Returns the first half of the {@link #id}. */
    public long idHigh() {
        check(isValid);
        return idHigh;
    }

    public long idLow() {
        check(isValid);
        return idLow;
    }

    /** Whether the sender awaits a {@link Draft#replyTo} its id. */
    public boolean isRequest() {
        check(isValid);
        return (flags & RecordFormat.REQUEST) != 0;
    }

    /** Whether this message answers the request with the same id. */
    public boolean isReply() {
        check(isValid);
        return (flags & RecordFormat.REPLY) != 0;
    }

    /** Whether this reply is an {@link Draft#errorReplyTo error}, whose bytes are the reason in UTF-8. */
    public boolean isError() {
        check(isValid);
        return (flags & RecordFormat.ERROR) != 0;
    }

    /**
     * Returns how much longer the caller of this request waits, which is zero once it has given up. It is empty unless
     * the caller is a {@link BlockingPeer} or a {@link RequestClient}. The two hosts' clocks need not agree.
     */
    public Optional<Duration> timeLeft() {
        check(isValid);
        if (!hasDeadline()) return Optional.empty();
        return Optional.of(Duration.ofNanos(Math.max(0, deadline - contextState.platform.nanoTime())));
    }

    boolean hasDeadline() {
        return (flags & RecordFormat.HAS_TIMEOUT) != 0;
    }

    /**
     * Returns exactly the message's bytes, read-only, in native memory. They are aligned to 8, unless they lie in a
     * buffer that the handler gave.
     */
    public MemorySegment segment() {
        return buffer().asSlice(offset, size);
    }

    /**
     * Returns a larger segment that has the bytes at {@link #offset}. Unlike {@link #segment}, this never allocates.
     */
    public MemorySegment buffer() {
        check(hasBytes);
        return buffer;
    }

    public long offset() {
        check(hasBytes);
        return offset;
    }

    /** Throws {@link IllegalStateException} for a message too large for an array. */
    public byte[] toByteArray() {
        if (size > RecordFormat.MAX_EAGER_BYTES) return segment().toArray(JAVA_BYTE);
        MemorySegment source = buffer();
        byte[] bytes = new byte[(int) size];
        if (WordCopies.fits(size)) WordCopies.copy(source, offset, bytes);
        else MemorySegment.copy(source, JAVA_BYTE, offset, bytes, 0, bytes.length);
        return bytes;
    }

    /**
     * Returns a lease on the bytes, for the caller to close. A large message is not copied. While kept messages fill
     * the pool's share for arrivals, further large messages wait at their senders.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} for a small message, if the pool has no room for its copy
     */
    public Lease keep() {
        check(hasBytes);
        if (block != null) return InternalAccess.newLease(contextState, block.retain(), offset, size);
        Block copy = contextState.arrivals.tryLease(size);
        if (copy == null) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "The pool has no room to keep a message. Use toByteArray(), close kept ones, or raise poolBytes.");
        }
        MemorySegment.copy(buffer, offset, copy.segment(), 0, size);
        return InternalAccess.newLease(contextState, copy, 0, size);
    }

    private void check(boolean isAvailable) {
        if (isAvailable) return;
        throw new IllegalStateException(
                isValid
                        ? "This message has only been announced, and has no bytes yet."
                        : "A message is valid only during the handler's call. Use keep() or toByteArray() there.");
    }
}
