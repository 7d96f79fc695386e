package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.transport.Testbed;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.io.IOException;
import java.net.ConnectException;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** brpc mode, against fixed bytes and a scripted peer. */
class BrpcTest {
    private static final byte[] USE_RDMA = {0, 0, 0, 1};
    private static final byte[] USE_TCP = {0, 0, 0, 0};
    private static final String REFUSAL = "52444d410028" + "00".repeat(34);

    private final LoopbackServer loopback = new LoopbackServer(Testbed.options().device("udp,tcp"));
    private final BrpcPeer peer = new BrpcPeer();
    private Socket tcp;

    BrpcTest() throws IOException {}

    @AfterEach
    void everyBufferComesBack() throws IOException {
        try (peer) {
            loopback.close();
        }
    }

    private byte[] read(int bytes) throws IOException {
        return tcp.getInputStream().readNBytes(bytes);
    }

    private void write(byte[] bytes) throws IOException {
        tcp.getOutputStream().write(bytes);
    }

    /** Every field but the LID and the queue pair's number is fixed. */
    private static void assertHello(byte[] hello) {
        String start = hello.length == 38 ? "52444d41002600010001" + "1fe0" : "52444d41002800020001" + "00001fe0";
        assertThat(HexFormat.of().formatHex(hello))
                .matches(start + "00800080....00000000000000000000ffff7f00000100......");
    }

    private StreamChannel connect(boolean isClient, int length) throws Exception {
        Future<StreamChannel> channel = isClient
                ? loopback.dial(length == 38 ? Hello.BRPC_V1 : Hello.BRPC)
                : LoopbackServer.inBackground(loopback.listener::accept);
        tcp = isClient ? loopback.plainAccept() : loopback.plainClient();
        if (!isClient) writeSlowly(peer.hello(length));
        byte[] theirs = read(Math.min(length, 40));
        assertHello(theirs);
        peer.connect(theirs);
        writeSlowly(isClient ? peer.hello(length) : USE_RDMA);
        if (isClient) assertThat(read(4)).isEqualTo(USE_RDMA);
        assertThat(channel.get().path().device()).isEqualTo("udp");
        return channel.get();
    }

    private void writeSlowly(byte[] bytes) throws Exception {
        for (int start = 0; start < bytes.length; start += 3) {
            write(Arrays.copyOfRange(bytes, start, Math.min(bytes.length, start + 3)));
            if (start < 40) Thread.sleep(2);
        }
    }

    @ParameterizedTest
    @CsvSource({"true, 38", "true, 40", "true, 100", "false, 38", "false, 40", "false, 4096"})
    void bothRolesKeepBrpcsRulesWithEitherHelloAndSkipWhatALongerOneAdds(boolean isClient, int length)
            throws Exception {
        StreamChannel channel = connect(isClient, length);
        byte[] bytes = RecordingSocket.bytes(length, 300 * BrpcPeer.BLOCK + 17);

        Future<byte[]> inward =
                LoopbackServer.inBackground(() -> channel.inputStream().readNBytes(bytes.length));
        peer.send(bytes);
        assertThat(inward.get()).isEqualTo(bytes);
        Future<Integer> outward = LoopbackServer.inBackground(() -> channel.write(ByteBuffer.wrap(bytes)));
        peer.receive(bytes.length);
        assertThat(outward.get()).isEqualTo(bytes.length);
        assertThat(peer.received.toByteArray()).isEqualTo(bytes);
        assertThat(peer.pureAcknowledgements).isEqualTo(4);
        assertThat(peer.piggybackedCredits).isEqualTo(301 - 4 * 64);

        channel.outputStream().write(1);
        channel.close();
        peer.receive(bytes.length + 1);
        assertThat(tcp.getInputStream().readAllBytes()).isEmpty();
    }

