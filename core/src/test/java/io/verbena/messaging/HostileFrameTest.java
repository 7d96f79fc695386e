package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.pool.Block;
import io.verbena.sim.PacketDump;
import io.verbena.sim.Simulation;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.random.RandomGenerator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** A peer that has connected properly, and then sends frames that break the protocol. */
class HostileFrameTest {
    private static final Pattern CHUNK = Pattern.compile("0300100000000000(\\p{XDigit}{24})");

    private static void inject(Peer from, int tag, long... words) {
        FrameChannel channel = from.session.channel();
        int offset = channel.claimSmall(words.length * Long.BYTES);
        for (int i = 0; i < words.length; i++)
            channel.buffer().set(RecordFormat.WORD, offset + (long) i * Long.BYTES, words[i]);
        channel.append(words.length * Long.BYTES);
        channel.commit(tag, FrameWriter.NO_TOKEN, 0);
    }

    static Stream<long[]> violations() {
        long announcement = RecordFormat.header(RecordFormat.ANNOUNCEMENT, 0, 8, 0);
        long chunk = RecordFormat.header(RecordFormat.CHUNK, 0, 16, 0);
        return Stream.of(
                new long[] {RecordFormat.header(99, 0, 0, 0)},
                new long[] {RecordFormat.header(RecordFormat.EAGER, 0, 9, 0), 0},
                new long[] {announcement, -1},
                new long[] {announcement, (256L << 20) + 1},
                new long[] {chunk, 0, 1L << 32},
                new long[] {announcement, 10_000, chunk, 0, 10_001L << 32},
                new long[] {announcement, 10_000, chunk, 0, -1L << 32},
                new long[] {announcement, 10_000, RecordFormat.header(RecordFormat.EAGER, 0, 0, 0)},
                new long[] {RecordFormat.header(RecordFormat.DATA, 0, 8, 0), 0},
                new long[] {announcement, 4, RecordFormat.header(RecordFormat.DATA, 0, 8, 0), 0},
                new long[] {announcement, 10_000, RecordFormat.header(RecordFormat.END, 0, 0, 0)});
    }

    @ParameterizedTest
    @MethodSource("violations")
    void aRecordThatBreaksTheProtocolEndsThatConnectionAndAllocatesNothing(long[] words) {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node victim = new Node(bed);
            inject(new Node(bed).connect(victim), 0, words);
            bed.until(() -> !victim.disconnected.isEmpty());

            assertThat(victim.disconnected.getFirst().failure().orElseThrow())
                    .hasMessageContaining("broke the protocol");
            assertThat(victim.context.counters().get("pool.mapped_bytes")).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource({"0, 1", "1, 0"})
    void dataWithAWrongChecksumRefusesItsMessage(int error, int deliveries) {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node victim = new Node(bed);
            Node hostile = new Node(bed);
            Peer peer = hostile.connect(victim);
            hostile.stopPolling();
            int checksum = hostile.endpoint.shared.checksum(MemorySegment.ofArray(new byte[8]), 0, 8) + error;
            long data = RecordFormat.header(RecordFormat.DATA, RecordFormat.HAS_CHECKSUM, 8, checksum);
            long marker = RecordFormat.header(RecordFormat.EAGER, 0, 0, 0);

            inject(
                    peer,
                    0,
                    RecordFormat.header(RecordFormat.ANNOUNCEMENT, 0, 8, 0),
                    8,
                    data,
                    0,
                    RecordFormat.header(RecordFormat.END, 0, 0, 0),
                    marker);

            bed.until(() -> victim.received.stream().anyMatch(message -> message.bytes().length == 0));
            assertThat(victim.received).hasSize(deliveries + 1);
            peer.abort();
        }
    }

