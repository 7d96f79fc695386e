package io.verbena.internal.pool;

import org.jspecify.annotations.Nullable;

/**
 * Holds later leases back while the oldest waiter's block does not fit, so that small blocks cannot pass a large one for
 * ever. That lasts only while the pool is emptying, because its users may be waiting for one of the later blocks before
 * they release any. Thread-safe.
 */
public final class PoolWaitQueue {
    /** One wait for a block. */
    public static final class Waiter {
        private final long sinceNanos;
        private final long maxStallNanos;
        private boolean hasExpired;

        /** @param maxStallNanos how long it holds others back while the pool gets no emptier */
        public Waiter(long sinceNanos, long maxStallNanos) {
            this.sinceNanos = sinceNanos;
            this.maxStallNanos = maxStallNanos;
        }
    }

    private final BlockPool pool;
    private volatile @Nullable Waiter first;
    private long lowestLeasedBytes;
    private long lowestAtNanos;

    public PoolWaitQueue(BlockPool pool) {
        this.pool = pool;
    }

    public boolean isClaimed() {
        return first != null;
    }

    /** Whether the waiter may try to lease now. */
    public synchronized boolean letsPass(Waiter waiter, long nowNanos) {
        Waiter ahead = first;
        if (ahead == null || waiter.sinceNanos - ahead.sinceNanos <= 0) return true;
        if (pool.leasedBytes() < lowestLeasedBytes) noteLowest(nowNanos);
        if (nowNanos - lowestAtNanos < ahead.maxStallNanos) return false;
        ahead.hasExpired = true;
        first = null;
        return true;
    }

    /** The waiter has found no room. It takes the turn unless an older one has it. */
    public synchronized void claim(Waiter waiter, long nowNanos) {
        Waiter ahead = first;
        if (waiter.hasExpired || (ahead != null && waiter.sinceNanos - ahead.sinceNanos >= 0)) return;
        first = waiter;
        noteLowest(nowNanos);
    }

    private void noteLowest(long nowNanos) {
        lowestLeasedBytes = pool.leasedBytes();
        lowestAtNanos = nowNanos;
    }

    public synchronized void leave(Waiter waiter) {
        if (waiter.equals(first)) first = null;
    }
}
