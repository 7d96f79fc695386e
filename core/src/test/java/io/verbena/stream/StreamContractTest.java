package io.verbena.stream;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * What a stream means, on every path. Queue pairs never retry for want of a receive, so a wrong credit breaks the
 * stream.
 */
class StreamContractTest extends StreamContract {
    StreamContractTest(String path) {
        super(path);
    }

    /** Writes until the stream has taken nothing for a while, and returns what it has taken. */
    private byte[] fill(RecordingSocket writer) throws IOException {
        ByteBuffer source = ByteBuffer.wrap(RecordingSocket.bytes(3, 24 << 20));
        while (writer.socket.write(source) > 0) bed.pass(Duration.ofMillis(30));
        assertThat(source.hasRemaining()).as("the writer was held back").isTrue();
        return Arrays.copyOf(source.array(), source.position());
    }

    @ParameterizedTest
    @CsvSource({
        "8192, 128, 8192, 128, 0",
        "8192, 16, 8192, 16, 400000",
        "65536, 17, 8192, 4096, 1200000",
        "2097152, 16, 2097152, 16, 2500000"
    })
    void bytesCrossBothWaysWhateverTheSizesOfTheTwoEnds(int block, int depth, int otherBlock, int otherDepth, int size)
            throws IOException {
        PolledHost client = hosts.add(PolledHost.options()
                .blockBytes(block)
                .sendDepth(depth)
                .receiveDepth(depth)
                .pollBatch(1));
        PolledHost server =
                hosts.add(PolledHost.options().blockBytes(otherBlock).receiveDepth(otherDepth));
        PolledHost.Pair pair = client.connect(server);

        assertThat(pair.near().device().equals("tcp")).isEqualTo(hosts.isOnTcp);
        assertThat(pair.near().socket.localAddress())
                .isEqualTo(pair.far().socket.remoteAddress());
        assertThat(pair.near().socket.remoteAddress()).contains(server.address);
        hosts.exchange(pair, size);
        assertThat(List.of(pair.near(), pair.far())).allMatch(end -> end.socket.state() == ConnectionState.CLOSED);
        // A NIC's queue pair closes in a later poll, and its blocks come back with that.
        if (hosts.isOnNic) bed.until(() -> client.leasedBytes() + server.leasedBytes() == 0);
        assertThat(client.leasedBytes() + server.leasedBytes()).isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"BRPC", "BRPC_V1"})
    void brpcModeCarriesBytesToo(Hello hello) throws IOException {
        PolledHost client = hosts.add();
        assumeFalse(hosts.isOnIwarp(), "brpc needs immediates.");
        PolledHost.Pair pair = client.connect(
                hosts.add(
                        hosts.isOnTcp
                                ? PolledHost.options().plainTcpDelay(Duration.ofMillis(10))
                                : PolledHost.options()),
                hello);

        assertThat(pair.far().device().equals("tcp")).isEqualTo(hosts.isOnTcp);
        hosts.exchange(pair, 1_200_000);
    }

    @Test
    void twoFullDirectionsHoldTheirWritersBackAndThenLoseNothing() throws IOException {
        PolledHost client = hosts.add(PolledHost.options().sendDepth(16).receiveDepth(16));
        PolledHost server = hosts.add(PolledHost.options().sendDepth(16).receiveDepth(16));
        client.readsAtOnce = false;
        server.readsAtOnce = false;
        PolledHost.Pair pair = client.connect(server);
        byte[] there = fill(pair.near());
        byte[] back = fill(pair.far());
        if (!hosts.isOnTcp) assertThat(there).hasSize(13 * 8192);

        hosts.exchange(client.connect(server), 1000);
        pair.near().send(there).setReading(true);
        pair.far().send(back).setReading(true);
        bed.until(() -> pair.far().received.size() == 2 * there.length
                && pair.near().received.size() == 2 * back.length);
        assertThat(pair.far().received.toByteArray())
                .isEqualTo(ByteBuffer.allocate(2 * there.length)
                        .put(there)
                        .put(there)
                        .array());
        assertThat(pair.near().received.toByteArray())
                .isEqualTo(
                        ByteBuffer.allocate(2 * back.length).put(back).put(back).array());
    }

    @Test
    void twoEndsThatCloseWithFullDirectionsDoNotWaitForEachOther() throws IOException {
        PolledHost client = hosts.add(PolledHost.options().closeTimeout(Duration.ofSeconds(20)));
        PolledHost server = hosts.add(PolledHost.options().closeTimeout(Duration.ofSeconds(20)));
        client.readsAtOnce = false;
        server.readsAtOnce = false;
        PolledHost.Pair pair = client.connect(server);
        var _ = fill(pair.near());
        var _ = fill(pair.far());

        pair.near().socket.close();
        pair.far().socket.close();

        bed.until(() -> pair.near().disconnects == 1 && pair.far().disconnects == 1);
        assertThat(List.of(pair.near(), pair.far()))
                .noneMatch(end -> end.socket.failure().orElse(null) instanceof SocketTimeoutException);
    }

    @Test
    void manyMoreSmallWritesThanCreditsAreTakenBeforeAnyIsRead() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        byte[] all = RecordingSocket.bytes(4, 3000);
        for (int i = 0; i < all.length; i += 3) pair.near().send(Arrays.copyOfRange(all, i, i + 3));
        bed.until(() -> pair.near().socket.bytesWritten() == all.length);

        pair.far().setReading(true);
        bed.until(() -> pair.far().received.size() == all.length);
        assertThat(pair.far().received.toByteArray()).isEqualTo(all);
    }

    @Test
    void aCloseDeliversToAPeerThatReadsOnlyLaterAndThenItsWritesFail() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        byte[] sent = fill(pair.near());
        pair.near().socket.close();
        bed.pass(Duration.ofMillis(400));

        pair.far().setReading(true);
        bed.until(() -> pair.far().disconnects == 1 && pair.near().disconnects == 1);
        assertThat(pair.far().received.toByteArray()).isEqualTo(sent);
        assertThat(pair.far().hasSeenEnd).isTrue();
        assertThat(pair.far().send(new byte[1]).writeFailure).hasMessageContaining("Broken pipe");
        assertThatThrownBy(() -> pair.near().socket.read(ByteBuffer.allocate(1)))
                .isInstanceOf(ClosedChannelException.class);
    }

    @ParameterizedTest
    @EnumSource(names = {"VERBENA", "BRPC"})
    void theLastBytesCountAlthoughTheyWaitBehindThoseOfAnotherStream(Hello hello) throws IOException {
        assumeFalse(hosts.isOnTcp, "Only queue pairs share a completion queue.");
        PolledHost client = hosts.add();
        assumeFalse(hello == Hello.BRPC && hosts.isOnIwarp(), "brpc needs immediates.");
        PolledHost server = hosts.add(PolledHost.options().pollBatch(1));
        PolledHost.Pair busy = client.connect(server);
        PolledHost.Pair shortStream = client.connect(server, hello);
        server.stopPolling.run();
        busy.near().send(new byte[30 * 8192]).then(StreamSocket::close);
        bed.until(() -> busy.near().disconnects == 1);
        shortStream.near().send(RecordingSocket.bytes(10, 100)).then(StreamSocket::close);
        bed.until(() -> shortStream.near().disconnects == 1);

        for (int polls = 0; polls < 200 && !shortStream.far().isOver(); polls++) {
            server.endpoint.poll();
            bed.pass(Duration.ofMillis(50));
        }

        assertThat(shortStream.far().received.toByteArray()).isEqualTo(RecordingSocket.bytes(10, 100));
        assertThat(shortStream.far().hasSeenEnd).isTrue();
    }

    @Test
    void anAbortIsAnErrorAfterTheBytesBeforeIt() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        pair.near().send(RecordingSocket.bytes(5, 9000)).then(StreamSocket::abort);
        bed.until(() -> pair.near().disconnects == 1);

        pair.far().setReading(true);
        bed.until(pair.far()::isOver);
        assertThat(pair.far().received.toByteArray()).isEqualTo(RecordingSocket.bytes(5, 9000));
        assertThat(pair.far().readFailure).isInstanceOf(SocketException.class).hasMessageContaining("lost the stream");
        assertThat(pair.far().hasSeenEnd).isFalse();
    }

    @Test
    void anEndThatHasShutItsOutputStillReads() throws IOException {
        PolledHost.Pair pair = hosts.add().connect(hosts.add());
        pair.near().send(RecordingSocket.bytes(6, 10)).then(StreamSocket::shutdownOutput);
        bed.until(pair.far()::isOver);
        assertThatThrownBy(() -> pair.near().socket.write(ByteBuffer.allocate(1)))
                .isInstanceOf(ClosedChannelException.class);

        pair.far().send(RecordingSocket.bytes(7, 1_500_000)).then(StreamSocket::close);
        bed.until(pair.near()::isOver);
        assertThat(pair.near().received.toByteArray()).isEqualTo(RecordingSocket.bytes(7, 1_500_000));
        assertThat(pair.near().hasSeenEnd).isTrue();
    }

    @Test
    void aShutInputEndsAtOnceAndTheOutputGoesOn() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        pair.near().send(new byte[10]);
        bed.until(pair.far().socket::isReadable);
        pair.far().socket.shutdownInput();

        assertThat(pair.far().socket.read(ByteBuffer.allocate(1))).isEqualTo(-1);
        pair.far().send(new byte[7]);
        bed.until(() -> pair.near().received.size() == 7);
    }

    @Test
    void buffersAndLeasesAreGatheredIntoOneMessageAndScatteredAgain() throws IOException {
        PolledHost client = hosts.add();
        PolledHost server = hosts.add();
        server.readsAtOnce = false;
        PolledHost.Pair pair = client.connect(server);
        StreamSocket socket = pair.near().socket;
        byte[] all = RecordingSocket.bytes(8, 1800);
        try (Lease lease = client.context.lease(all.length)) {
            lease.segment().copyFrom(MemorySegment.ofArray(all));
            socket.cork();
            socket.write(new ByteBuffer[] {
                ByteBuffer.wrap(all, 0, 9),
                ByteBuffer.allocate(0),
                ByteBuffer.wrap(all, 9, 91).asReadOnlyBuffer()
            });
            socket.write(lease, 100, 1000);
            socket.write(lease, 1100, 100);
            socket.write(lease, 1200, 600);
            socket.uncork();
        }
        bed.until(
                () -> socket.bytesReleased() == all.length && pair.far().socket.isReadable());

        ByteBuffer[] targets = {ByteBuffer.allocate(1), ByteBuffer.allocateDirect(999), ByteBuffer.allocate(800)};
        for (long read = 0; read < all.length; bed.pass(Duration.ofMillis(1)))
            read += pair.far().socket.read(targets);
        assertThat(ByteBuffer.allocate(all.length)
                        .put(targets[0].flip())
                        .put(targets[1].flip())
                        .put(targets[2].flip())
                        .array())
                .isEqualTo(all);
        assertThat(pair.near().count("messages.sent")).isEqualTo(hosts.isOnTcp ? 0 : 1);
        assertThat(pair.near().count("bytes.written_without_copy")).isEqualTo(hosts.sendsLeasesInPlace ? 1600 : 0);
    }

    @Test
    void peekingAndSkippingSeeEveryByteOnceAndThenTheEnd() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        StreamSocket socket = pair.far().socket;
        assertThat(socket.peek().byteSize()).isZero();
        assertThat(socket.skip(1)).isZero();
        byte[] sent = RecordingSocket.bytes(3, 1_500_000);
        pair.near().send(sent).then(StreamSocket::shutdownOutput);

        var seen = new ByteArrayOutputStream();
        while (seen.size() < sent.length) {
            bed.until(socket::isReadable);
            MemorySegment next = socket.peek();
            assertThat(next.isReadOnly()).isTrue();
            long length = Math.min(next.byteSize(), 5000);
            seen.writeBytes(next.asSlice(0, length).toArray(JAVA_BYTE));
            assertThat(socket.skip(length)).isEqualTo(length).isPositive();
        }
        bed.until(socket::isReadable);

        assertThat(seen.toByteArray()).isEqualTo(sent);
        assertThat(socket.peek().byteSize()).isZero();
        assertThat(socket.read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }

    @Test
    void aLargeReadTakesItsBlockWhichOutlivesTheStreamAndASmallOneDoesNot() throws IOException {
        PolledHost.Pair pair = withIdleReader();
        StreamSocket socket = pair.far().socket;
        pair.near().send(RecordingSocket.bytes(9, 511));
        bed.until(() -> socket.available() == 511);
        assertThat(socket.tryTake()).isNull();
        assertThat(socket.read(ByteBuffer.allocate(511))).isEqualTo(511);

        pair.near().send(RecordingSocket.bytes(9, 512));
        bed.until(() -> socket.available() == 512);
        try (Lease block = socket.tryTake()) {
            assertThat(block == null).isEqualTo(hosts.isOnTcp);
            if (block == null) return;
            hosts.exchange(pair, 1_200_000);
            assertThat(block.segment().toArray(JAVA_BYTE)).isEqualTo(RecordingSocket.bytes(9, 512));
        }
    }

    @Test
    void anIdleStreamHoldsOnlyItsReceiveBlocks() throws IOException {
        PolledHost client = hosts.add();
        PolledHost.Pair pair = client.connect(hosts.add());
        long idle = hosts.isOnTcp ? 0 : 128 * 8192 + 512;
        bed.until(() -> client.leasedBytes() == idle);

        pair.near().send(new byte[30_000]);
        bed.until(() -> pair.far().received.size() == 30_000 && client.leasedBytes() == idle);
    }

    @Test
    void aWriteThatFailsInItsSourceBreaksTheStreamAtBothEnds() throws IOException {
        PolledHost.Pair pair = hosts.add().connect(hosts.add());
        ByteBuffer freed;
        try (Arena arena = Arena.ofConfined()) {
            freed = arena.allocate(100).asByteBuffer();
        }

        assertThatThrownBy(() -> pair.near().socket.write(freed)).hasCauseInstanceOf(IllegalStateException.class);
        bed.until(pair.far()::isOver);

        assertThat(pair.far().readFailure).isNotNull();
        assertThat(pair.far().received.size()).isZero();
    }

    @Test
    void anErrorInAPollBreaksTheEndpointAtBothEndsUnlessAHandlerThrewIt() throws IOException {
        PolledHost client = hosts.add();
        PolledHost server = hosts.add();
        var error = new OutOfMemoryError("for a moment");
        server.onAccepted = _ -> {
            throw error;
        };
        RecordingSocket near = client.dial(server, Hello.VERBENA);
        assertThatThrownBy(() -> bed.until(() -> false)).isSameAs(error);
        near.send(new byte[3]);
        bed.until(() -> server.accepted.getFirst().received.size() == 3);

        server.endpoint
                .shared
                .loop
                .newSignal(() -> {
                    throw error;
                })
                .run();
        assertThatThrownBy(() -> bed.until(() -> false)).isSameAs(error);
        server.stopPolling.run();
        bed.until(near::isOver);

        assertThat(near.readFailure).isNotNull();
        assertThat(server.endpoint.isOpen()).isFalse();
        assertThatThrownBy(server.endpoint::poll).hasMessageContaining("for a moment");
        assertThat(server.accepted.getFirst().send(new byte[1]).writeFailure).hasMessageContaining("for a moment");
    }
}
