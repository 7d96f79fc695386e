package io.verbena.messaging;

import io.verbena.link.Insides;
import io.verbena.site.Block;
import io.verbena.site.Site;
import io.verbena.transport.Lease;
import org.jspecify.annotations.Nullable;

/** A large message on its way in. Reusable. */
final class Transfer {
    int flags;
    long idHigh;
    long idLow;
    long size;
    /** The bytes of the pieces that have been offered. */
    long offered;

    boolean hasAskedHandler;
    /** The block is the handler's, which has yet to hear what became of it. */
    boolean isSupplied;

    /** The notice that refuses it, once it is refused. */
    int refusal;

    boolean hasToldRefusal;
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

    Transfer begin(int recordFlags, long high, long low, long bytes) {
        flags = recordFlags;
        idHigh = high;
        idLow = low;
        size = bytes;
        offered = 0;
        offset = 0;
        hasAskedHandler = false;
        refusal = Wire.PLAIN;
        hasToldRefusal = false;
        isUnwanted = false;
        reads = 0;
        return this;
    }

    /** Where its bytes go, or null if they are to be skipped. */
    @Nullable
    Block target() {
        return refusal == Wire.PLAIN && !isUnwanted ? block : null;
    }

    void use(Lease lease, Site site) {
        Block given = Insides.block(lease, site);
        if (lease.size() < size || given.segment().isReadOnly()) {
            refusal = Wire.NO_BUFFER;
        } else {
            block = given.retain();
            isSupplied = true;
            offset = Insides.offset(lease);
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
