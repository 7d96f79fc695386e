package io.verbena.provider.roce;

import static io.verbena.transport.Testbed.privateLoopbackAddress;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Gid;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairType;
import io.verbena.conformance.Host;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.UdQueuePair;
import java.io.IOException;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests how many ICRC bits are checked on IPv4. An ICRC computed for another identification stands for corruption. */
class IcrcStrengthTest {
    private static final int LENGTH = 80;

    private final PacketBuffer buffer = PacketBuffer.allocate(PacketHeaders.MAX_BYTES);
    private final Icrc icrc = new Icrc();
    private final IpUdpHeader ipHeader = new IpUdpHeader();

    IcrcStrengthTest() {
        ipHeader.setSource(Gid.parse("192.0.2.1"), RoceAddressHandle.ROCE_PORT);
        ipHeader.setTarget(Gid.parse("192.0.2.2"), RoceAddressHandle.ROCE_PORT);
    }

    private static PacketHeaders send(int transport, int queuePair, long psn) {
        PacketHeaders packet =
                new PacketHeaders().begin(BthOpcodes.ofData(transport, WorkOpcodes.SEND, true, true), queuePair, psn);
        packet.payloadLength = LENGTH - PacketHeaders.BASE_HEADER_BYTES - Icrc.BYTES;
        packet.ackRequested = true;
        return packet;
    }

    private void write(int identification, boolean isEmbedded) {
        send(BthOpcodes.RC, 7, 9).write(buffer.bytes(), 0);
        ipHeader.identification = identification;
        if (isEmbedded) Icrc.embedIdentification(ipHeader, buffer, 0);
        icrc.write(ipHeader, buffer, 0, LENGTH);
        ipHeader.identification = 0;
    }

    private boolean passes() {
        return icrc.verifyFromVerbena(ipHeader, buffer, 0, LENGTH);
    }

    private boolean passesIfComputedFor(int identification) {
        ipHeader.identification = identification;
        icrc.write(ipHeader, buffer, 0, LENGTH);
        return passes();
    }

    @Test
    void onlyTheEmbeddedIdentificationPassesOrWithoutOneTheFirst64() {
        write(37, true);
        assertThat(IntStream.range(0, 1 << 16).filter(this::passesIfComputedFor))
                .containsExactly(37);

        write(37, false);
        assertThat(IntStream.range(0, 1 << 16).filter(this::passesIfComputedFor).toArray())
                .isEqualTo(IntStream.range(0, 64).toArray());
    }

    private void flip(int bit) {
        // Routers may change byte 4, so the ICRC omits it.
        int at = bit / 8 < 4 ? bit / 8 : bit / 8 + 1;
        buffer.bytes().put(at, (byte) (buffer.bytes().get(at) ^ (1 << (bit % 8))));
    }

    @Test
    void everyErrorOfOneOrTwoBitsIsCaught() {
        write(21, true);
        int missed = 0;
        for (int first = 0; first < 8 * (LENGTH - 1); first++) {
            flip(first);
            if (passes()) missed++;
            for (int second = 0; second < first; second++) {
                flip(second);
                if (passes()) missed++;
                flip(second);
            }
            flip(first);
        }

        assertThat(missed).isZero();
        assertThat(passes()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void seededNoiseThatSixteenBitsMissIsCaught(boolean isEmbedded) {
        var random = new Random(1);
        write(5, isEmbedded);
        int missedBySixteenBits = 0;
        for (int i = 0; i < 300_000; i++) {
            buffer.bytes().putLong(PacketHeaders.BASE_HEADER_BYTES + 8 * (i % 8), random.nextLong());
            if (!icrc.verify(ipHeader, buffer, 0, LENGTH)) continue;
            missedBySixteenBits++;
            assertThat(passes()).isFalse();
        }

        assertThat(missedBySixteenBits).isPositive();
    }

    @Nested
    class OnADevice {
        private static final int FOREIGN_IDENTIFICATION = 0x1234;

        @AutoClose
        private final Device device = Device.open("udp:" + privateLoopbackAddress(12));

        @AutoClose
        private final ScriptedPeer peer = new ScriptedPeer(privateLoopbackAddress(13), device);

        private final Host host = Host.on(device);
        private final RcQueuePair pair = host.rc(QueuePairOptions.defaults());

        OnADevice() throws IOException {
            pair.connect(peer.address(QueuePairType.RC));
        }

        private void sendAs(int identification, int flags, long psn) throws IOException {
            PacketHeaders packet = send(BthOpcodes.RC, pair.number(), psn);
            packet.flags = flags;
            peer.send(peer.encode(packet, identification));
        }

        /** Returns the reserved bits of the acknowledgement. */
        private int deliver(int identification, int flags, long psn) throws IOException {
            pair.tryReceive(psn, host.memory, 0, LENGTH);
            sendAs(identification, flags, psn);
            host.expect(psn, Opcode.RECEIVE);
            return peer.receiveBytes()[8] & 0x7F;
        }

        @Test
        void noPacketWeakensTheCheckOfAConnectionToVerbena() throws IOException {
            sendAs(64, 0, 0);
            assertThat(deliver(63, 0, 0)).as("the stated identification").isEqualTo(0x40);
            for (int i = 0; i < 10; i++) sendAs(FOREIGN_IDENTIFICATION + i, PacketHeaders.MIGRATION_REQUEST, 1);
            sendAs(64, 0, 1);
            deliver(0, 0, 1);

            assertThat(device.counters().get("dropped.bad_icrc")).isEqualTo(12);
        }

        @Test
        void aNicMayUseAnyIdentificationAndGetsReservedBitsOfZero() throws IOException {
            assertThat(deliver(0, PacketHeaders.MIGRATION_REQUEST, 0)).isZero();
            assertThat(deliver(FOREIGN_IDENTIFICATION, PacketHeaders.MIGRATION_REQUEST, 1))
                    .isZero();
        }

        @Test
        void aDatagramOfVerbenasIsCheckedAsStrictly() throws IOException {
            UdQueuePair datagrams = host.activeUd(QueuePairOptions.defaults());
            datagrams.tryReceive(1, host.memory, 0, 4096);
            PacketHeaders packet = send(BthOpcodes.UD, datagrams.number(), 0);
            packet.queueKey = QueuePairOptions.defaults().queueKey();

            peer.send(peer.encode(packet, 64));
            peer.send(peer.encode(packet, 63));

            host.expect(1, Opcode.RECEIVE);
            assertThat(device.counters().get("dropped.bad_icrc")).isOne();
        }
    }
}
