package io.verbena.stream;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.connection.ScriptedHandshake;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.ConnectException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Peers that know nothing of Verbena. */
class PlainTcpTest {
    @ParameterizedTest
    @ValueSource(strings = {"", "V", "VRB", "RDM", "GET / HTTP/1.1", "VRBX and on"})
    void aClientThatSendsAndClosesLosesNoByte(String text) throws IOException {
        try (var loopback = new LoopbackServer(Testbed.options())) {
            Socket client = loopback.plainClient();
            client.getOutputStream().write(text.getBytes(UTF_8));
            client.shutdownOutput();

            try (StreamChannel served = loopback.listener.accept()) {
                assertThat(served.path()).hasToString("tcp (the client is plain TCP)");
                assertThat(served.inputStream().readAllBytes()).asString(UTF_8).isEqualTo(text);
                served.outputStream().write(1);
            }
            assertThat(client.getInputStream().readAllBytes()).containsExactly(1);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "RD", "x"})
    void aClientThatSendsLessThanTheMagicAndWaitsIsServed(String text) throws IOException {
        // Only what might become a magic has to wait.
        try (var loopback = new LoopbackServer(
                Testbed.options(), text.equals("x") ? PolledHost.options() : StreamOptions.builder())) {
            Socket client = loopback.plainClient();
            client.getOutputStream().write(text.getBytes(UTF_8));
            StreamChannel served = loopback.listener.accept();

            assertThat(served.inputStream().readNBytes(text.length()))
                    .asString(UTF_8)
                    .isEqualTo(text);
            LoopbackServer.assertCarries(served, client);
        }
    }

