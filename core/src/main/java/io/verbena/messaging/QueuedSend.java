package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.Connector;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A message that has been accepted and waits in a peer's queue, with how far it has been issued. Reusable. */
final class QueuedSend {
    /** A copy of up to this size is kept in the parcel. */
    private static final int INLINE_BYTES = 64;
    /** Larger copies take one of two sizes of block, because each size keeps slabs that frames cannot use. */
    private static final int SMALL_BLOCK_BYTES = 1024;

    final Draft contents = new Draft();
    /** Its place among the peer's messages. */
    long number;
    /** The count of records that its announcement made, or 0 before that. */
    long announcedAt;
    /** For a reply, how many messages of the other flow were accepted before it. */
    long messagesBefore;
    /** Its receiver has been told to read a lease of the user's. */
    boolean hasExposedLease;
    /** Why it is given up, once it is. */
    @Nullable
    RdmaException failure;

    private final MemorySegment inline = MemorySegment.ofArray(new byte[INLINE_BYTES]);
    private @Nullable Block copy;
    private int sourceIndex;
    private long offsetInSource;
    private long remaining;

    /** A small message is copied. Of a large one, the leases are held on to. Returns false if a copy finds no room. */
    boolean tryCapture(Draft draft, ContextState contextState, @Nullable BlockPool copies) {
        contents.resetToHeaderOf(draft);
        remaining = draft.size();
        if (remaining > INLINE_BYTES && remaining <= Records.MAX_EAGER_BYTES) {
            if (copies == null) return false;
            copy = copies.tryLease(remaining <= SMALL_BLOCK_BYTES ? SMALL_BLOCK_BYTES : Connector.FRAME_BYTES);
            if (copy == null) return false;
        }
        if (remaining <= Records.MAX_EAGER_BYTES) {
            MemorySegment bytes = copy == null ? inline : copy.segment();
            draft.gather(contextState, bytes, 0);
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

    /** The bytes that have not been issued. */
    long remaining() {
        return remaining;
    }

    /** The block of the next bytes, or null if they are in ordinary memory. */
    @Nullable
    Block block() {
        return contents.sources[sourceIndex] instanceof Block block ? block : null;
    }

    /** Where the next bytes are in their block. */
    long offset() {
        return contents.offsets[sourceIndex] + offsetInSource;
    }

    /** How many of the next bytes, up to {@code maxBytes}, lie together in a block, or one after another in ordinary memory. */
    int contiguousBytes(int maxBytes) {
        long bytes = contents.lengths[sourceIndex] - offsetInSource;
        for (int i = sourceIndex + 1; bytes < maxBytes && isOrdinary(sourceIndex) && isOrdinary(i); i++) bytes += contents.lengths[i];
        return (int) Math.min(bytes, maxBytes);
    }

    private boolean isOrdinary(int index) {
        return index < contents.count && contents.sources[index] instanceof MemorySegment;
    }

    /** Copies the next bytes, and passes them. Throws if the user has freed them. */
    void copyTo(MemorySegment target, long start, int bytes) {
        for (long copied = 0; copied < bytes; ) {
            long length = Math.min(bytes - copied, contents.lengths[sourceIndex] - offsetInSource);
            Block block = block();
            MemorySegment source = block != null ? block.segment() : (MemorySegment) contents.sources[sourceIndex];
            MemorySegment.copy(source, offset(), target, start + copied, length);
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
