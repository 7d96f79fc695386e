package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

/** A rail's smoothed round trip, and the timeout that follows from it (RFC 6298). */
final class RttEstimator {
    private static final long UNMEASURED_TIMEOUT_NANOS = MILLISECONDS.toNanos(50);

    private final long minNanos;
    private final long maxNanos;
    private long smoothed;
    private long variation;
    private long timeout;

    RttEstimator(MultirailOptions options) {
        minNanos = options.minTimeout().toNanos();
        maxNanos = options.maxTimeout().toNanos();
        recompute();
    }

    /** Returns 0 before the first sample. */
    long smoothedNanos() {
        return smoothed;
    }

    long timeoutNanos() {
        return timeout;
    }

    /** A sample must not come from a resent chunk, whose acknowledgement could be for either transmission. */
    void sample(long nanos) {
        variation = smoothed == 0 ? nanos / 2 : (3 * variation + Math.abs(smoothed - nanos)) / 4;
        smoothed = Math.max(1, smoothed == 0 ? nanos : (7 * smoothed + nanos) / 8);
        recompute();
    }

    void backOff() {
        timeout = Math.min(2 * timeout, maxNanos);
    }

    /** A resend was answered in this time. That is no sample, but may show that backing off is needless. */
    void onAnswered(long nanos) {
        if (nanos < computed()) recompute();
    }

    /** Undoes the backing off. */
    void recompute() {
        timeout = computed();
    }

    private long computed() {
        return Math.clamp(smoothed == 0 ? UNMEASURED_TIMEOUT_NANOS : smoothed + 4 * variation, minNanos, maxNanos);
    }
}
