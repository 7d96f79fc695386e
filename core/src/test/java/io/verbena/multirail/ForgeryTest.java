package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Named.named;

import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Fragments and datagrams that are valid but for one field, sent through a simulated peer's real queue pairs. */
class ForgeryTest {
    private static final int BUFFER_BYTES = 10_000;
    private static final byte FORGED = 0x55;

    private final TwoHosts hosts =
            TwoHosts.of(2, 2, RecordingEndpoint.options()).connect();
    private final Rail rail = hosts.there.rails().getFirst();

    private final Lease buffer = hosts.far.post(hosts.back, 0, BUFFER_BYTES);

    /** Unless changed, it fills the first eight bytes of the posted buffer. */
    static final class Fragment {
        long channel;
        long offset;
        int message;
        int ahead;
        int chunkBytes = 8;
        int index;
        int count = 1;
        int tooLarge;
        int length = MultirailProtocol.FRAGMENT_HEADER_BYTES + 8;
    }

    /** Unless changed, it ends the channel. */
    static final class Datagram {
        int version = MultirailProtocol.VERSION;
        int kind = MultirailProtocol.END;
        int rail;
        int flags = MultirailProtocol.WANTS_ANSWER | MultirailProtocol.FAILED;
        int word;
        long channel;
        int length = MultirailProtocol.HEADER_BYTES;
        byte filling;
    }

    @BeforeEach
    void exposeTheBuffer() {
        buffer.segment().fill((byte) 0);
        settle();
    }

    @AfterEach
    void close() {
        hosts.close();
    }

    private void settle() {
        hosts.bed.pass(Duration.ofMillis(1));
    }

    private void sendFragment(Consumer<Fragment> change) {
        var fragment = new Fragment();
        fragment.channel = hosts.there.peerId();
        change.accept(fragment);
        Region region = rail.device.adapter.domain.allocate(1024);
        MemorySegment memory = region.segment().fill(FORGED);
        memory.set(MultirailProtocol.LONG, 0, fragment.channel);
        memory.set(MultirailProtocol.LONG, MultirailProtocol.FRAGMENT_OFFSET, fragment.offset);
        memory.set(MultirailProtocol.INT, MultirailProtocol.FRAGMENT_MESSAGE, fragment.message);
        memory.set(MultirailProtocol.INT, MultirailProtocol.FRAGMENT_CHUNK_BYTES, fragment.chunkBytes);
        memory.set(
                MultirailProtocol.INT,
                MultirailProtocol.FRAGMENT_POSITION,
                fragment.index | fragment.count << 8 | fragment.tooLarge << 16);
        int immediate = MultirailProtocol.immediate(hosts.there.sender.base + fragment.ahead, false);
        assertThat(rail.handshake.dataPairs[0].pair.trySendWithImmediate(
                        0, region, 0, fragment.length, immediate, SendFlags.SIGNALED))
                .isTrue();
        settle();
    }

    private void sendDatagram(Consumer<Datagram> change) {
        var datagram = new Datagram();
        datagram.rail = rail.id;
        datagram.word = MultirailProtocol.immediate(hosts.back.sender.base, false);
        datagram.channel = hosts.there.peerId();
        change.accept(datagram);
        var control = (DatagramRailControl) rail.handshake.control();
        long at = control.claim();
        MultirailProtocol.writeHeader(
                control.memory(), at, datagram.kind, datagram.rail, datagram.flags, datagram.word, datagram.channel);
        control.memory().set(JAVA_BYTE, at, (byte) datagram.version);
        control.memory()
                .asSlice(at + MultirailProtocol.HEADER_BYTES, control.pair().mtu - MultirailProtocol.HEADER_BYTES)
                .fill(datagram.filling);
        control.send(at, datagram.length);
        settle();
    }

    private void assertChannelUnaffected() {
        assertThat(buffer.segment().toArray(JAVA_BYTE)).containsOnly(0);
        assertThat(hosts.back.rails())
                .flatMap(each -> List.of(each.handshake.dataPairs))
                .allMatch(dataPair -> dataPair.echoSerial == 0);
        hosts.near.send(hosts.there, 0, BUFFER_BYTES);
        hosts.bed.until(() -> !hosts.near.sent.isEmpty() && !hosts.far.received.isEmpty());
        assertThat(hosts.far.received).containsExactly(new RecordingEndpoint.Result(hosts.back, 0, BUFFER_BYTES, null));
        hosts.transfer(2, 1 << 20);
        hosts.far.transfer(hosts.back, hosts.near, hosts.there, 2, 1 << 20);
        for (Channel channel : List.of(hosts.there, hosts.back)) {
            assertThat(channel.counters().get("chunks.resent")).isZero();
            assertThat(channel.rails()).allMatch(each -> each.counters().get("drops") == 0);
        }
    }

    @Test
    void aValidFragmentAndAValidDatagramDoArrive() {
        sendFragment(_ -> {});
        assertThat(buffer.segment().asSlice(0, 8).toArray(JAVA_BYTE)).containsOnly(FORGED);
        sendDatagram(_ -> {});
        assertThat(hosts.back.state()).isEqualTo(ConnectionState.FAILED);
    }

