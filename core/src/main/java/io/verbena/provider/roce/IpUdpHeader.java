package io.verbena.provider.roce;

import io.verbena.base.Gid;
import java.nio.ByteBuffer;

/** The fields of a packet's IP and UDP headers. An instance is reused, so each address is two halves of a GID. */
public final class IpUdpHeader {
    public static final int UDP_HEADER_BYTES = 8;

    static final int IPV4_HEADER_BYTES = 20;
    static final int IPV6_HEADER_BYTES = 40;

    private static final int PROTOCOL_UDP = 17;
    private static final short DO_NOT_FRAGMENT = 0x4000;

    public long sourceHigh;
    public long sourceLow;
    public int sourcePort;
    public long targetHigh;
    public long targetLow;
    public int targetPort;
    public int trafficClass;
    public int hopLimit;
    /** The IPv4 identification. A socket does not show it, so it is 0 for a received packet. */
    public int identification;

    public void setSource(Gid gid, int port) {
        sourceHigh = gid.high();
        sourceLow = gid.low();
        sourcePort = port;
    }

    public void setTarget(Gid gid, int port) {
        targetHigh = gid.high();
        targetLow = gid.low();
        targetPort = port;
    }

    /** Whether the addresses and ports are the same. */
    boolean hasEndsOf(IpUdpHeader other) {
        return sourceLow == other.sourceLow
                && targetLow == other.targetLow
                && sourceHigh == other.sourceHigh
                && targetHigh == other.targetHigh
                && sourcePort == other.sourcePort
                && targetPort == other.targetPort;
    }

    void copyEndsOf(IpUdpHeader other) {
        sourceHigh = other.sourceHigh;
        sourceLow = other.sourceLow;
        sourcePort = other.sourcePort;
        targetHigh = other.targetHigh;
        targetLow = other.targetLow;
        targetPort = other.targetPort;
    }

    public boolean isIpv4() {
        return targetHigh == 0 && targetLow >>> 32 == 0xFFFF;
    }

    /** Whether a router has set the ECN mark "congestion experienced". */
    boolean isCongestionMarked() {
        return (trafficClass & 3) == 3;
    }

    public int ipHeaderBytes() {
        return isIpv4() ? IPV4_HEADER_BYTES : IPV6_HEADER_BYTES;
    }

    /** Writes the IP header and then the UDP header, without checksums, for a RoCE packet of {@code length} bytes. */
    public void write(ByteBuffer bytes, int at, int length) {
        int udpLength = UDP_HEADER_BYTES + length;
        if (isIpv4()) {
            bytes.putInt(at, 0x45 << 24 | trafficClass << 16 | (IPV4_HEADER_BYTES + udpLength));
            bytes.putInt(at + 4, identification << 16 | DO_NOT_FRAGMENT);
            bytes.putInt(at + 8, hopLimit << 24 | PROTOCOL_UDP << 16);
            bytes.putInt(at + 12, (int) sourceLow).putInt(at + 16, (int) targetLow);
        } else {
            bytes.putInt(at, 6 << 28 | trafficClass << 20)
                    .putInt(at + 4, udpLength << 16 | PROTOCOL_UDP << 8 | hopLimit);
            bytes.putLong(at + 8, sourceHigh)
                    .putLong(at + 16, sourceLow)
                    .putLong(at + 24, targetHigh)
                    .putLong(at + 32, targetLow);
        }
        bytes.putInt(at + ipHeaderBytes(), sourcePort << 16 | targetPort)
                .putInt(at + ipHeaderBytes() + 4, udpLength << 16);
    }

    /** Adds the checksum to an IPv4 header that {@link #write} made. */
    public void addChecksum(ByteBuffer bytes, int at) {
        if (!isIpv4()) return;
        int sum = 0;
        for (int i = 0; i < IPV4_HEADER_BYTES; i += 2) sum += bytes.getChar(at + i);
        sum = (sum & 0xFFFF) + (sum >>> 16);
        bytes.putChar(at + 10, (char) ~(sum + (sum >>> 16)));
    }
}
