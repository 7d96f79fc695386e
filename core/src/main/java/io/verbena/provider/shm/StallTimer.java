package io.verbena.provider.shm;

import io.verbena.provider.soft.WorkerService;

/**
 * Detects a peer that makes no progress. Each period starts when the end of the previous period is observed, so a pause
 * of this process, however long, counts as only one period.
 */
final class StallTimer {
    private boolean isRunning;
    private long lastProgress;
    private long deadline;
    private int periodsElapsed;

    void stop() {
        isRunning = false;
    }

    /** Returns the time until the next check, or 0 once {@code progress} has been unchanged for all the periods. */
    long check(long now, long progress, long periodNanos, int periods) {
        if (periodNanos >= WorkerService.NEVER) return WorkerService.NEVER;
        if (!isRunning || progress != lastProgress) {
            isRunning = true;
            lastProgress = progress;
            periodsElapsed = 0;
            deadline = now + periodNanos;
        } else if (now - deadline >= 0) {
            if (++periodsElapsed >= periods) return 0;
            deadline = now + periodNanos;
        }
        return deadline - now;
    }
}
