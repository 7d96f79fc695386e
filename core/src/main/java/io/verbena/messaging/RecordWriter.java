package io.verbena.messaging;

import static io.verbena.internal.channel.FrameChannel.NO_ROOM;

import io.verbena.internal.util.RawMemory;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Writes a flow's records, and numbers its messages.
 *
 * <p>The methods for the ring serve a plain small message on shared memory. They call nothing that is slow or rare,
 * because the JIT compiler would inline that, and then find them too large to inline into their callers.
 */
abstract class RecordWriter extends FrameWriter {
    private static final int MESSAGE_BITS = 40;
    private static final long REPLY_FLOW = 1L << (MESSAGE_BITS - 1);
    private static final long MESSAGE_MASK = REPLY_FLOW - 1;

    final int checksumFlag;

    /** How many messages the flow has accepted. */
    long accepted;

    long bytesAccepted;

    /** The largest message that may be written without being queued, or -1 while none may. */
    long fastPathLimit = -1;

    /** Copies into {@link #memory}. */
    PayloadCopier copier = PayloadCopier.PLAIN;

    private final long handleBase;
    private final @Nullable LongConsumer tracer;

    /** The same limit for {@link #reserveInRing}. */
    private long ringLimit = -1;

    private long ringAddress;

    RecordWriter(
            EndpointState shared, Session session, long serial, boolean isReplyFlow, @Nullable LongConsumer tracer) {
        super(shared, session, isReplyFlow);
        this.tracer = tracer;
        this.handleBase = ((serial << MESSAGE_BITS) & Long.MAX_VALUE) | (isReplyFlow ? REPLY_FLOW : 0);
        this.checksumFlag = shared.options.checksums() ? RecordFormat.HAS_CHECKSUM : 0;
    }

    final void setFastPathLimit(long bytes) {
        fastPathLimit = bytes;
        ringAddress = memory.address();
        copier = isSharedMemory ? PayloadCopier.RING : PayloadCopier.PLAIN;
        ringLimit = isSharedMemory && checksumFlag == 0 && tracer == null ? bytes : -1;
    }

    /** Returns the offset in {@link #memory} for a message's bytes, or NO_ROOM if it must take the general path. */
    final int reserveInRing(long size) {
        if (size < 0 || size > ringLimit) return NO_ROOM;
        int bytes = RecordFormat.recordBytes(0, (int) size);
        int at = fitsBatch(bytes) ? batchEnd : reserveAlone(bytes);
        return at < 0 ? at : at + RecordFormat.HEADER_BYTES;
    }

    /** Writes a message that is {@link WordCopies#fits short}. */
    final void putWordsInRing(int body, int size, long first, long last) {
        putInRing(body, first);
        putInRing(body + size - Long.BYTES, last);
    }

    /** The channel has given out this offset, and keeps its address harmless for as long as it is reachable. */
    private void putInRing(int offset, long word) {
        try {
            RawMemory.setLong(ringAddress + offset, word);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** Sends the message for which {@link #reserveInRing} has found room, and returns its handle. */
    final long commitInRing(int body, int size) {
        putInRing(body - RecordFormat.HEADER_BYTES, RecordFormat.header(RecordFormat.EAGER, 0, size, 0));
        commitWithoutFlush(RecordFormat.recordBytes(0, size));
        bytesAccepted += size;
        return handleOf(accepted++);
    }

    /** Sends the message that has been written at the reserved offset, and returns its handle. */
    final long commitEager(int body, int size, int flags) {
        writeWithChecksum(RecordFormat.EAGER, body, size, flags);
        onAccepted(size);
        return handleOf(accepted++);
    }

    final int reserveBody(int flags, int bodyBytes, boolean hasMore) {
        int at = reserve(RecordFormat.recordBytes(flags, bodyBytes), hasMore);
        return at < 0 ? at : at + RecordFormat.bodyOffset(flags);
    }

    final void writeWithChecksum(int kind, int body, int size, int flags) {
        MemorySegment frame = memory;
        long header = RecordFormat.header(kind, flags, size, 0);
        if (checksumFlag != 0) header |= RecordFormat.header(0, checksumFlag, 0, shared.checksum(frame, body, size));
        // A block of the pool may hold another peer's data, which the padding would give away.
        if ((size & 7) != 0 && !isSharedMemory) zeroPadding(frame, body, size);
        frame.set(RecordFormat.WORD, body - (long) RecordFormat.bodyOffset(flags), header);
        commit(RecordFormat.recordBytes(flags, size));
    }

    private static void zeroPadding(MemorySegment frame, int body, int size) {
        long at = body + (size & -8L);
        frame.set(RecordFormat.WORD, at, frame.get(RecordFormat.WORD, at) & ((1L << (8 * (size & 7))) - 1));
    }

    final void write(int body, long header) {
        memory.set(RecordFormat.WORD, body - (long) RecordFormat.bodyOffset(RecordFormat.flags(header)), header);
        commit(RecordFormat.recordBytes(header));
    }

    final void writeIdAndTimeout(Draft draft, int body) {
        if ((draft.flags & RecordFormat.HAS_ID) == 0) return;
        writeId(draft.idHigh, draft.idLow, draft.flags, body);
        if ((draft.flags & RecordFormat.HAS_TIMEOUT) != 0)
            memory.set(RecordFormat.WORD, body - (long) Long.BYTES, draft.deadline - shared.loop.now());
    }

    final void writeId(long high, long low, int flags, int body) {
        long at = body - (long) RecordFormat.bodyOffset(flags) + RecordFormat.HEADER_BYTES;
        memory.set(RecordFormat.WORD, at, high);
        memory.set(RecordFormat.WORD, at + Long.BYTES, low);
    }

    final void onAccepted(long bytes) {
        bytesAccepted += bytes;
        if (tracer != null) tracer.accept(bytes);
    }

    static boolean isOfReplyFlow(long handle) {
        return (handle & REPLY_FLOW) != 0;
    }

    long handleOf(long number) {
        return handleBase | (number & MESSAGE_MASK);
    }
}
