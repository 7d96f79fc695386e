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

    private static final int POLYNOMIAL = 0xEDB8_8320;
    private static final int IP_HEADER = 8;
    /** The distance from the IPv4 identification to the end of the UDP header. */
    private static final int BYTES_FROM_IDENTIFICATION = 24;
    /** For each packet length in words, the factor that rewinds a CRC to the position of the identification. */
    private static final int[] REWIND = new int[PacketHeaders.MAX_BYTES / 4 + 1];

    static {
        int factor = 1 << 31; // The polynomial 1, in the CRC's bit order.
        for (int bit = 0; bit < 8 * (BYTES_FROM_IDENTIFICATION - BYTES); bit++) factor = divideByX(factor);
        for (int words = 0; words < REWIND.length; words++) {
            REWIND[words] = factor;
            for (int bit = 0; bit < Integer.SIZE; bit++) factor = divideByX(factor);
        }
    }

    private final CRC32 crc = new CRC32();
    private final byte[] masked = new byte
            [IP_HEADER
                    + IpUdpHeader.IPV6_HEADER_BYTES
                    + IpUdpHeader.UDP_HEADER_BYTES
                    + PacketHeaders.BASE_HEADER_BYTES];
    private final ByteBuffer headers = ByteBuffer.wrap(masked).putLong(0, -1);

    /** Computes the ICRC and writes it at the end of the packet. The {@code length} includes the ICRC. */
    void write(IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        int icrc = compute(ipHeader, ipHeader.identification, buffer, offset, length);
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
        return ipHeader.isIpv4() && (multiply(difference, REWIND[length / 4]) & ~allowedBits) == 0;
    }

    private int difference(IpUdpHeader ipHeader, int identification, PacketBuffer buffer, int offset, int length) {
        return compute(ipHeader, identification, buffer, offset, length)
                ^ Integer.reverseBytes(buffer.bytes().getInt(offset + length - BYTES));
    }

    private int compute(IpUdpHeader ipHeader, int identification, PacketBuffer buffer, int offset, int length) {
        ipHeader.write(headers, IP_HEADER, length);
        if (ipHeader.isIpv4()) {
            headers.put(IP_HEADER + 1, (byte) -1).putShort(IP_HEADER + 4, (short) identification);
            headers.put(IP_HEADER + 8, (byte) -1).putShort(IP_HEADER + 10, (short) -1);
        } else {
            headers.putInt(IP_HEADER, 0x6FFF_FFFF).put(IP_HEADER + 7, (byte) -1);
        }
        int base = IP_HEADER + ipHeader.ipHeaderBytes() + IpUdpHeader.UDP_HEADER_BYTES;
        headers.putShort(base - 2, (short) -1);
        headers.putLong(base, buffer.bytes().getLong(offset) | 0xFF00_0000L)
                .putInt(base + 8, buffer.bytes().getInt(offset + 8));
        crc.reset();
        crc.update(masked, 0, base + PacketHeaders.BASE_HEADER_BYTES);
        crc.update(buffer.window(
                offset + PacketHeaders.BASE_HEADER_BYTES, length - PacketHeaders.BASE_HEADER_BYTES - BYTES));
        return (int) crc.getValue();
    }

    private static int multiply(int left, int right) {
        int product = 0;
        int term = right;
        for (int bits = left; bits != 0; bits <<= 1) {
            product ^= term & (bits >> 31);
            term = (term >>> 1) ^ (POLYNOMIAL & -(term & 1));
        }
        return product;
    }

    private static int divideByX(int value) {
        return value < 0 ? (value ^ POLYNOMIAL) << 1 | 1 : value << 1;
    }
}
