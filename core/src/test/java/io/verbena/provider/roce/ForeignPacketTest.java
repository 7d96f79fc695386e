package io.verbena.provider.roce;

import static io.verbena.transport.Testbed.privateLoopbackAddress;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.conformance.Host;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests the {@code udp} device against packets that Verbena itself would never send. */
class ForeignPacketTest {
    private final Device device = Device.open("udp:" + privateLoopbackAddress(2));
    private final Host host = Host.on(device);
    private ScriptedPeer peer;
    private RcQueuePair pair;

    @BeforeEach
    void connect() throws IOException {
        peer = new ScriptedPeer(privateLoopbackAddress(3), device);
        pair = host.rc(QueuePairOptions.defaults());
        pair.connect(peer.address(QueuePairType.RC));
    }

    @AfterEach
    void close() {
        peer.close();
        device.close();
    }

    private PacketHeaders send(long psn) {
        PacketHeaders packet = new PacketHeaders()
                .begin(BthOpcodes.ofData(BthOpcodes.RC, WorkOpcodes.SEND, true, true), pair.number(), psn);
        packet.payloadLength = 8;
        packet.ackRequested = true;
        return packet;
    }

    @Test
    void eachKindOfBadPacketIsCountedAndHarmsNothing() throws IOException {
        pair.tryReceive(1, host.memory, 0, 8);
        byte[] corrupt = peer.encode(send(0));
        corrupt[13] ^= 1;
        PacketHeaders otherPartition = send(0);
        otherPartition.partition = 0x8001;
        PacketHeaders unsentAck = new PacketHeaders()
                .begin(BthOpcodes.ACKNOWLEDGE, pair.number(), pair.address().psn() + 5L);

        peer.send(new byte[0]);
        peer.send(Arrays.copyOf(corrupt, 14));
        peer.send(new byte[30_000]);
        peer.send(corrupt);
        peer.send(otherPartition);
        peer.send(new PacketHeaders().begin(0x1F, pair.number(), 0));
        peer.send(new PacketHeaders().begin(BthOpcodes.ACKNOWLEDGE, pair.number() ^ 1, 0));
        peer.send(unsentAck);
        try (var otherHost = new ScriptedPeer(privateLoopbackAddress(4), device)) {
            otherHost.send(send(0));
        }
        peer.send(send(0));

        host.expect(1, Opcode.RECEIVE);
        assertThat(peer.receive().syndrome).isEqualTo(PacketHeaders.ACK);
        assertThat(device.counters().snapshot())
                .containsAllEntriesOf(Map.of(
                        "dropped.bad_length",
                        3L,
                        "dropped.bad_icrc",
                        1L,
                        "dropped.bad_header",
                        2L,
                        "dropped.no_queue_pair",
                        1L,
                        "dropped.stale",
                        1L,
                        "dropped.wrong_source",
                        1L));
        assertThat(pair.state()).isEqualTo(QueuePairState.RTS);
    }

    @Test
    void aGapGetsOneNakWithTheExpectedPsn() throws IOException {
        pair.tryReceive(1, host.memory, 0, 8);
        for (int psn = 1; psn <= 20; psn++) peer.send(send(psn));
        PacketHeaders nak = peer.receive();

        peer.send(send(0));

        assertThat(List.of(nak.syndrome, nak.psn)).containsExactly(PacketHeaders.NAK_SEQUENCE, 0);
        assertThat(peer.receive().syndrome).isEqualTo(PacketHeaders.ACK);
    }

    @Test
    void aLongReadIsAnsweredInOrderInBurstsAndResumesWhereItIsAskedTo() throws IOException {
        RemoteRegion region = host.memory.remote();
        PacketHeaders read = new PacketHeaders().begin(BthOpcodes.READ_REQUEST, pair.number(), 0);
        read.address = region.address();
        read.key = region.key();
        read.totalLength = 150 * ScriptedPeer.MTU;
        peer.send(read);
        for (int psn = 0; psn < 150; psn++) {
            PacketHeaders response = peer.receive();
            assertThat(List.of(response.psn, response.opcode))
                    .containsExactly(psn, BthOpcodes.ofReadResponse(psn == 0, psn == 149));
        }

        read.psn = 148;
        read.totalLength = 2 * ScriptedPeer.MTU;
        peer.send(read);

        assertThat(List.of(peer.receive().psn, peer.receive().psn)).containsExactly(148, 149);
    }

