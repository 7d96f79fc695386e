package io.verbena.provider.roce;

import java.nio.ByteBuffer;
import java.util.zip.CRC32;

/**
 * The invariant CRC (IBTA annex A17.3.3): CRC-32 over eight bytes of ones, the IP and UDP headers and the packet, with
 * the fields that routers may change set to ones. It is stored little-endian.
 */
final class Icrc {
    static final int BYTES = 4;

    /** The BTH byte that Verbena peers use as | AckReq:1 | identification present:1 | identification:6 |. */
    private static final int RESERVED_BITS_OFFSET = 8;

    private static final int IDENTIFICATION_PRESENT = 0x40;
    private static final int IDENTIFICATION = PacketIo.MAX_PACKETS_PER_BATCH - 1;

    private static final int IP_HEADER = 8;
    /** The distance from the IPv4 identification to the end of the UDP header. */
    private static final int BYTES_FROM_IDENTIFICATION = 24;
    /** For each packet length in words, the factor that rewinds a CRC to the position of the identification. */
    private static final int[] REWIND = new int[PacketHeaders.MAX_BYTES / 4 + 1];

    private static final CrcShift PAST_UDP_HEADER = new CrcShift(BYTES_FROM_IDENTIFICATION);
    private static final CrcShift BEFORE_ICRC = new CrcShift(-BYTES);

    /** The byte of the BTH that holds the congestion marks, within its first eight bytes. */
    private static final long CONGESTION_BYTE = 0xFF00_0000L;

    static {
        REWIND[0] = CrcShift.shift(CrcShift.ONE, BYTES - BYTES_FROM_IDENTIFICATION);
        for (int words = 1; words < REWIND.length; words++) REWIND[words] = BEFORE_ICRC.apply(REWIND[words - 1]);
    }

    private final CRC32 crc = new CRC32();
    private final ByteBuffer headers = ByteBuffer.allocate(
                    IP_HEADER + IpUdpHeader.IPV6_HEADER_BYTES + IpUdpHeader.UDP_HEADER_BYTES)
            .putLong(0, -1);

    // Packets come in runs between the same ends and of the same length, so the last headers' CRC is kept.
    private final IpUdpHeader lastEnds = new IpUdpHeader();
    private int lastLength;
    private int lastHeadersCrc;

    /** Computes the ICRC and writes it at the end of the packet. The {@code length} includes the ICRC. */
    void write(IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        buffer.bytes().putInt(offset + length - BYTES, 0);
        int icrc = difference(ipHeader, ipHeader.identification, buffer, offset, length);
        buffer.bytes().putInt(offset + length - BYTES, Integer.reverseBytes(icrc));
    }

    /**
     * Checks a packet from another RoCE stack. The CRC covers the IPv4 identification, which a socket does not show. A
     * CRC is linear, so the effect of an identification can be undone: the packet passes if some identification
     * explains its CRC. That leaves 16 bits of checking on IPv4, and all 32 on IPv6.
     */
    boolean verify(IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        return verifyWithUnknownBits(0xFFFF, ipHeader, buffer, offset, length);
    }

    /**
     * Checks a packet from Verbena. All 32 bits are checked if the packet embeds its identification. Otherwise 26 bits
     * are, because the identification is below {@link PacketIo#MAX_PACKETS_PER_BATCH}. A packet's position among those
     * received together does not give the identification, because Linux's receive offload merges different batches.
     */
    boolean verifyFromVerbena(IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        int reserved = buffer.bytes().get(offset + RESERVED_BITS_OFFSET) & (IDENTIFICATION_PRESENT | IDENTIFICATION);
        if (reserved == 0) return verifyWithUnknownBits(IDENTIFICATION, ipHeader, buffer, offset, length);
        return (reserved & IDENTIFICATION_PRESENT) != 0
                && difference(ipHeader, reserved & IDENTIFICATION, buffer, offset, length) == 0;
    }

    /** Writes the identification into the reserved bits, for a Verbena receiver. Call this before {@link #write}. */
    static void embedIdentification(IpUdpHeader ipHeader, PacketBuffer buffer, int offset) {
        if (!ipHeader.isIpv4()) return;
        int at = offset + RESERVED_BITS_OFFSET;
        buffer.bytes().put(at, (byte) (buffer.bytes().get(at) | IDENTIFICATION_PRESENT | ipHeader.identification));
    }

    private boolean verifyWithUnknownBits(
            int unknownBits, IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        int difference = difference(ipHeader, 0, buffer, offset, length);
        if (difference == 0) return true;
        // The CRC takes the identification's high byte first, so that byte comes out lowest.
        int allowedBits = Character.reverseBytes((char) unknownBits);
        return ipHeader.isIpv4() && (CrcShift.multiply(difference, REWIND[length / 4]) & ~allowedBits) == 0;
    }

    /**
     * Returns the right ICRC plus the one in the packet. Each call of the JDK's CRC has a fixed cost, and takes the bytes
     * outside aligned blocks of 16 one at a time. So there is one call, over the whole packet, whose length is a multiple of 16 in
     * the middle of a message. For that call the CRC of the headers is added to the packet's first word.
     */
    private int difference(IpUdpHeader ipHeader, int identification, PacketBuffer buffer, int offset, int length) {
        if (length != lastLength || !ipHeader.hasEndsOf(lastEnds)) computeHeadersCrc(ipHeader, length);
        int headersCrc = lastHeadersCrc;
        if (ipHeader.isIpv4()) headersCrc ^= PAST_UDP_HEADER.apply(Character.reverseBytes((char) identification));
        long start = buffer.bytes().getLong(offset);
        buffer.bytes().putLong(offset, (start | CONGESTION_BYTE) ^ ((long) Integer.reverseBytes(headersCrc) << 32));
        crc.reset();
        crc.update(buffer.window(offset, length));
        buffer.bytes().putLong(offset, start);
        return ~BEFORE_ICRC.apply(~(int) crc.getValue());
    }

    /** Computes the CRC up to the end of the UDP header, for an identification of 0. */
    private void computeHeadersCrc(IpUdpHeader ipHeader, int length) {
        ipHeader.write(headers, IP_HEADER, length);
        if (ipHeader.isIpv4()) {
            headers.put(IP_HEADER + 1, (byte) -1).putShort(IP_HEADER + 4, (short) 0);
            headers.put(IP_HEADER + 8, (byte) -1).putShort(IP_HEADER + 10, (short) -1);
        } else {
            headers.putInt(IP_HEADER, 0x6FFF_FFFF).put(IP_HEADER + 7, (byte) -1);
        }
        int end = IP_HEADER + ipHeader.ipHeaderBytes() + IpUdpHeader.UDP_HEADER_BYTES;
        headers.putShort(end - 2, (short) -1);
        crc.reset();
        crc.update(headers.array(), 0, end);
        lastHeadersCrc = (int) crc.getValue();
        lastLength = length;
        lastEnds.copyEndsOf(ipHeader);
    }
}
