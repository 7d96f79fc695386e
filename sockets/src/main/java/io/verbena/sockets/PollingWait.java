package io.verbena.sockets;

import java.util.concurrent.locks.LockSupport;

/** Paces a background thread that polls for something that mostly comes within microseconds. */
final class PollingWait {
    private static final long MIN_PAUSE_NANOS = 20_000;

    private final long start = System.nanoTime();
    private final long timeoutNanos;

    PollingWait(long timeoutNanos) {
        this.timeoutNanos = timeoutNanos;
    }

    /** Sleeps until the next poll is due. Returns false, at once, if the time is over. */
    boolean pause() {
        long elapsed = System.nanoTime() - start;
        if (elapsed >= timeoutNanos) return false;
        LockSupport.parkNanos(Math.max(MIN_PAUSE_NANOS, elapsed / 8));
        return true;
    }
}
