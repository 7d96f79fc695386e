package io.verbena.stream;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.ScriptedHandshake;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ByteMutator;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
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
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Verbena's handshake against a peer that stops, stalls or lies. */
class HandshakeFaultTest {
    private static final HandshakeFields USUAL_SIZES = new StreamQueueSizes(8192, 128, 128).fields();

    private final Device device = Device.open("shm");
    private final RcQueuePair pair =
            device.newDomain().newRcQueuePair(device.newCompletionQueue(1024), QueuePairOptions.defaults());
    private LoopbackServer loopback;

    private void start(Duration connectTimeout) throws IOException {
        loopback = new LoopbackServer(Testbed.options().connectTimeout(connectTimeout));
    }

    private ScriptedHandshake script(Socket socket) {
        return new ScriptedHandshake(HandshakeCredentials.Service.STREAM, loopback.context, socket);
    }

    /** Offers the queue pair, probes the path, and waits for the listener's probe. */
    private void probe(ScriptedHandshake client) throws Exception {
        Region memory = pair.domain().allocate(8192, Access.LOCAL_WRITE);
        pair.connect(ScriptedHandshake.queuePairIn(client.offer(pair.address(), USUAL_SIZES)));
        pair.tryReceive(0, memory, 0, memory.size());
        pair.trySend(0, memory, 0, 1, SendFlags.UNSIGNALED);
        assertThat(pair.receiveCompletions().await(Completion::checkSuccess, 1, Testbed.PATIENCE))
                .isOne();
    }