    /**
     * The server is polled, and not while the peer sends, so its wait for late messages cannot run out on a slow
     * machine.
     */
    @Test
    void tcpsEndIsTheEndButNotBeforeWhatWasSentByRdma() throws Exception {
        try (var hosts = new PolledHosts("UDP")) {
            PolledHost server = hosts.add(
                    hosts.on("udp,tcp", Testbed.options()), PolledHost.options().preparedQueuePairs(0));
            try (var client = new Socket(server.address.getAddress(), server.address.getPort())) {
                client.getOutputStream().write(peer.hello(40));
                Future<byte[]> hello = LoopbackServer.inBackground(
                        () -> client.getInputStream().readNBytes(40));
                while (!hello.isDone()) hosts.bed.pass(Duration.ofMillis(1));
                peer.connect(hello.get());
                client.getOutputStream().write(USE_RDMA);
                hosts.bed.until(() -> !server.accepted.isEmpty());
            }
            RecordingSocket served = server.accepted.getFirst();
            // TCP's end starts the wait for late messages, which is the only timer that is this short.
            do server.endpoint.await(Testbed.PATIENCE);
            while (server.endpoint.nanosToDeadline() > Duration.ofMillis(250).toNanos());

            peer.send(RecordingSocket.bytes(1, 100_000));

            hosts.bed.until(served::isOver);
            assertThat(served.readFailure).isNull();
            assertThat(served.received.toByteArray()).isEqualTo(RecordingSocket.bytes(1, 100_000));
        }
    }

    @Test
    void aWriterThatWaitsForCreditsLearnsThatThePeerHasGone() throws Exception {
        StreamChannel channel = connect(false, 40);
        ByteBuffer source = ByteBuffer.allocate(4 << 20);
        channel.setWriteTimeout(Duration.ofMillis(300));
        assertThatThrownBy(() -> channel.write(source)).isInstanceOf(SocketTimeoutException.class);

        peer.pair.close();
        tcp.close();

        channel.setWriteTimeout(Testbed.PATIENCE);
        assertThatThrownBy(() -> channel.write(source)).isInstanceOf(SocketException.class);
    }

    @Test
    void aCompletionOfAnUnknownKindIsCountedAndSkipped() throws Exception {
        StreamChannel channel = connect(false, 40);
        for (int i = 0; i < 2 * BrpcPeer.DEPTH; i++) {
            peer.pair.tryWriteWithImmediate(0, peer.memory, 0, 0, RemoteRegion.of(0, 0, 0), 0, 77, SendFlags.SOLICITED);
            peer.awaitSent();
            int sent = i + 1;
            ProcessResources.await(() -> channel.counters().get("completions.unknown") == sent);
        }
        peer.send(new byte[] {3});

        assertThat(channel.inputStream().read()).isEqualTo(3);
        assertThat(channel.counters().get("completions.unknown")).isEqualTo(2 * BrpcPeer.DEPTH);
    }

