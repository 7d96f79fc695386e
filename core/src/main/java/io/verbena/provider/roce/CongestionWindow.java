package io.verbena.provider.roce;

/** Limits the packets in flight. The window doubles each round trip until the first loss, and then grows by one. */
final class CongestionWindow {
    private static final int MAX = 512;

    /** A larger window falls out of the CPU cache while it waits in socket buffers, which costs more than it gains. */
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

    /** Grows the window only if half of it was in use, because an unused window is not known to be too small. */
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
