package io.verbena.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.Threads;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import java.util.UUID;

/**
 * A message to send that is more than one buffer: it may have several pieces and an id, and may be a request or a
 * reply. A draft can be sent any number of times, and changed or cleared as soon as a send has returned. Adding
 * segments and leases allocates nothing once the draft has grown. One thread at a time.
 *
 * {@snippet :
 * peer.trySend(draft.clear().id(orderId).add(header).add(body));
 * }
 */
public final class Draft {
    /** Each source is a {@link MemorySegment} or a {@link Lease}, or in a {@link QueuedSend} a {@link Block}. */
    Object[] sources = new Object[2];

    long[] offsets = new long[2];
    long[] lengths = new long[2];
    int count;
    int flags;
    long idHigh;
    long idLow;
    /** When a request's caller gives up, by this end's clock, if the flags have a timeout. */
    long deadline;

    private long size;

    /** Creates an empty message. */
    public Draft() {}

    public Draft clear() {
        Arrays.fill(sources, 0, count, null);
        count = 0;
        size = 0;
        flags = 0;
        return this;
    }

    public long size() {
        return size;
    }

    public Draft id(UUID id) {
        return id(id.getMostSignificantBits(), id.getLeastSignificantBits());
    }

    public Draft id(long high, long low) {
        flags |= RecordFormat.HAS_ID;
        idHigh = high;
        idLow = low;
        return this;
    }

    /** Asks for a reply with this id, as {@link BlockingPeer#request} does. */
    public Draft request(UUID id) {
        flags = RecordFormat.REQUEST;
        return id(id);
    }

    /** Makes this message the reply to the request with this id. */
    public Draft replyTo(UUID id) {
        return replyTo(id.getMostSignificantBits(), id.getLeastSignificantBits());
    }

    public Draft replyTo(long high, long low) {
        flags = RecordFormat.REPLY;
        return id(high, low);
    }

    /**
     * Replaces this message with an error in answer to the request with this id. A blocking caller's request fails with
     * the kind {@code SERVER_ERROR} and the reason, of which the first 4,096 bytes are sent.
     */
    public Draft errorReplyTo(UUID id, String reason) {
        byte[] text = reason.getBytes(UTF_8);
        clear().replyTo(id).flags |= RecordFormat.ERROR;
        return add(MemorySegment.ofArray(text), 0, Math.min(text.length, RecordFormat.MAX_REASON_BYTES));
    }

    /** Makes this message a request whose caller waits from {@code now}. It gets {@code defaultId} if it has no id. */
    Draft requestWithin(Duration timeout, long now, long defaultIdHigh, long defaultIdLow) {
        if ((flags & RecordFormat.HAS_ID) == 0) id(defaultIdHigh, defaultIdLow);
        flags = RecordFormat.HAS_ID | RecordFormat.REQUEST | RecordFormat.HAS_TIMEOUT;
        deadline = now + Math.clamp(NANOSECONDS.convert(timeout), 0, RecordFormat.MAX_TIMEOUT_NANOS);
        return this;
    }

    UUID id() {
        return new UUID(idHigh, idLow);
    }

    public Draft add(byte[] bytes) {
        return add(MemorySegment.ofArray(bytes));
    }

    /** Adds the buffer's remaining bytes. The buffer's position stays as it is. */
    public Draft add(ByteBuffer bytes) {
        return add(MemorySegment.ofBuffer(bytes));
    }

    public Draft add(MemorySegment bytes) {
        return append(bytes, 0, bytes.byteSize());
    }

    public Draft add(MemorySegment bytes, long offset, long length) {
        return append(bytes, Objects.checkFromIndexSize(offset, length, bytes.byteSize()), length);
    }

    public Draft add(Lease lease) {
        return append(lease, 0, lease.size());
    }

    public Draft add(Lease lease, long offset, long length) {
        return append(lease, Objects.checkFromIndexSize(offset, length, lease.size()), length);
    }

    Draft append(Object source, long offset, long length) {
        if (length == 0) return this;
        if (count == sources.length) {
            sources = Arrays.copyOf(sources, 2 * count);
            offsets = Arrays.copyOf(offsets, 2 * count);
            lengths = Arrays.copyOf(lengths, 2 * count);
        }
        size = Math.addExact(size, length);
        sources[count] = source;
        offsets[count] = offset;
        lengths[count++] = length;
        return this;
    }

    /** Clears this draft, and copies the id and the flags of {@code other}. */
    Draft resetToHeaderOf(Draft other) {
        clear();
        flags = other.flags;
        idHigh = other.idHigh;
        idLow = other.idLow;
        deadline = other.deadline;
        return this;
    }

    /** Copies all of the pieces to {@code target}, one after another. */
    void gather(ContextState contextState, PayloadCopier copier, MemorySegment target, long start) {
        for (int i = 0; i < count; start += lengths[i++]) {
            if (sources[i] instanceof Lease lease) {
                MemorySegment source = InternalAccess.block(lease, contextState).segment();
                copier.copy(source, InternalAccess.offset(lease) + offsets[i], target, start, lengths[i]);
            } else {
                copier.copy((MemorySegment) sources[i], offsets[i], target, start, lengths[i]);
            }
        }
    }

    /**
     * Returns a {@link #shareable} draft for a send that may begin after its call has returned. A small message is copied,
     * and a large one gets leases of its own, which {@link #closeLeases} ends.
     */
    Draft retained(ContextState contextState) {
        if (size <= RecordFormat.MAX_EAGER_BYTES) {
            MemorySegment bytes = MemorySegment.ofArray(new byte[(int) size]);
            gather(contextState, PayloadCopier.PLAIN, bytes, 0);
            return new Draft().resetToHeaderOf(this).add(bytes);
        }
        Draft copy = shareable();
        // A lease that is closed or foreign throws here, before any has been retained.
        for (int i = 0; i < count; i++) {
            if (sources[i] instanceof Lease lease) InternalAccess.block(lease, contextState);
        }
        for (int i = 0; i < count; i++) {
            if (sources[i] instanceof Lease lease) copy.sources[i] = lease.slice(0, lease.size());
        }
        return copy;
    }

    void closeLeases() {
        for (int i = 0; i < count; i++) {
            if (sources[i] instanceof Lease lease) lease.close();
        }
    }

    /** Returns a draft that any thread may read. Only confined memory is copied, to the heap. */
    Draft shareable() {
        Draft copy = new Draft().resetToHeaderOf(this);
        for (int i = 0; i < count; i++) {
            if (sources[i] instanceof MemorySegment memory && Threads.isConfined(memory)) {
                MemorySegment shared =
                        MemorySegment.ofArray(new long[Math.toIntExact(Math.ceilDiv(lengths[i], Long.BYTES))]);
                MemorySegment.copy(memory, offsets[i], shared, 0, lengths[i]);
                copy.append(shared, 0, lengths[i]);
            } else {
                copy.append(sources[i], offsets[i], lengths[i]);
            }
        }
        return copy;
    }
}
