package io.verbena.provider.roce;

import io.verbena.provider.soft.WorkerService;

/**
 * Decides when a requester acts on silence. The queue pair's own timeout uses up retries. Long before it, after about a
 * round trip and then ever more slowly, come early timeouts, which use up none.
 */
final class RetransmitTimer {
    enum Action {
        NONE,
        /** Send the last packet again, so that the responder tells where it stands. */
        PROBE,
        RESEND,
        /** Resend, for the queue pair's own timeout. */
        RETRY,
        FAIL
    }

    private static final long INITIAL_ROUND_TRIP_NANOS = 5_000_000;
    private static final long MAX_EARLY_NANOS = 500_000_000;
    private static final long SLACK_NANOS = 50_000;
    /** A peer is more often late than a packet lost, and a probe wastes one packet where a resend wastes a window. */
    private static final int PROBES = 3;

    private static final int MAX_DOUBLINGS = 20;

    private long smoothedNanos = INITIAL_ROUND_TRIP_NANOS;
    private long varianceNanos;
    private boolean hasSample;
    private boolean isRunning;
    private long silentSince;
    private long earlyDeadline;
    private int earlyTimeouts;
    /** Doublings that last until a round trip has been measured: one that always times out never would be (Karn). */
    private int backoff;

    private int retries;

    long roundTripNanos() {
        return smoothedNanos;
    }

    boolean isRunning() {
        return isRunning;
    }

    /** Smooths as TCP does (RFC 6298). */
    void onRoundTrip(long nanos) {
        varianceNanos = hasSample ? (3 * varianceNanos + Math.abs(smoothedNanos - nanos)) / 4 : nanos / 2;
        smoothedNanos = hasSample ? (7 * smoothedNanos + nanos) / 8 : nanos;
        hasSample = true;
        backoff = 0;
        earlyTimeouts = 0;
    }

    /** For the first packet after a pause, and for any progress. */
    void restart(long now) {
        isRunning = true;
        silentSince = now;
        updateBackoff();
        retries = 0;
        earlyDeadline = now + earlyNanos() + ReliableResponder.ACK_DELAY_NANOS;
    }

    /** The last packet has asked for an acknowledgement, which will not be delayed. Returns the next early timeout. */
    long expectAck(long now) {
        if (now + earlyNanos() - earlyDeadline < 0) earlyDeadline = now + earlyNanos();
        return earlyDeadline;
    }

    void stop() {
        isRunning = false;
        updateBackoff();
    }

    private void updateBackoff() {
        if (earlyTimeouts > 0) backoff = Math.min(backoff + 1, MAX_DOUBLINGS);
        earlyTimeouts = 0;
    }

    /** Whether an acknowledgement must be asked for: to measure the round trip, or to come before the timeout. */
    boolean needsPromptAck(long timeoutNanos) {
        return backoff > 0 || timeoutNanos < 2 * (earlyNanos() + ReliableResponder.ACK_DELAY_NANOS);
    }

    long nanosUntilDue(long now, long timeoutNanos) {
        return isRunning
                ? Math.max(0, Math.min(earlyDeadline - now, timeoutNanos - (now - silentSince)))
                : WorkerService.NEVER;
    }

    /** Each wait starts when the last was seen to end, so a pause of this process, however long, costs one retry. */
    Action poll(long now, long timeoutNanos, int retryLimit) {
        if (nanosUntilDue(now, timeoutNanos) > 0) return Action.NONE;
        earlyTimeouts++;
        earlyDeadline = now + earlyNanos();
        if (now - silentSince < timeoutNanos) return earlyTimeouts <= PROBES ? Action.PROBE : Action.RESEND;
        silentSince = now;
        return retries++ < retryLimit ? Action.RETRY : Action.FAIL;
    }

    private long earlyNanos() {
        long base = smoothedNanos + 4 * varianceNanos + SLACK_NANOS;
        return Math.max(
                base,
                Math.min(
                        Math.min(base, MAX_EARLY_NANOS) << Math.min(backoff + earlyTimeouts, MAX_DOUBLINGS),
                        MAX_EARLY_NANOS));
    }
}
