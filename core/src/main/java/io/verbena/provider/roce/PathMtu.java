package io.verbena.provider.roce;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.function.IntConsumer;

/**
 * Finds the longest packet that reaches one peer, by probes and without ICMP, as in RFC 8899. It only decides; {@link
 * NarrowPaths} sends. Lengths are those of RoCE packets, without the IP and UDP headers.
 *
 * <p>A round of probes goes out now and then while long packets are sent. It ends with a short probe, whose answer
 * shows that the longer ones had their chance. Loss must not pass for a narrow path, so it takes three rounds in a row.
 */
final class PathMtu {
    /** Every IP path carries a packet of this length, so shorter ones are not checked. */
    static final int MIN_BYTES = 320;

    /** The IP MTUs that are tried: those for RoCE's smaller MTUs, Ethernet's, those of common tunnels, and IPv6's least. */
    private static final int[] IP_MTUS = {2200, 1500, 1450, 1400, 1280, 1140, 576};

    private static final int ROUNDS_TO_NARROW = 3;
    private static final long FIRST_DELAY_NANOS = MILLISECONDS.toNanos(5);
    private static final long PERIOD_NANOS = MILLISECONDS.toNanos(250);
    private static final long UNANSWERED_PERIOD_NANOS = MILLISECONDS.toNanos(20);
    private static final long MAX_UNANSWERED_PERIOD_NANOS = SECONDS.toNanos(1);

    /** A longer packet is sent in fragments. */
    int maxBytes = PacketHeaders.MAX_BYTES;

    /** The number of the present round, which its probes and their answers carry. */
    int round;

    private final int ipAndUdpBytes;
    private int wantedBytes;
    private long dueAt;
    private long unansweredPeriodNanos = UNANSWERED_PERIOD_NANOS;
    private int longestOfRound;
    private int failedRounds;
    private int longestOfFailedRounds;

    PathMtu(boolean isIpv4, int firstRound, long now) {
        this.ipAndUdpBytes =
                IpUdpHeader.UDP_HEADER_BYTES + (isIpv4 ? IpUdpHeader.IPV4_HEADER_BYTES : IpUdpHeader.IPV6_HEADER_BYTES);
        this.round = firstRound;
        this.dueAt = now + FIRST_DELAY_NANOS;
    }

    boolean isNarrow() {
        return maxBytes < PacketHeaders.MAX_BYTES;
    }

    int ipMtu() {
        return maxBytes + ipAndUdpBytes;
    }

    /** Notes a packet that is about to be sent, and returns whether a round of probes is due. */
    boolean onSending(int bytes, long now) {
        wantedBytes = Math.max(wantedBytes, bytes);
        return now - dueAt >= 0;
    }

    /** Begins a round, and gives the lengths of its probes to {@code send}, longest first. */
    void beginRound(long now, IntConsumer send) {
        round = (round + 1) & PacketHeaders.PSN_MASK;
        longestOfRound = 0;
        dueAt = now + unansweredPeriodNanos;
        unansweredPeriodNanos = Math.min(2 * unansweredPeriodNanos, MAX_UNANSWERED_PERIOD_NANOS);
        send.accept(wantedBytes);
        for (int i = 0; i < IP_MTUS.length && (isNarrow() || failedRounds > 0); i++) {
            int bytes = (IP_MTUS[i] - ipAndUdpBytes) & -4;
            if (bytes < wantedBytes) send.accept(bytes);
        }
        send.accept(MIN_BYTES);
    }

    /** Takes the answer to a probe of this length. Returns whether the next round should begin at once. */
    boolean onAnswer(int answeredRound, int bytes, long now) {
        if (answeredRound != round) return false;
        boolean isRepeat = bytes == MIN_BYTES && unansweredPeriodNanos == UNANSWERED_PERIOD_NANOS;
        longestOfRound = Math.max(longestOfRound, bytes);
        if (bytes >= Math.min(maxBytes, wantedBytes)) {
            maxBytes = bytes >= wantedBytes ? PacketHeaders.MAX_BYTES : bytes;
            failedRounds = longestOfFailedRounds = 0;
        }
        if (bytes != MIN_BYTES || isRepeat) return false;
        unansweredPeriodNanos = UNANSWERED_PERIOD_NANOS;
        dueAt = now + PERIOD_NANOS;
        if (longestOfRound >= Math.min(maxBytes, wantedBytes)) return false;
        longestOfFailedRounds = Math.max(longestOfFailedRounds, longestOfRound);
        if (++failedRounds < ROUNDS_TO_NARROW) return true;
        maxBytes = longestOfFailedRounds;
        failedRounds = longestOfFailedRounds = 0;
        return false;
    }
}
