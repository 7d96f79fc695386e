package io.verbena.provider.roce;

/** How many packets may be under way. It doubles each round trip until the first loss, and then grows by one. */
final class CongestionWindow {
    static final int MAX = 512;

    /** More than this falls out of the cache while it waits in socket buffers, which costs more than it gains. */
    private static final int MAX_BYTES = 512 * 1024;

    private static final int MIN = 4;
    private static final int INITIAL = 32;

    private final int maxPackets;
    private int packets = INITIAL;
    private int threshold;
    private long acknowledged;

    CongestionWindow(int mtu) {
        threshold = maxPackets = Math.min(MAX, MAX_BYTES / mtu);
    }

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
        packets = Math.min(maxPackets, packets + 1);
    }

    void halve() {
        threshold = packets = Math.max(MIN, packets / 2);
        acknowledged = 0;
    }
}