    @Test
    void aResetWhileAReadOfClosedMemoryIsStillBeingAnsweredEndsInReset() throws IOException {
        Region large = host.domain.allocate(1 << 30, Access.REMOTE_READ);
        PacketHeaders read = new PacketHeaders().begin(BthOpcodes.READ_REQUEST, pair.number(), 0);
        read.address = large.remote().address();
        read.key = large.remote().key();
        read.totalLength = large.size();
        peer.send(read);
        peer.receive();

        large.close();
        pair.modify(QueuePairState.RESET);

        assertThat(pair.state()).isEqualTo(QueuePairState.RESET);
    }

    @ParameterizedTest
    @EnumSource
    void seededPacketsReachNothingOutsideTheMemoryThatWasOffered(QueuePairType type) throws IOException {
        Region window = host.domain.register(host.memory, 4096, 4096, Access.values());
        byte[] before = host.fill(0, 3 * 4096, 1);
        for (int seed = 0; seed < 400; seed++) {
            var random = new Random(seed);
            try (QueuePair target = newTarget(type)) {
                for (int id = 0; id < 4; id++) target.tryReceive(id, window, 0, random.nextInt(4097));
                if (target instanceof RcQueuePair requester) requester.tryRead(9, window, 0, 600, window.remote(), 0);
                long received = device.counters().get("packets.received");

                for (int i = 0; i < 12; i++) peer.send(forge(random, target, i, window.remote()));

                ProcessResources.await(() -> host.completions.poll(_ -> {}, 16) == 0
                        && device.counters().get("packets.received") == received + 12);
            }
        }
        assertThat(host.bytes(4096, 4096))
                .as("some packets got through")
                .isNotEqualTo(Arrays.copyOfRange(before, 4096, 8192));
        assertThat(host.bytes(0, 4096)).isEqualTo(Arrays.copyOf(before, 4096));
        assertThat(host.bytes(8192, 4096)).isEqualTo(Arrays.copyOfRange(before, 8192, 3 * 4096));
        assertThat(device.pollEvent()).as("no failure of the device").isEmpty();
    }

    private QueuePair newTarget(QueuePairType type) {
        if (type == QueuePairType.UD) return host.activeUd(QueuePairOptions.defaults());
        ConnectedQueuePair target = type == QueuePairType.RC
                ? host.rc(QueuePairOptions.defaults())
                : host.domain.newUcQueuePair(host.completions, QueuePairOptions.defaults());
        target.connect(peer.address(type));
        return target;
    }

    private static PacketHeaders forge(Random random, QueuePair target, int index, RemoteRegion region) {
        PacketHeaders packet = new PacketHeaders()
                .begin(
                        BthOpcodes.transportOf(target.type()) + random.nextInt(0x18),
                        target.number(),
                        random.nextInt(-1, index + 1));
        if (packet.has(BthOpcodes.IS_RESPONSE))
            packet.psn = (target.address().psn() + random.nextInt(4)) & PacketHeaders.PSN_MASK;
        if (packet.has(BthOpcodes.PAYLOAD))
            packet.payloadLength = random.nextBoolean() ? ScriptedPeer.MTU : random.nextInt(300);
        packet.ackRequested = random.nextBoolean();
        packet.address = region.address() + 8L * random.nextInt(-20, 520);
        packet.key = region.key();
        packet.totalLength = random.nextBoolean()
                ? packet.payloadLength
                : Integer.toUnsignedLong(random.nextInt() >> random.nextInt(32));
        packet.queueKey = QueuePairOptions.defaults().queueKey();
        packet.syndrome = random.nextInt(128);
        packet.operand = random.nextLong();
        return packet;
    }
}
