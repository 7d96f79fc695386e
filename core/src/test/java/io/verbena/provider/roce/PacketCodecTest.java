package io.verbena.provider.roce;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Gid;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HexFormat;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

class PacketCodecTest {
    private static final int ETHERNET_HEADER_BYTES = 14;

    private final PacketBuffer buffer = PacketBuffer.allocate(2 * PacketHeaders.MAX_BYTES);
    private final Icrc icrc = new Icrc();

    /** The capture holds packets that Linux 6.12's Soft-RoCE sent in the virtual machine of {@code rig/}. */
    @Test
    void everySoftRocePacketIsReadAndWrittenBackByteForByte() throws IOException {
        ByteBuffer file;
        try (InputStream input = PacketCodecTest.class.getResourceAsStream("/rxe-capture.pcap")) {
            file = ByteBuffer.wrap(input.readAllBytes())
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .position(24);
        }
        Set<String> kinds = new TreeSet<>();
        int count = 0;
        for (; file.hasRemaining(); count++) {
            int length = file.getInt(file.position() + 8);
            ByteBuffer ip = file.slice(file.position() + 16 + ETHERNET_HEADER_BYTES, length - ETHERNET_HEADER_BYTES);
            kinds.add(roundTrip(ip));
            file.position(file.position() + 16 + length);
        }

        assertThat(count).isEqualTo(89);
        assertThat(kinds)
                .contains("SEND_MIDDLE", "WRITE_FIRST", "READ_RESPONSE_LAST", "COMPARE_AND_SWAP", "ATOMIC_ACKNOWLEDGE")
                .doesNotContain("UNKNOWN");
    }

    private String roundTrip(ByteBuffer ip) {
        boolean isIpv4 = ip.get(0) >> 4 == 4;
        int udp = isIpv4 ? 20 : 40;
        var ipHeader = new IpUdpHeader();
        ipHeader.setSource(isIpv4 ? ipv4(ip.getInt(12)) : Gid.of(ip.getLong(8), ip.getLong(16)), ip.getChar(udp));
        ipHeader.setTarget(isIpv4 ? ipv4(ip.getInt(16)) : Gid.of(ip.getLong(24), ip.getLong(32)), ip.getChar(udp + 2));
        int length = ip.getChar(udp + 4) - 8;
        buffer.bytes().put(0, ip, udp + 8, length);
        var packet = new PacketHeaders();

        assertThat(packet.read(buffer.bytes(), 0, length)).isTrue();
        assertThat(icrc.verify(ipHeader, buffer, 0, length))
                .as("without knowing the identification")
                .isTrue();
        assertThat(RoceAddressHandle.lidOf(ipHeader.sourcePort))
                .as("a port of Verbena's")
                .isZero();
        assertThat(RoceAddressHandle.looksLikeVerbena(packet, ipHeader, RoceAddressHandle.ROCE_PORT))
                .isFalse();
        int payload = packet.payloadOffset;
        buffer.segment().asSlice(PacketHeaders.MAX_BYTES).fill((byte) 0x55);
        assertThat(packet.write(buffer.bytes(), PacketHeaders.MAX_BYTES)).isEqualTo(length);
        buffer.bytes().put(packet.payloadOffset, buffer.bytes(), payload, packet.payloadLength);
        ipHeader.identification = isIpv4 ? ip.getChar(4) : 0;
        icrc.write(ipHeader, buffer, PacketHeaders.MAX_BYTES, length);

        assertThat(buffer.bytes().slice(PacketHeaders.MAX_BYTES, length)).isEqualTo(ip.slice(udp + 8, length));
        return BthOpcodes.nameOf(packet.opcode);
    }

    private static Gid ipv4(int address) {
        return Gid.of(0, 0xFFFFL << 32 | Integer.toUnsignedLong(address));
    }

    private static IpUdpHeader example() {
        var ipHeader = new IpUdpHeader();
        ipHeader.setSource(Gid.parse("192.0.2.1"), 49152);
        ipHeader.setTarget(Gid.parse("192.0.2.2"), 4791);
        return ipHeader;
    }

    @Test
    void theIcrcMatchesThatOfAKnownPacket() {
        buffer.bytes().put(0, HexFormat.of().parseHex("1100ffff00000011000000051f000001"));

        icrc.write(example(), buffer, 0, 20);

        assertThat(buffer.bytes().getInt(16)).isEqualTo(0x2720_0F68);
    }

    @Property(seed = "1")
    void anyIdentificationPassesAndAFlippedBitDoesNot(
            @ForAll char identification, @ForAll @IntRange(min = 5, max = 1040) int words, @ForAll long seed) {
        var random = new Random(seed);
        for (int i = 0; i < words; i++) buffer.bytes().putInt(4 * i, random.nextInt());
        IpUdpHeader sent = example();
        sent.identification = identification;
        icrc.write(sent, buffer, 0, 4 * words);
        assertThat(icrc.verify(example(), buffer, 0, 4 * words)).isTrue();

        int at = random.nextInt(5, 4 * words); // Routers may change byte 4, so the ICRC omits it.
        buffer.bytes().put(at, (byte) (buffer.bytes().get(at) ^ (1 << random.nextInt(8))));

        assertThat(icrc.verify(example(), buffer, 0, 4 * words)).isFalse();
    }

    @Property(seed = "2", tries = 5000)
    void noiseIsRefusedOrItsPayloadLiesWithinIt(
            @ForAll @Size(max = 80) byte[] noise, @ForAll @IntRange(max = 0x81) int opcode) {
        ByteBuffer bytes = ByteBuffer.wrap(noise);
        if (noise.length > 0) noise[0] = (byte) opcode;
        var packet = new PacketHeaders();

        if (packet.read(bytes, 0, noise.length))
            assertThat(packet.payloadOffset + packet.payloadLength).isBetween(12, noise.length - 4);
    }
}
