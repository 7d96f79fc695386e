package io.verbena.internal.channel;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.util.ByteSizes;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A channel's share of the pool for the frames that its listener holds: a fixed number of blocks of one size. */
final class ReceiveBlocks {
    final int blockBytes;

    private final BlockPool pool;
    private final Adapter adapter;
    private final @Nullable Block[] blocks;
    private long reservedBytes;
    private boolean isClosed;

    ReceiveBlocks(BlockPool pool, Adapter adapter, int count, int blockBytes) {
        this.pool = pool;
        this.adapter = adapter;
        this.blockBytes = blockBytes;
        this.blocks = new Block[count];
    }

    /** Throws {@link RdmaException} if the pool has too little room. */
    void leaseAll() {
        long bytes = (long) blocks.length * blockBytes;
        if (!pool.tryReserve(bytes)) throw poolIsFull();
        reservedBytes = bytes;
        for (int index = 0; index < blocks.length; index++) {
            if (!tryFill(index)) throw poolIsFull();
        }
    }

    private RdmaException poolIsFull() {
        return new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "the pool has no room for %d blocks of %s; raise poolBytes (VERBENA_POOL_BYTES)"
                        .formatted(blocks.length, ByteSizes.format(blockBytes)));
    }

    private boolean tryFill(int index) {
        // No reservation covers the blocks that have been detached, so they too must leave room for messages.
        if (pool.leasedBytes() + blockBytes > pool.capacity() / 4 * 3) return false;
        Block fresh = pool.tryLease(blockBytes);
        if (fresh == null) return false;
        try {
            var _ = fresh.region(adapter);
        } catch (RdmaException failure) {
            fresh.release();
            throw failure;
        }
        blocks[index] = fresh;
        return true;
    }

    int count() {
        return blocks.length;
    }

    Block get(int index) {
        return Objects.requireNonNull(blocks[index]);
    }

    /** Gives the block to the caller, and puts a new one in its place. Returns null if the pool has none. */
    @Nullable
    Block tryDetach(int index) {
        Block detached = blocks[index];
        try {
            if (isClosed) blocks[index] = null;
            else if (!tryFill(index)) return null;
        } catch (RdmaException _) {
            return null; // The bytes can still be copied.
        }
        return detached;
    }

    boolean isClosed() {
        return isClosed;
    }

    /** Ends the reservation. Each block goes back with {@link #free}, once its frame has been released. */
    void close() {
        isClosed = true;
        pool.unreserve(reservedBytes);
        reservedBytes = 0;
    }

    void free(int index) {
        Block block = blocks[index];
        blocks[index] = null;
        if (block != null) block.release();
    }
}
