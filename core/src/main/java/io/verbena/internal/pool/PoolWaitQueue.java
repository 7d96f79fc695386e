package io.verbena.internal.pool;

import org.jspecify.annotations.Nullable;

/**
 * Holds back later leases while the oldest waiter's block does not fit, so that small blocks cannot starve a large
 * block. The hold lasts only while the pool's usage keeps falling, because the pool's users may need one of the later
 * blocks before they release any. Thread-safe.
 */
public final class PoolWaitQueue {
    /** One caller's wait for a block. */
    public static final class Waiter {
        private final long sinceNanos;
        private final long maxStallNanos;
        private boolean hasExpired;

        /**
         * @param maxStallNanos how long this waiter holds others back while the pool's usage does not fall
         */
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

    /** Returns whether the waiter may try to lease now. */
    public synchronized boolean mayLease(Waiter waiter, long nowNanos) {
        Waiter ahead = first;
        if (ahead == null || waiter.sinceNanos - ahead.sinceNanos <= 0) return true;
        if (pool.leasedBytes() < lowestLeasedBytes) noteLowest(nowNanos);
        if (nowNanos - lowestAtNanos < ahead.maxStallNanos) return false;
        ahead.hasExpired = true;
        first = null;
        return true;
    }

    /** Puts a waiter that found no room at the head of the queue, unless an older waiter is there. */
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