    static Stream<Named<Consumer<Fragment>>> wrongFragments() {
        return Stream.of(
                named("of another channel", fragment -> fragment.channel += 2),
                named("empty", fragment -> fragment.length = 0),
                named("cut short", fragment -> fragment.length = MultirailProtocol.FRAGMENT_HEADER_BYTES - 1),
                named("before its buffer", fragment -> fragment.offset = -1),
                named("across its buffer's end", fragment -> fragment.offset = BUFFER_BYTES - 7),
                named("at an offset that overflows", fragment -> fragment.offset = Long.MAX_VALUE),
                named("for a buffer that is not posted", fragment -> fragment.message = 1),
                named("for a buffer of the past", fragment -> fragment.message = -1),
                named("beyond the window", fragment -> fragment.ahead = MultirailProtocol.MAX_WINDOW),
                named("beyond its count", fragment -> fragment.index = 1),
                named("one of none", fragment -> fragment.count = 0),
                named("one of too many", fragment -> {
                    fragment.count = 200;
                    fragment.chunkBytes = 1600;
                }),
                named("longer than its chunk", fragment -> fragment.chunkBytes = 7),
                named("shorter than the chunk that it is all of", fragment -> fragment.chunkBytes = 9),
                named("too large, with a size that fits", fragment -> fragment.tooLarge = 1));
    }

    @ParameterizedTest
    @MethodSource("wrongFragments")
    void aWrongFragmentIsDropped(Consumer<Fragment> change) {
        sendFragment(change);
        assertChannelUnaffected();
    }

    private static Consumer<Datagram> of(int kind, int length, int filling, int wordAhead) {
        return datagram -> {
            datagram.kind = kind;
            datagram.flags = 0;
            datagram.length = length;
            datagram.filling = (byte) filling;
            datagram.word += wordAhead;
        };
    }

    static Stream<Named<Consumer<Datagram>>> wrongDatagrams() {
        return Stream.of(
                named("of another channel", datagram -> datagram.channel += 2),
                named("of another version", datagram -> datagram.version++),
                named("of an unknown kind", datagram -> datagram.kind = 99),
                named("of a rail that there is not", datagram -> datagram.rail = 63),
                named("of a rail that there cannot be", datagram -> datagram.rail = 255),
                named("of the other rail", datagram -> datagram.rail ^= MultirailProtocol.MAX_DEVICES + 1),
                named("empty", datagram -> datagram.length = 0),
                named("cut short", datagram -> datagram.length--),
                named("a report cut short", of(MultirailProtocol.REPORT, 30, 0, 0)),
                named("a report whose bitmap is longer than it", of(MultirailProtocol.REPORT, 100, 0xFF, 0)),
                named("a report of what was never sent", of(MultirailProtocol.REPORT, 100, 0, 5)),
                named(
                        "a probe cut short",
                        of(MultirailProtocol.PROBE, 30, 0, 0).andThen(datagram -> datagram.word = 1)),
                named(
                        "a probe with unreadable addresses",
                        of(MultirailProtocol.PROBE, 1024, 0xFF, 0).andThen(datagram -> datagram.word = 2)));
    }

    @ParameterizedTest
    @MethodSource("wrongDatagrams")
    void aWrongDatagramIsDropped(Consumer<Datagram> change) {
        sendDatagram(change);
        assertChannelUnaffected();
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4, 5, 6, 7, 8})
    void randomFragmentsAndDatagramsReachNothingButThePostedBuffer(long seed) {
        var random = new SplittableRandom(seed);
        try (Lease neighbour = hosts.far.context.lease(BUFFER_BYTES)) {
            neighbour.segment().fill((byte) 0);
            for (int i = 0;
                    i < 200 && hosts.back.state() == ConnectionState.CONNECTED && rail.handshake.dataPairs.length > 0;
                    i++) {
                if (random.nextBoolean()) sendFragment(fragment -> randomize(fragment, random));
                else
                    sendDatagram(of(
                            random.nextInt(1, 3),
                            random.nextInt(200),
                            random.nextInt(256) >> random.nextInt(9),
                            random.nextInt(-2, 3)));
            }

            assertThat(neighbour.segment().toArray(JAVA_BYTE)).containsOnly(0);
        }
        hosts.there.abort();
        hosts.connect().transfer(1, 1 << 20);
    }

    private static void randomize(Fragment fragment, SplittableRandom random) {
        fragment.offset = random.nextLong() >> random.nextInt(40, 64);
        fragment.message = random.nextInt(-1, 2);
        fragment.ahead = random.nextInt() >> random.nextInt(20, 32);
        fragment.length = random.nextInt(1024);
        fragment.chunkBytes = random.nextBoolean()
                ? fragment.length - MultirailProtocol.FRAGMENT_HEADER_BYTES
                : random.nextInt() >> random.nextInt(32);
        fragment.count = random.nextInt(256) >> random.nextInt(9);
        fragment.index = random.nextInt(256) >> random.nextInt(9);
    }
}
