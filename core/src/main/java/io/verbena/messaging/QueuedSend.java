package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** An accepted message in a peer's send queue, with how much of it has been written. Instances are pooled. */
final class QueuedSend {
    /** A copy of up to this size is kept in this object, and takes nothing from the pool. */
    static final int INLINE_BYTES = 64;
    /** Larger copies use only two block sizes, because each size keeps slabs that frames cannot use. */
    private static final int SMALL_BLOCK_BYTES = 1024;

    final Draft contents = new Draft();
    /** The message's number in its flow. */
    long number;
    /** How many records the flow had written, including this message's announcement; or 0 if it is not announced. */
    long announcedAt;
    /** For a reply, how many messages the message flow had accepted before it. */
    long messagesBefore;
    /** Whether a CHUNK record has told the receiver to read one of the user's leases. */
    boolean hasExposedLease;
    /** Why the message is cancelled, if it is. */
    @Nullable
    RdmaException failure;

    private final MemorySegment inline = MemorySegment.ofArray(new byte[INLINE_BYTES]);
    private @Nullable Block copy;
    private int sourceIndex;
    private long offsetInSource;
    private long remaining;

    /** Copies a small message, or retains a large message's leases. Returns false if there is no room for the copy. */
    boolean tryCapture(Draft draft, ContextState contextState, @Nullable BlockPool copies) {
        contents.resetToHeaderOf(draft);
        remaining = draft.size();
        if (remaining > INLINE_BYTES && remaining <= RecordFormat.MAX_EAGER_BYTES) {
            if (copies == null) return false;
            copy = copies.tryLease(remaining <= SMALL_BLOCK_BYTES ? SMALL_BLOCK_BYTES : PeerConnector.FRAME_BYTES);
            if (copy == null) return false;
        }
        if (remaining <= RecordFormat.MAX_EAGER_BYTES) {
            MemorySegment bytes = copy == null ? inline : copy.segment();
            draft.gather(contextState, PayloadCopier.PLAIN, bytes, 0);
            contents.append(bytes, 0, remaining);
            return true;
        }
        for (int i = 0; i < draft.count; i++) {
            if (draft.sources[i] instanceof Lease lease) {
                Block block = InternalAccess.block(lease, contextState).retain();
                contents.append(block, InternalAccess.offset(lease) + draft.offsets[i], draft.lengths[i]);
            } else {
                contents.append(draft.sources[i], draft.offsets[i], draft.lengths[i]);
            }
        }
        return true;
    }

    /** Returns how many bytes are not in a record yet. */
    long remaining() {
        return remaining;
    }

    /** Returns the block that has the next bytes, or null if they are not in a lease. */
    @Nullable
    Block block() {
        return contents.sources[sourceIndex] instanceof Block block ? block : null;
    }

    /** Returns the offset of the next bytes in their source. */
    long offset() {
        return contents.offsets[sourceIndex] + offsetInSource;
    }

    /** Returns how many of the next bytes can form one chunk: a part of one lease, or consecutive other sources. */
    int contiguousBytes(int maxBytes) {
        long bytes = contents.lengths[sourceIndex] - offsetInSource;
        for (int i = sourceIndex + 1; bytes < maxBytes && isOrdinary(sourceIndex) && isOrdinary(i); i++)
            bytes += contents.lengths[i];
        return (int) Math.min(bytes, maxBytes);
    }

    private boolean isOrdinary(int index) {
        return index < contents.count && contents.sources[index] instanceof MemorySegment;
    }

    /** Copies the next bytes, and advances past them. Throws if the user has freed them. */
    void copyTo(PayloadCopier copier, MemorySegment target, long start, int bytes) {
        for (long copied = 0; copied < bytes; ) {
            long length = Math.min(bytes - copied, contents.lengths[sourceIndex] - offsetInSource);
            Block block = block();
            MemorySegment source = block != null ? block.segment() : (MemorySegment) contents.sources[sourceIndex];
            copier.copy(source, offset(), target, start + copied, length);
            copied += length;
            advance(length);
        }
    }

    static RdmaException unusableMemory(RuntimeException cause) {
        return new RdmaException(
                RdmaException.Kind.REFUSED, "A message's memory could not be used: " + cause.getMessage(), cause);
    }

    void advance(long bytes) {
        remaining -= bytes;
        offsetInSource += bytes;
        if (offsetInSource < contents.lengths[sourceIndex]) return;
        sourceIndex++;
        offsetInSource = 0;
    }

    void release() {
        for (int i = 0; i < contents.count; i++) {
            if (contents.sources[i] instanceof Block block) block.release();
        }
        if (copy != null) copy.release();
        copy = null;
        contents.clear();
        hasExposedLease = false;
        announcedAt = 0;
        failure = null;
        sourceIndex = 0;
        offsetInSource = 0;
    }
}
