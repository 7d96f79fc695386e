package io.verbena.multirail;

/**
 * How many bytes a rail may have in flight. The window is adjusted once a round, which is a window's worth of chunks.
 * It shrinks if the round trip has risen or much was lost, and otherwise grows if it has limited the sender.
 */
final class CongestionWindow {
    private static final long FIRST_BYTES = 256 << 10;
    private static final long MIN_BYTES = 8 << 10;

    /** Software peers answer in batches, so a rising round trip alone does not take the window below this. */
    private static final long MIN_BYTES_BY_DELAY = 512 << 10;

    private static final long TOLERATED_QUEUE_NANOS = 100_000;
    private static final int MIN_CHUNKS_PER_ROUND = 16;
    private static final int HEAVY_LOSS_PERCENT = 30;

    /** A queue that overflows drops several chunks in a row, which random loss seldom does. */
    private static final int HEAVY_BURST = 3;

    private long window = FIRST_BYTES;
    private long windowBeforeTimeouts;
    private boolean isStarting = true;
    private long baseNanos = Long.MAX_VALUE;

    // These describe the current round.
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

    /** @param inARow how many consecutive chunks are lost, this one included */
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

    /** Undoes a timeout, because a chunk from before it has arrived after all: the peer was merely late. */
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

    /** If the round trip stays high with a small window, the path itself has grown longer, and the base follows. */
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