    @Test
    void aServerThatIsKnownToBePlainGetsNoHello() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options())) {
            LoopbackServer.assertCarries(loopback.dial(Hello.NONE).get(), loopback.plainAccept());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"closes", "resets", "answers", "echoes", "waits"})
    void aRefusedHelloIsFollowedByAPlainConnection(String reaction) throws Exception {
        try (var loopback = new LoopbackServer(
                Testbed.options().connectTimeout(Duration.ofSeconds(reaction.equals("waits") ? 4 : 60)))) {
            Future<StreamChannel> dialled = loopback.dial(Hello.VERBENA_OR_NONE);
            Socket first = loopback.plainAccept();
            byte[] hello = ScriptedHandshake.readMessage(first);
            switch (reaction) {
                case "answers" -> first.getOutputStream().write("HTTP/1.1 400 Bad Request\r\n".getBytes(UTF_8));
                case "echoes" -> first.getOutputStream().write(hello);
                case "resets" -> first.setSoLinger(true, 0);
                default -> {}
            }
            if (reaction.equals("closes") || reaction.equals("resets")) first.close();

            Socket second = loopback.plainAccept();
            assertThat(dialled.get().path().toString()).contains("refused the hello");
            assertThat(loopback.leasedBytes()).isZero();
            LoopbackServer.assertCarries(dialled.get(), second);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aListenerWithASecretOrANamedDeviceRefusesPlainTcp(boolean hasSecret) throws Exception {
        try (var loopback = new LoopbackServer(
                hasSecret
                        ? Testbed.options().secret(Secret.of("sesame"))
                        : Testbed.options().device("shm"))) {
            Socket client = loopback.plainClient();
            client.getOutputStream().write("GET /".getBytes(UTF_8));
            LoopbackServer.awaitClose(client);

            loopback.awaitTurnedAway(1);
            loopback.assertServes();
        }
    }

    @Test
    void aListenerWithASecretRefusesBrpcAndAWrongSecret() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options().secret(Secret.of("sesame")));
                var withoutSecret = new LoopbackServer(Testbed.options().device("shm,tcp"))) {
            int port = loopback.listener.address().getPort();

            assertThatThrownBy(() -> withoutSecret.endpoint.connect("127.0.0.1", port, Hello.VERBENA_OR_NONE))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContaining("needs a secret");
            assertThatThrownBy(() -> withoutSecret.endpoint.connect("127.0.0.1", port, Hello.BRPC))
                    .isInstanceOf(ConnectException.class);
            loopback.awaitTurnedAway(2);
        }
    }

    /**
     * A proxy that forwards both directions, and cuts a connection that is silent for {@link Testbed#SHORT_TIMEOUT}.
     */
    private static void proxy(LoopbackServer loopback, AtomicInteger forwarded) throws IOException {
        Socket near = loopback.plainAccept();
        Socket far = loopback.plainClient();
        for (Socket from : List.of(near, far)) {
            var _ = LoopbackServer.inBackground(() -> {
                try (near;
                        far) {
                    byte[] bytes = new byte[4096];
                    for (int read = from.getInputStream().read(bytes);
                            read > 0;
                            read = from.getInputStream().read(bytes)) {
                        (from.equals(near) ? far : near).getOutputStream().write(bytes, 0, read);
                        if (read == 1) from.setSoTimeout((int) Testbed.SHORT_TIMEOUT.toMillis());
                        if (read == 1) forwarded.incrementAndGet();
                    }
                    return null;
                }
            });
        }
    }

    @Test
    void anIdleStreamOutlivesAProxyThatCutsIdleConnections() throws Exception {
        try (var loopback =
                new LoopbackServer(Testbed.options(), PolledHost.options().keepAliveInterval(Duration.ofMillis(100)))) {
            var keepAlives = new AtomicInteger();
            Future<StreamChannel> dialled = loopback.dial(Hello.VERBENA);
            proxy(loopback, keepAlives);
            StreamChannel far = loopback.listener.accept();
            ProcessResources.await(() -> keepAlives.get() >= 50);

            assertThat(keepAlives).hasValueGreaterThanOrEqualTo(50);
            assertThat(far.path().device()).isEqualTo("shm");
            dialled.get().outputStream().write(9);
            assertThat(far.inputStream().read()).isEqualTo(9);
            dialled.get()
                    .close(); // Once the proxy has gone, the writer could no longer learn that its byte has arrived.
        }
    }

    @Test
    void streamsThatNobodyAcceptsAreBoundedAndNoneIsLost() throws IOException {
        try (var crowded = new LoopbackServer(Testbed.options().device("tcp"))) {
            for (int client = 1; client <= 150; client++) {
                crowded.plainClient().getOutputStream().write(new byte[] {0, (byte) client});
                long taken = Math.min(client, 128);
                // This reads under the lock, because the poll that counts a stream pauses the listener only afterwards.
                ProcessResources.await(() -> crowded.endpoint.driver.locked(
                        () -> crowded.endpoint.counters().get("streams.tcp") >= taken));
            }
            assertThat(crowded.endpoint.counters().get("streams.tcp")).isEqualTo(128);

            Set<Byte> served = new HashSet<>();
            for (int client = 1; client <= 150; client++)
                served.add(crowded.listener.accept().inputStream().readNBytes(2)[1]);
            assertThat(served).hasSize(150);
        }
    }

    @Test
    void aClientWithASecretDoesNotConnectAgainAsPlainTcp() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options().secret(Secret.of("sesame")))) {
            Future<StreamChannel> dialled = loopback.dial(Hello.VERBENA_OR_NONE);
            loopback.plainAccept().close();

            assertThatThrownBy(dialled::get).hasMessageContaining("cannot prove this end's secret");
        }
    }

    /** A socket that closes with unread bytes resets its connection, and drops what the system has still to send. */
    @Test
    void aCloseDeliversAlthoughThePlainPeersBytesAreUnread() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options())) {
            Socket client = loopback.plainClient();
            client.getOutputStream().write(new byte[10_000]);
            StreamChannel served = loopback.listener.accept();
            ByteBuffer source = ByteBuffer.allocate(32 << 20);
            served.setWriteTimeout(Duration.ofMillis(200));
            assertThatThrownBy(() -> served.write(source)).isInstanceOf(SocketTimeoutException.class);
            int early = client.getInputStream().readNBytes(source.position() / 2).length;

            served.close();

            assertThat(early + client.getInputStream().readAllBytes().length).isEqualTo(source.position());
        }
    }
}
