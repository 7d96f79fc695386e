package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.connection.ScriptedHandshake;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@link Hello#DISCOVER} within one host. */
class DiscoveryTest {
    private static final String PLAIN = "tcp (the server is plain TCP)";

    private static StreamChannel discover(LoopbackServer client, String host, int port) throws IOException {
        return client.endpoint.connect(host, port, Hello.DISCOVER);
    }

    private static void assertGetsPlainTcp(LoopbackServer client, ServerSocketChannel plain, boolean speaksFirst)
            throws IOException {
        var address = (InetSocketAddress) plain.getLocalAddress();
        StreamChannel channel = discover(client, address.getHostString(), address.getPort());
        try (SocketChannel peer = plain.accept()) {
            if (speaksFirst) {
                peer.socket().getOutputStream().write(9);
                assertThat(channel.inputStream().read()).isEqualTo(9);
            }
            assertThat(channel.path()).hasToString(PLAIN);
            LoopbackServer.assertCarries(channel, peer.socket());
        }
        plain.configureBlocking(false);
        assertThat(plain.accept()).as("a second connection").isNull();
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1, true", "127.0.0.1, false", "::1, false"})
    void aPlainServerGetsOneConnectionAndOnlyTheProgramsBytes(String host, boolean speaksFirst) throws IOException {
        try (var client = new LoopbackServer(Testbed.options());
                var plain = ServerSocketChannel.open().bind(new InetSocketAddress(host, 0))) {
            assertGetsPlainTcp(client, plain, speaksFirst);
        }
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1, 127.0.0.1", "0.0.0.0, 127.0.0.1", "0.0.0.0, 127.0.0.2", "::1, ::1", "::, ::1"})
    void aBlockingListenerGetsShmOnItsOnlyConnection(String bound, String dialled) throws IOException {
        try (var both = new LoopbackServer(Testbed.options());
                ServerStreamChannel listener = both.endpoint.listen(new InetSocketAddress(bound, 0));
                StreamChannel near = discover(both, dialled, listener.address().getPort());
                StreamChannel far = listener.accept()) {
            near.outputStream().write(5);

            assertThat(far.inputStream().read()).isEqualTo(5);
            assertThat(List.of(near, far)).allMatch(end -> end.path().device().equals("shm"));
            assertThat(both.endpoint.counters().get("streams.tcp")).isZero();
            assertThat(both.endpoint.counters().get("handshakes.turned_away")).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1, 127.0.0.1", "0.0.0.0, 127.0.0.1", "::1, ::1", "::, ::1"})
    void aPolledListenerGetsShm(String bound, String dialled) throws Exception {
        try (Context context = Context.open(Testbed.options().build());
                var endpoint = StreamEndpoint.open(context, PolledHost.options().build())) {
            List<String> devices = new ArrayList<>();
            var handler = new StreamHandler() {
                @Override
                public void onConnected(StreamSocket socket) {
                    devices.add(socket.path().orElseThrow().device());
                }

                @Override
                public void onReadable(StreamSocket socket) {}
            };
            int port = endpoint.listen(new InetSocketAddress(bound, 0), handler)
                    .address()
                    .getPort();

            var _ = endpoint.connect(dialled, port, Hello.DISCOVER, handler);
            while (devices.size() < 2) endpoint.await(Testbed.PATIENCE);

            assertThat(devices).containsExactly("shm", "shm");
        }
    }

    @Test
    void aListenerDoesNotSpeakForAPlainServerWithItsPortAtAnotherAddress() throws IOException {
        try (var both = new LoopbackServer(Testbed.options());
                var plain = ServerSocketChannel.open()
                        .bind(new InetSocketAddress(
                                Testbed.privateLoopbackAddress(1),
                                both.listener.address().getPort()))) {
            assertGetsPlainTcp(both, plain, false);
        }
    }

    @Test
    void aProxyInFrontOfAListenerMeansPlainTcp() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options())) {
            StreamChannel near = loopback.dial(Hello.DISCOVER).get();
            Socket fromClient = loopback.plainAccept();
            Socket toServer = loopback.plainClient();
            near.outputStream().write(new byte[] {1, 2, 3});
            near.shutdownOutput();
            fromClient.getInputStream().transferTo(toServer.getOutputStream());
            toServer.shutdownOutput();

            StreamChannel far = loopback.listener.accept();
            assertThat(far.inputStream().readAllBytes()).containsExactly(1, 2, 3);
            assertThat(near.path()).hasToString(PLAIN);
            assertThat(far.path()).hasToString("tcp (the client is plain TCP)");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"close", "abort", "kill"})
    void aPlainServerThatHasTakenTheListenersPortGetsNoHello(String end) throws Exception {
        try (var client = new LoopbackServer(Testbed.options());
                var port = new ReservedPort();
                ChildProcess server = ChildProcess.java(DiscoveryProcess.class)) {
            server.println("listen 127.0.0.1 " + port.number());
            server.awaitOutput("listening");
            assertThat(ListenerKind.STREAM.find(port.address())).isNotNull();
            if (end.equals("kill")) {
                server.kill();
            } else {
                server.println(end);
                server.awaitOutput("done");
            }

            try (var plain = ServerSocketChannel.open().bind(port.address())) {
                assertGetsPlainTcp(client, plain, false);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aClientWithASecretOrANamedDeviceRefusesAPlainServer(boolean hasSecret) throws Exception {
        try (var loopback = new LoopbackServer(
                hasSecret
                        ? Testbed.options().secret(Secret.of("sesame"))
                        : Testbed.options().device("shm"))) {
            Future<StreamChannel> dialled = loopback.dial(Hello.DISCOVER);
            try (Socket plain = loopback.plainAccept()) {
                assertThat(ScriptedHandshake.readMessage(plain)).isNotEmpty();
            }

            assertThatThrownBy(dialled::get)
                    .hasCauseInstanceOf(ConnectException.class)
                    .hasMessageContaining(hasSecret ? "cannot prove this end's secret" : "If the server is plain TCP");
        }
    }

    @Test
    void aListenerWithASecretTakesOnlyTheClientThatHasIt() throws IOException {
        try (var server = new LoopbackServer(Testbed.options().secret(Secret.of("sesame")));
                var stranger = new LoopbackServer(Testbed.options())) {
            int port = server.listener.address().getPort();

            assertThatThrownBy(() -> discover(stranger, "127.0.0.1", port)).hasMessageContaining("needs a secret");
            try (StreamChannel near = discover(server, "127.0.0.1", port);
                    StreamChannel far = server.listener.accept()) {
                assertThat(near.path().device()).isEqualTo("shm");
            }
        }
    }

    @Test
    void onlyAListenerThatOtherHostsCanReachHasAResponderAndNothingOfItIsLeft() throws IOException {
        try (var loopback = new LoopbackServer(Testbed.options())) {
            List<String> before = ProcessResources.now();
            assertThat(before).doesNotContain("verbena-discovery");

            try (ServerStreamChannel first = loopback.endpoint.listen(0)) {
                loopback.endpoint.listen(0).close();
                assertThat(ProcessResources.now()).containsOnlyOnce("verbena-discovery");
            }

            // The endpoint is still open, and its pool may have grown for the queue pairs that it prepares.
            ProcessResources.awaitReturnTo(before, resource -> !resource.contains("memfd:verbena-region"));
        }
    }
}
