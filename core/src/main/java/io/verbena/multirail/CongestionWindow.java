package io.verbena.multirail;

/**
 * How many bytes a rail may have under way. It is judged once a round, which is a windowful: it shrinks if the round
 * trip has risen or much was lost, and otherwise grows, if it was in the way.
 */
final class CongestionWindow {
    private static final long FIRST_BYTES = 256 << 10;
    private static final long MIN_BYTES = 8 << 10;

    /** Software peers answer in batches, so a rising round trip alone does not take the window below this. */
    private static final long MIN_BYTES_BY_DELAY = 512 << 10;

    private static final long TOLERATED_QUEUE_NANOS = 100_000;
    private static final int MIN_CHUNKS_PER_ROUND = 16;
    private static final int HEAVY_LOSS_PERCENT = 30;

    /** A queue that overflows drops chunks in a row, and chance seldom does. */
    private static final int HEAVY_BURST = 3;

    private long window = FIRST_BYTES;
    private long windowBeforeTimeouts;
    private boolean isStarting = true;
    private long baseNanos = Long.MAX_VALUE;

    // Of this round.
    private long minNanos = Long.MAX_VALUE;
    private long delivered;
    private long lost;
    private int chunks;
    private boolean hadBurst;
    private boolean wasFull;

    long windowBytes() {
        return window;
    }

    void onFull() {
        wasFull = true;
    }

    void onRoundTrip(long nanos) {
        minNanos = Math.min(minNanos, nanos);
        baseNanos = Math.min(baseNanos, nanos);
    }

    void onDelivered(int bytes) {
        delivered += bytes;
        count();
    }

    /** {@code inARow} counts this one too. */
    void onLost(int bytes, int inARow) {
        windowBeforeTimeouts = 0;
        lost += bytes;
        hadBurst |= inARow >= HEAVY_BURST;
        count();
    }

    void onTimeout() {
        windowBeforeTimeouts = Math.max(windowBeforeTimeouts, window);
        shrinkTo(window / 2);
        beginRound();
    }

    /** A chunk from before a timeout has arrived after all. The peer was late, which is no fault of the path's. */
    void onLate() {
        window = Math.max(window, windowBeforeTimeouts);
        windowBeforeTimeouts = 0;
    }

    private void count() {
        if (++chunks < MIN_CHUNKS_PER_ROUND || (wasFull && delivered + lost < window)) return;
        if (hadBurst || 100 * lost > HEAVY_LOSS_PERCENT * (delivered + lost)) shrinkTo(window * 7 / 10);
        else if (minNanos != Long.MAX_VALUE && minNanos > 2 * baseNanos + TOLERATED_QUEUE_NANOS) onQueueing();
        else if (wasFull) window += isStarting ? window : window / 8;
        windowBeforeTimeouts = 0;
        beginRound();
    }

    /** If a small window does not help, it is the path that has grown longer. */
    private void onQueueing() {
        if (window > MIN_BYTES_BY_DELAY) shrinkTo(Math.max(MIN_BYTES_BY_DELAY, window * 7 / 8));
        else if (wasFull && window < MIN_BYTES_BY_DELAY) window = Math.min(MIN_BYTES_BY_DELAY, window + window / 8);
        else baseNanos += (minNanos - baseNanos) / 64;
    }

    private void shrinkTo(long bytes) {
        window = Math.max(MIN_BYTES, bytes);
        isStarting = false;
    }

    private void beginRound() {
        minNanos = Long.MAX_VALUE;
        delivered = lost = chunks = 0;
        hadBurst = wasFull = false;
    }
}
