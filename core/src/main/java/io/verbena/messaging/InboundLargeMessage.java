package io.verbena.messaging;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import org.jspecify.annotations.Nullable;

/** The receiver's state of one large message, from its announcement to its end. Instances are pooled. */
final class InboundLargeMessage {
    int flags;
    long idHigh;
    long idLow;
    long size;
    /** See {@link Message#deadline}. */
    long deadline;
    /** How many bytes its CHUNK and DATA records have covered so far. */
    long bytesSeen;

    boolean hasAskedHandler;
    /** Whether the handler supplied the block, and has not yet had {@code onMessage} or {@code onAbandoned} for it. */
    boolean isSupplied;

    /** The control code that refuses the message, or {@link FrameTag#NONE}. */
    int refusal;

    boolean hasSentRefusal;
    /** Whether the sender has cancelled the message or nobody waits for it any more, so that it needs no buffer. */
    boolean isUnwanted;
    /** Whether the block was leased from the pool. */
    boolean isLeased;
    /** How many READs into the block have not completed. */
    int reads;
    /** Runs once nothing writes to the block any more. */
    @Nullable
    Runnable onReleased;

    @Nullable
    Block block;
    /** Where the message begins in the block. */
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

    /** Returns the block for the message's bytes, or null if they are to be skipped. */
    @Nullable
    Block target() {
        return refusal == FrameTag.NONE && !isUnwanted ? block : null;
    }

    boolean needsBlock() {
        return block == null && refusal == FrameTag.NONE && !isUnwanted;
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
