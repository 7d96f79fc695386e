package io.verbena.provider.roce;

import io.verbena.provider.soft.WorkerService;

/**
 * Decides when a requester resends for lack of a response. The queue pair's own timeout uses up retries. Early timeouts
 * use up none: the first comes after about a round trip, and later ones back off exponentially.
 */
final class RetransmitTimer {
    enum Action {
        NONE,
        /** Resend the last packet, so that the responder reports how far it has come. */
        PROBE,
        RESEND,
        /** Resend because the queue pair's own timeout has expired. */
        RETRY,
        FAIL
    }

    private static final long INITIAL_ROUND_TRIP_NANOS = 5_000_000;
    private static final long MAX_EARLY_NANOS = 500_000_000;
    private static final long SLACK_NANOS = 50_000;
    /** A late peer is more common than a lost packet, and a probe wastes one packet where a resend wastes a window. */
    private static final int PROBES = 3;

    private static final int MAX_DOUBLINGS = 20;

    private long smoothedNanos = INITIAL_ROUND_TRIP_NANOS;
    private long varianceNanos;
    private boolean hasSample;
    private boolean isRunning;
    private long silentSince;
    private long earlyDeadline;
    private int earlyTimeouts;
    /** Doublings of the timeout. They last until a round trip is measured, as in Karn's algorithm. */
    private int backoff;

    private int retries;

    long roundTripNanos() {
        return smoothedNanos;
    }

    boolean isRunning() {
        return isRunning;
    }

    /** Smooths the round-trip time as TCP does (RFC 6298). */
    void onRoundTrip(long nanos) {
        varianceNanos = hasSample ? (3 * varianceNanos + Math.abs(smoothedNanos - nanos)) / 4 : nanos / 2;
        smoothedNanos = hasSample ? (7 * smoothedNanos + nanos) / 8 : nanos;
        hasSample = true;
        backoff = 0;
        earlyTimeouts = 0;
    }

    /** Call this for the first packet after an idle period, and whenever the peer acknowledges more. */
    void restart(long now) {
        isRunning = true;
        silentSince = now;
        updateBackoff();
        retries = 0;
        earlyDeadline = now + earlyNanos() + ReliableResponder.ACK_DELAY_NANOS;
    }

    /** Stops allowing for a delayed ACK, as the last packet requested an ACK. Returns the next early deadline. */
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

    /** Whether packets must request an ACK, to measure the round trip or because a delayed ACK would be too late. */
    boolean needsPromptAck(long timeoutNanos) {
        return backoff > 0 || timeoutNanos < 2 * (earlyNanos() + ReliableResponder.ACK_DELAY_NANOS);
    }

    long nanosUntilDue(long now, long timeoutNanos) {
        return isRunning
                ? Math.max(0, Math.min(earlyDeadline - now, timeoutNanos - (now - silentSince)))
                : WorkerService.NEVER;
    }

    /** Each wait starts when the previous expiry is observed, so any pause of this process costs only one retry. */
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