    @Test
    void tcpDataOnceRdmaIsOnIsAProtocolError() throws Exception {
        StreamChannel channel = connect(false, 40);
        write(new byte[1]);

        assertThatThrownBy(channel.inputStream()::read).isInstanceOf(ProtocolException.class);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, -1})
    void creditsThatWereNeverSpentBreakTheStream(int credits) throws Exception {
        StreamChannel channel = connect(false, 40);
        peer.pair.trySendWithImmediate(0, peer.memory, 0, 0, credits, SendFlags.SOLICITED);

        assertThatThrownBy(channel.inputStream()::read).hasMessageContaining("more credits");
    }

    @Test
    void anErrorCompletionEndsEveryCall() throws Exception {
        StreamChannel channel = connect(false, 40);
        Future<Integer> read = LoopbackServer.inBackground(channel.inputStream()::read);
        Future<Integer> write = LoopbackServer.inBackground(() -> channel.write(ByteBuffer.allocate(4 << 20)));
        peer.pair.trySendWithImmediate(0, peer.memory, 0, 10_000, 0, SendFlags.SOLICITED);

        assertThatThrownBy(read::get).hasCauseInstanceOf(SocketException.class);
        assertThatThrownBy(write::get).hasCauseInstanceOf(SocketException.class);
    }

    @ParameterizedTest
    @CsvSource({"6, 3", "8, 65535", "12, 1023", "14, 15", "16, 15"})
    void anUnacceptableHelloLeavesBothRolesOnTheSameTcpConnection(int offset, int value) throws Exception {
        byte[] unfit =
                ByteBuffer.wrap(peer.hello(40)).putChar(offset, (char) value).array();
        tcp = loopback.plainClient();
        write(unfit);
        assertThat(HexFormat.of().formatHex(read(40))).isEqualTo(REFUSAL);
        write(new byte[] {0, 0, 0, 0, 42});
        StreamChannel served = loopback.listener.accept();
        assertThat(served.inputStream().read()).isEqualTo(42);
        LoopbackServer.assertCarries(served, tcp);

        Future<StreamChannel> dialled = loopback.dial(Hello.BRPC);
        tcp = loopback.plainAccept();
        assertHello(read(40));
        write(unfit);
        assertThat(read(4)).isEqualTo(USE_TCP);
        LoopbackServer.assertCarries(dialled.get(), tcp);
    }

    @Test
    void aClientMayDeclineAfterTheServerHasAgreed() throws Exception {
        tcp = loopback.plainClient();
        write(peer.hello(40));
        assertHello(read(40));
        write(USE_TCP);
        StreamChannel served = loopback.listener.accept();

        assertThat(loopback.leasedBytes()).isZero();
        LoopbackServer.assertCarries(served, tcp);
    }

    @Test
    void theThirdHelloIsDeclinedInItsOwnFormat() throws Exception {
        tcp = loopback.plainClient();
        write(HexFormat.of()
                .parseHex("52444d3300000023" + "08e03f" + "108001" + "188001" + "2000" + "2a10" + "00".repeat(16)
                        + "3011" + "3a020801"));
        assertThat(HexFormat.of().formatHex(read(20))).isEqualTo("52444d330000000c" + "08001000180020002a003000");
        write(USE_TCP);

        LoopbackServer.assertCarries(loopback.listener.accept(), tcp);
    }

    @Test
    void choosingRdmaAfterARefusalIsAProtocolError() throws Exception {
        tcp = loopback.plainClient();
        write(ByteBuffer.wrap(peer.hello(40)).putChar(6, (char) 9).array());
        assertThat(HexFormat.of().formatHex(read(40))).isEqualTo(REFUSAL);
        write(USE_RDMA);

        LoopbackServer.awaitClose(tcp);
        loopback.awaitTurnedAway(1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPeerThatClosesOrFallsSilentAnywhereEndsOnlyItsOwnHandshake(boolean closes) throws Exception {
        try (var shortTimeout = new LoopbackServer(Testbed.options()
                .device("udp,tcp")
                .connectTimeout(closes ? Testbed.PATIENCE : Testbed.SHORT_TIMEOUT))) {
            byte[] whole = Arrays.copyOf(peer.hello(40), 44);
            List<Socket> sockets = new ArrayList<>();
            List<Future<StreamChannel>> calls = new ArrayList<>();
            for (int bytes : new int[] {4, 20, 40, 42}) {
                sockets.add(shortTimeout.plainClient());
                sockets.getLast().getOutputStream().write(whole, 0, bytes);
                if (bytes >= 40) continue;
                calls.add(shortTimeout.dial(Hello.BRPC));
                sockets.add(shortTimeout.plainAccept());
                sockets.getLast().getOutputStream().write(whole, 0, bytes);
            }
            shortTimeout.assertServes();
            for (Socket socket : sockets) {
                if (closes) socket.close();
                else LoopbackServer.awaitClose(socket);
            }

            for (Future<StreamChannel> call : calls)
                assertThatThrownBy(call::get)
                        .hasCauseInstanceOf(closes ? ConnectException.class : SocketTimeoutException.class);
            shortTimeout.awaitTurnedAway(4);
        }
    }
}
