package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.BlockPool;

/**
 * Counts the registered memory of an endpoint's queues. An endpoint has an allowance that serves a few channels. Memory
 * beyond the allowance is reserved in the context's pool, so the pool's cap bounds all endpoints together.
 */
final class QueueMemoryBudget {
    private static final long ALLOWANCE_BYTES = 4 << 20;
    private static final long ALLOWANCE_BYTES_PER_DEVICE = 3 << 20;

    private final BlockPool pool;
    private final long allowanceBytes;
    private volatile long bytes;
    private long reservedBytes;

    QueueMemoryBudget(BlockPool pool, int devices) {
        this.pool = pool;
        this.allowanceBytes = ALLOWANCE_BYTES + devices * ALLOWANCE_BYTES_PER_DEVICE;
    }

    long bytes() {
        return bytes;
    }

    /** Throws {@link RdmaException} if the pool has no room. */
    void add(long more) {
        if (!tryResize(bytes + more))
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "The endpoint's queues take %d bytes, and the pool has no room for %d more. Close some channels, or raise poolBytes"
                            .formatted(bytes, more));
    }

    /** Adds memory that only makes channels faster, if that leaves most of the pool to what is needed. */
    boolean tryAddOptional(long more) {
        return bytes + more - allowanceBytes <= pool.capacity() / 4 && tryResize(bytes + more);
    }

    void remove(long less) {
        var _ = tryResize(Math.max(0, bytes - less));
    }

    private boolean tryResize(long total) {
        long change = Math.max(0, total - allowanceBytes) - reservedBytes;
        if (change > 0 && !pool.tryReserve(change)) return false;
        if (change < 0) pool.unreserve(-change);
        reservedBytes += change;
        bytes = total;
        return true;
    }
}
