package io.verbena.provider.roce;

/**
 * The READ and atomic requests that have been sent and not fully answered, as ranges of PSNs.
 *
 * <p>A responder answers a READ in one burst, so a long READ is requested in parts. The requester's window then paces
 * the responses of any responder. A part keeps its end, because a resent request must lie within the original.
 */
final class OutstandingReads {
    private static final int MIN_PACKETS_PER_PART = 16;

    private final long[] starts;
    private final long[] ends;
    private int oldest;
    private int count;

    OutstandingReads(int depth) {
        starts = new long[Math.max(1, depth)];
        ends = new long[starts.length];
    }

    /**
     * Returns the end of the part that holds {@code psn}, in a request that ends at {@code requestEnd}. A new part takes
     * half of the window, because the first and the last response of each part cut a run of segmentation offload short.
     */
    long endOfPart(long psn, long requestEnd, int windowPackets) {
        boolean isSent = count > 0 && psn < ends[(oldest + count - 1) % ends.length];
        if (!isSent) return Math.min(requestEnd, psn + Math.max(MIN_PACKETS_PER_PART, windowPackets / 2));
        int slot = oldest;
        while (ends[slot] <= psn) slot = (slot + 1) % ends.length;
        return ends[slot];
    }

    boolean isEmpty() {
        return count == 0;
    }

    boolean isFull() {
        return count == starts.length;
    }

    void add(long start, long end) {
        int slot = (oldest + count++) % starts.length;
        starts[slot] = start;
        ends[slot] = end;
    }

    /** Returns the first PSN that still needs a READ or atomic response. A plain ACK cannot acknowledge that PSN. */
    long firstAwaited(long unacknowledged) {
        return count == 0 ? Long.MAX_VALUE : Math.max(unacknowledged, starts[oldest]);
    }

    void onAcknowledged(long upTo) {
        if (count == 0 || ends[oldest] > upTo) return;
        oldest = (oldest + 1) % starts.length;
        count--;
    }
}
