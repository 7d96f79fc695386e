package io.verbena.provider.roce;

/**
 * The READ and atomic requests that have been sent and not fully answered, as ranges of PSNs.
 *
 * <p>A responder answers a READ in one burst, so a long READ is requested in parts. The requester's window then paces
 * the responses of any responder. The parts have fixed bounds, because a resent request must lie within the original.
 */
final class OutstandingReads {
    private final long[] starts;
    private final long[] ends;
    private final int packetsPerPart;
    private int oldest;
    private int count;

    OutstandingReads(int depth) {
        starts = new long[Math.max(1, depth)];
        ends = new long[starts.length];
        packetsPerPart = Math.clamp(CongestionWindow.MAX / 2 / starts.length, 16, 64);
    }

    /** Returns the end of the part that holds {@code psn}, in a request from PSN {@code first} to {@code end}. */
    long endOfPart(long first, long psn, long end) {
        return Math.min(end, psn + packetsPerPart - (psn - first) % packetsPerPart);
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
