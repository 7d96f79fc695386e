package io.verbena.internal.runtime;

/**
 * Estimates from one thread's past calls whether it will call again at once, and how long it will wait. Only that
 * thread uses it.
 */
final class CallerHistory {
    /** A thread that is back within this time has done less work meanwhile than waking another thread would cost. */
    private static final long QUICK_RETURN_NANOS = 8_000;

    /** Others can wait this long for the thread to poll again, since waking the driver's thread and then them is no faster. */
    private static final long BRIEF_RETURN_NANOS = 50_000;

    /** A return that is later than that stalls others for about as long as this many wake-ups would have taken. */
    private static final int LATE_PENALTY = 64;

    // A quick return raises the score by one. One slow return, such as after a preemption, keeps the estimate.
    private static final int MAX_SCORE = 16;
    private static final int QUICK_SCORE = 10;
    private static final int SLOW_PENALTY = 6;

    /** No spin could have bridged a wait of this length. */
    private static final long LONG_WAIT_NANOS = 1_000_000;

    private static final int MAX_LONG_WAITS = 2;

    /** A thread whose waits are long still spins once in this many, since its sleeps may be what makes them long. */
    private static final int PROBE_INTERVAL = 16;

    private long beganAt;
    private long returnedAt;
    private int longWaits;
    private int score;
    private int briefScore;

    /**
     * Notes that the thread is about to begin an operation. While threads crowd each other, beginning is slow, and
     * counting that time as the thread's own work would keep them from ever taking turns.
     */
    void onBegin(long now) {
        beganAt = now;
    }

    void onCall(long now) {
        long workNanos = (beganAt - returnedAt > 0 ? beganAt : now) - returnedAt;

        score = Math.clamp(workNanos < QUICK_RETURN_NANOS ? score + 1 : score - SLOW_PENALTY, 0, MAX_SCORE);
        briefScore = Math.clamp(
                workNanos < BRIEF_RETURN_NANOS ? briefScore + 1 : briefScore - LATE_PENALTY, 0, 2 * LATE_PENALTY);
    }

    void onReturn(long now) {
        beganAt = returnedAt = now;
    }

    /**
     * Notes the end of a call that has had to wait. Only the time since any caller last polled counts, because a wait
     * behind other callers says nothing about the peer.
     */
    void onWaited(long now, long lastPolledAt) {
        longWaits = now - lastPolledAt >= LONG_WAIT_NANOS ? longWaits + 1 : 0;
        onReturn(now);
    }

    boolean expectsLongWait() {
        return longWaits >= MAX_LONG_WAITS && longWaits % PROBE_INTERVAL != 0;
    }

    boolean isQuick() {
        return score >= QUICK_SCORE;
    }

    boolean isBrief() {
        return briefScore >= LATE_PENALTY;
    }

    /** Returns whether the estimate is firm enough to do without {@link #onBegin}, and its read of the clock. */
    boolean isAlwaysQuick() {
        return score == MAX_SCORE;
    }
}
