package io.verbena.roce;

/** How many packets may be under way. It doubles each round trip until the first loss, and then grows by one. */
final class Window {
    static final int MAX = 512;

    private static final int MIN = 4;
    private static final int INITIAL = 32;

    private int packets = INITIAL;
    private int threshold = MAX;
    private long acknowledged;

    int packets() {
        return packets;
    }

    /** A window that was not being used has not been shown to be too small. */
    void onAcknowledged(long count, long wasInFlight) {
        if (2 * wasInFlight < packets) return;
        if (packets < threshold) {
            packets = (int) Math.min(threshold, packets + count);
            return;
        }
        acknowledged += count;
        if (acknowledged < packets) return;
        acknowledged = 0;
        packets = Math.min(MAX, packets + 1);
    }

    void halve() {
        threshold = packets = Math.max(MIN, packets / 2);
        acknowledged = 0;
    }
}