    @Test
    void aPeerThatExceedsItsWindowIsDropped() {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node victim = new Node(bed);
            Node hostile = new Node(bed);
            Peer peer = hostile.connect(victim);
            victim.peerFor(hostile).pause();
            hostile.stopPolling();
            FrameChannel channel = peer.session.channel();
            for (int frame = 0; frame < 3; frame++) {
                int offset = channel.claim(8008);
                channel.buffer().set(RecordFormat.WORD, offset, RecordFormat.header(RecordFormat.EAGER, 0, 8000, 0));
                channel.append(8008);
                channel.commit(0, FrameWriter.NO_TOKEN, 0);
            }

            bed.until(() -> !victim.disconnected.isEmpty());
            assertThat(victim.disconnected.getFirst().failure().orElseThrow())
                    .hasMessageContaining("broke the protocol");
        }
    }

    @ParameterizedTest
    @CsvSource({"0, false, true", "99999, false, true", "-1, false, false", "100000, false, false", "0, true, false"})
    void theKeyOfAChunkReadsOnlyThatChunkAndOnlyUntilItsResult(int offset, boolean isLate, boolean isAllowed) {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node sender = new Node(bed);
            Node receiver = new Node(bed);
            Peer peer = sender.connect(receiver);
            FrameChannel back = receiver.peerFor(sender).session.channel();
            Block copy = InternalAccess.contextState(receiver.context).leases.tryLease(1);
            List<ByteBuffer> chunks = new ArrayList<>();
            bed.simulation.observe(packet -> CHUNK.matcher(PacketDump.describe(packet))
                    .results()
                    .forEach(chunk -> chunks.add(ByteBuffer.wrap(HexFormat.of().parseHex(chunk.group(1)))
                            .order(LITTLE_ENDIAN))));
            if (!isLate) receiver.peerFor(sender).pause();
            try (Lease lease = sender.context.lease(200_000)) {
                lease.segment().fill((byte) 7);
                peer.trySend(lease, 50_000, 100_000);
            }
            bed.until(() -> isLate ? !sender.results.isEmpty() : !chunks.isEmpty());
            copy.segment().set(JAVA_BYTE, 0, (byte) 0);

            back.read(
                    FrameWriter.NO_TOKEN,
                    copy,
                    0,
                    1,
                    chunks.getFirst().getLong(0) + offset,
                    chunks.getFirst().getInt(8));

            bed.until(() -> !receiver.disconnected.isEmpty() || copy.segment().get(JAVA_BYTE, 0) == 7);
            assertThat(receiver.disconnected.isEmpty()).isEqualTo(isAllowed);
            copy.release();
            peer.abort();
        }
    }

    @Test
    void randomFramesHarmNoOtherPeerAndLeakNothing() {
        Simulation.check(200, simulation -> {
            RandomGenerator random = simulation.random();
            try (var bed = new Testbed(simulation)) {
                Node victim = new Node(bed, Node.options().receiveDepth(8));
                Node hostile = new Node(bed, Node.options().receiveDepth(8));
                Peer peer = hostile.connect(victim);
                hostile.stopPolling();
                for (int i = 0; i < 3; i++) victim.peerFor(hostile).trySend(new byte[i * 10_000]);
                for (int frame = 0; frame < 8; frame++) {
                    int tag = random.nextInt(4) > 0
                            ? 0
                            : FrameTag.of(random.nextInt(12), random.nextInt(4) == 0, random.nextInt(8), 0);
                    inject(
                            peer,
                            tag,
                            Stream.generate(() -> record(random))
                                    .limit(random.nextInt(4))
                                    .flatMapToLong(Arrays::stream)
                                    .toArray());
                }
                Node friend = new Node(bed, Node.options().receiveDepth(8));
                friend.connect(victim).trySend(new byte[10_000]);
                friend.awaitSuccesses(1);
                for (Node node : List.of(victim, hostile, friend))
                    node.endpoint.peers().forEach(Peer::abort);
                victim.endpoint.close();

                assertThat(victim.results).hasSize(3);
                assertThat(victim.leasedBytes()).isZero();
            }
        });
    }

    private static long[] record(RandomGenerator random) {
        long header =
                RecordFormat.header(1 + random.nextInt(7), random.nextInt(4) > 0 ? 0 : random.nextInt(256), 16, 0);
        return new long[] {header, random.nextInt(4), (long) random.nextInt(4) << 32};
    }
}