    @AfterEach
    void everyBufferComesBack() throws IOException {
        try (device) {
            loopback.close();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aClientThatClosesOrFallsSilentAnywhereIsTurnedAway(boolean closes) throws IOException {
        start(Duration.ofSeconds(closes ? 60 : 3));
        List<Socket> clients = new ArrayList<>();
        byte[] hello = script(null).hello();
        for (int bytes : new int[] {4, 7, 50, hello.length}) {
            clients.add(loopback.plainClient());
            clients.getLast().getOutputStream().write(hello, 0, bytes);
        }
        clients.add(loopback.plainClient());
        ScriptedHandshake offering = script(clients.getLast()).greet();
        var _ = offering.offer(pair.address(), USUAL_SIZES);
        offering.send(Arrays.copyOf(offering.confirmation(), 50));
        assertThat(loopback.leasedBytes()).isPositive();
        loopback.assertServes();

        for (Socket client : clients) {
            if (closes) client.close();
            else LoopbackServer.awaitClose(client);
        }
        loopback.awaitTurnedAway(clients.size());
    }

    @ParameterizedTest
    @CsvSource({"0, true", "4, true", "50, true", "4096, true", "0, false", "4, false", "50, false"})
    void aServerThatClosesOrFallsSilentAnywhereFailsTheConnect(int bytes, boolean closes) throws IOException {
        start(closes ? Testbed.PATIENCE : Testbed.SHORT_TIMEOUT);
        Future<StreamChannel> dialled = loopback.dial(Hello.VERBENA);
        Socket server = loopback.plainAccept();
        byte[] answer = script(server).acknowledgement();
        server.getOutputStream().write(answer, 0, Math.min(bytes, answer.length));
        if (closes) server.close();

        assertThatThrownBy(dialled::get)
                .hasCauseInstanceOf(closes ? ConnectException.class : SocketTimeoutException.class);
        assertThat(loopback.leasedBytes()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aClientThatClosesJustAfterTheHandshakeIsAnErrorAndNoEnd(boolean isOnRdma) throws Exception {
        start(Testbed.PATIENCE);
        try (Socket client = loopback.plainClient()) {
            ScriptedHandshake script = script(client).greet();
            if (isOnRdma) {
                probe(script);
                script.send(script.confirmation());
            } else {
                var _ = script.offer(null, HandshakeFields.NONE);
            }
        }
        StreamChannel served = loopback.listener.accept();

        assertThat(served.path().device()).isEqualTo(isOnRdma ? "shm" : "tcp");
        assertThatThrownBy(served.inputStream()::read).hasMessageContaining("without closing the stream");
        assertThat(loopback.leasedBytes()).isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"VERBENA", "BRPC"})
    void aWrongMagicFromTheServerIsAProtocolError(Hello hello) throws IOException {
        loopback = new LoopbackServer(Testbed.options().device("shm,tcp"));
        Future<StreamChannel> dialled = loopback.dial(hello);
        loopback.plainAccept().getOutputStream().write("SSH-2.0-other\r\n".getBytes(UTF_8));

        assertThatThrownBy(dialled::get)
                .hasCauseInstanceOf(ProtocolException.class)
                .hasMessageContaining("does not speak");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "5652424e01010061",
                "5652424e01013001",
                "52444d410025",
                "52444d410027",
                "52444d411001",
                "52444d3300000000",
                "52444d3300002001",
                "52444d33ffffffff",
                "52444d330000000208ff",
                "52444d33000000020801"
            })
    void aHelloOfAnImpossibleLengthOrShapeIsClosedWithoutWaiting(String hex) throws IOException {
        start(Duration.ofHours(1));
        Socket client = loopback.plainClient();
        client.getOutputStream().write(HexFormat.of().parseHex(hex));

        LoopbackServer.awaitClose(client);
        loopback.awaitTurnedAway(1);
    }

    @ParameterizedTest
    @CsvSource({"1023, 128, 128", "8192, 15, 128", "8192, 128, 15"})
    void sizesThatAreTooSmallLeaveBothRolesOnTheSameTcpConnection(int block, int sends, int receives) throws Exception {
        start(Testbed.PATIENCE);
        HandshakeFields unfit =
                new StreamQueueSizes(block, sends, receives).fields().with(200, new byte[1000]);

        ScriptedHandshake client = script(loopback.plainClient()).greet();
        assertThat(ScriptedHandshake.reasonIn(client.offer(pair.address(), unfit)))
                .contains("too small");
        var _ = client.offer(null, HandshakeFields.NONE);
        assertFramed(loopback.listener.accept(), client.socket);

        Future<StreamChannel> dialled = loopback.dial(Hello.VERBENA);
        ScriptedHandshake server = script(loopback.plainAccept());
        server.send(server.acknowledgement());
        server.answer(pair.address(), unfit);
        server.answer(null, HandshakeFields.NONE);
        assertThat(dialled.get().path().toString()).contains("too small");
        assertFramed(dialled.get(), server.socket);
    }

    @Test
    void anOlderReleaseIsRefusedInBothRolesWithTheRemedy() throws Exception {
        start(Testbed.PATIENCE);

        ScriptedHandshake client = script(loopback.plainClient());
        client.send(withVersion1(client.hello()));
        assertThat(client.receive(HandshakeMessage.Step.REFUSAL).text(2)).contains("older release", "same one");

        Future<StreamChannel> dialled = loopback.dial(Hello.VERBENA_OR_NONE);
        ScriptedHandshake server = script(loopback.plainAccept());
        server.send(withVersion1(server.acknowledgement()));
        assertThatThrownBy(dialled::get).hasMessageContainingAll("older release", "same one");
    }

    private static byte[] withVersion1(byte[] message) {
        message[4] = 1;
        return message;
    }

    /** These bytes are the wire format. The frame of kind 7 is unknown, and skipped. */
    private static void assertFramed(StreamChannel channel, Socket peer) throws IOException {
        for (byte each :
                HexFormat.of().parseHex("000000020a0b" + "07000003ffffff" + "00000000" + "000000010c" + "01000000"))
            peer.getOutputStream().write(each);
        assertThat(channel.inputStream().readAllBytes()).containsExactly(10, 11, 12);
        channel.outputStream().write(new byte[] {1, 2, 3});
        channel.close();
        assertThat(peer.getInputStream().readAllBytes())
                .asHexString()
                .isEqualTo("02000000" + "00000003010203" + "01000000");
        peer.getOutputStream().write(HexFormat.of().parseHex("02000000"));
    }

    @Test
    void confirmingAPathThatHasNotBeenProbedIsAProtocolError() throws IOException {
        start(Testbed.PATIENCE);
        Socket client = loopback.plainClient();
        ScriptedHandshake script = script(client).greet();
        var _ = script.offer(pair.address(), USUAL_SIZES);
        script.send(script.confirmation());

        LoopbackServer.awaitClose(client);
        loopback.awaitTurnedAway(1);
    }

    @Test
    void aCloseThatCannotDeliverSaysSoAndThePeerGetsAnError() throws Exception {
        loopback = new LoopbackServer(
                Testbed.options().device("tcp"), PolledHost.options().closeTimeout(Duration.ofMillis(200)));
        StreamChannel near = loopback.endpoint.connect(
                "127.0.0.1", loopback.listener.address().getPort());
        StreamChannel far = loopback.listener.accept();
        LoopbackServer.fillEveryBuffer(near);
        // The reader's buffer grows some time after it has stalled, which makes room in the kernel again.
        ProcessResources.await(() -> loopback.leasedBytes() >= 1 << 20);
        assertThat(loopback.leasedBytes()).isGreaterThanOrEqualTo(1 << 20);
        LoopbackServer.fillEveryBuffer(near);

        assertThatThrownBy(near::close).hasMessageContaining("closeTimeout");
        assertThatThrownBy(far.inputStream()::readAllBytes).isInstanceOf(SocketException.class);
    }

    @Test
    void damagedHellosEndOnlyTheirOwnHandshakes() throws IOException {
        loopback = new LoopbackServer(Testbed.options().device("shm,tcp"));

        List<byte[]> hellos = List.of(
                script(null).hello(),
                new BrpcHello(2, true, new StreamQueueSizes(8160, 128, 128), 0, Gid.ZERO, 17).toBytes(),
                BrpcHelloV3.refusal());

        for (int seed = 0; seed < 300; seed++) {
            byte[] intact = hellos.get(seed % hellos.size());
            // The magic stays, because any other would make this a plain client.
            byte[] damaged = ByteMutator.mutate(Arrays.copyOfRange(intact, 4, intact.length), seed);
            try (Socket client = loopback.plainClient()) {
                client.getOutputStream()
                        .write(ByteBuffer.allocate(4 + damaged.length)
                                .put(intact, 0, 4)
                                .put(damaged)
                                .array());
            }
        }

        // Some damage leaves a valid hello, whose client falls back to TCP.
        Counters counters = loopback.endpoint.counters();
        ProcessResources.await(() -> counters.get("handshakes.turned_away") + counters.get("streams.tcp") == 300);
        long survivors = counters.get("streams.tcp");
        for (int i = 0; i < survivors; i++) loopback.listener.accept().close();
        assertThat(survivors).isLessThan(30);
        loopback.awaitTurnedAway(300 - (int) survivors);
        loopback.assertServes();
    }
}
