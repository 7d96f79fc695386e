package io.verbena.messaging;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import org.jspecify.annotations.Nullable;

/** A large message on its way in. Reusable. */
final class InboundLargeMessage {
    int flags;
    long idHigh;
    long idLow;
    long size;
    /** The bytes of the pieces that have been offered. */
    long bytesSeen;

    boolean hasAskedHandler;
    /** The block is the handler's, which has yet to hear what became of it. */
    boolean isSupplied;

    /** The notice that refuses it, once it is refused. */
    int refusal;

    boolean hasSentRefusal;
    /** Its sender has given it up, or nobody waits for it any more, so it needs no buffer. */
    boolean isUnwanted;
    /** The block is the pool's. */
    boolean isLeased;
    /** The READs into its block that have not completed. */
    int reads;
    /** Runs once nothing writes to the block any more. */
    @Nullable
    Runnable onReleased;

    @Nullable
    Block block;
    /** Where it begins in the block. */
    long offset;

    InboundLargeMessage begin(int recordFlags, long high, long low, long bytes) {
        flags = recordFlags;
        idHigh = high;
        idLow = low;
        size = bytes;
        bytesSeen = 0;
        offset = 0;
        hasAskedHandler = false;
        refusal = FrameTag.NONE;
        hasSentRefusal = false;
        isUnwanted = false;
        reads = 0;
        return this;
    }

    /** Where its bytes go, or null if they are to be skipped. */
    @Nullable
    Block target() {
        return refusal == FrameTag.NONE && !isUnwanted ? block : null;
    }

    void use(Lease lease, ContextState contextState) {
        Block given = InternalAccess.block(lease, contextState);
        if (lease.size() < size || given.segment().isReadOnly()) {
            refusal = FrameTag.NO_BUFFER;
        } else {
            block = given.retain();
            isSupplied = true;
            offset = InternalAccess.offset(lease);
        }
    }

    void release() {
        if (block != null) block.release();
        block = null;
        isSupplied = false;
        Runnable waiting = onReleased;
        onReleased = null;
        if (waiting != null) waiting.run();
    }
}
