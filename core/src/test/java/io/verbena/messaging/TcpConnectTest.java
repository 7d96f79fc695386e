package io.verbena.messaging;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Connects by host and port over real TCP, and checks which device {@code auto} chooses on one host. */
class TcpConnectTest {
    private static final InetSocketAddress LOOPBACK = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private final List<String> before = ProcessResources.now();
    private final List<AutoCloseable> open = new ArrayList<>();

    private BlockingEndpoint endpoint(ContextOptions.Builder options) {
        Context context = Context.open(options.build());
        open.add(context);
        return BlockingEndpoint.open(context);
    }

    private Socket socketTo(InetSocketAddress address) throws IOException {
        var socket = new Socket(address.getAddress(), address.getPort());
        socket.setSoTimeout((int) Testbed.PATIENCE.toMillis());
        open.add(socket);
        return socket;
    }

    @AfterEach
    void nothingIsLeft() throws Exception {
        for (AutoCloseable each : open) each.close();
        // The JDK keeps a socket and some pollers of its own once it has used TCP.
        ProcessResources.awaitReturnTo(before, thing -> thing.contains("verbena"));
    }

    @Test
    void foreignClientsAreRejectedAndDisturbNobody() throws Exception {
        BlockingEndpoint server = endpoint(Testbed.options().connectTimeout(Testbed.SHORT_TIMEOUT));
        InetSocketAddress address = server.listen(LOOPBACK);
        List<byte[]> openings = List.of(
                new byte[0],
                "VRB".getBytes(US_ASCII),
                "GET / HT".getBytes(US_ASCII),
                HexFormat.of().parseHex("5652424e0101ffff"),
                HexFormat.of().parseHex("5652424e01010001"),
                HexFormat.of().parseHex("5652424e0101006200"));
        List<Socket> foreignClients = new ArrayList<>();
        for (byte[] opening : openings) {
            foreignClients.add(socketTo(address));
            foreignClients.getLast().getOutputStream().write(opening);
            try (Socket leaving = socketTo(address)) {
                leaving.getOutputStream().write(opening);
            }
        }

        endpoint(Testbed.options()).connect("localhost", address.getPort()).send(new byte[1], Testbed.PATIENCE);
        server.receive(Duration.ZERO).orElseThrow().close();
        for (Socket foreign : foreignClients)
            assertThat(foreign.getInputStream().read()).isEqualTo(-1);
        ProcessResources.await(() -> server.counters().get("handshakes.turned_away") == 2L * openings.size());
        assertThat(server.counters().get("handshakes.turned_away")).isEqualTo(2L * openings.size());
    }

    @Test
    void aServerThatIsSilentForeignOrMissingIsNamed() throws Exception {
        BlockingEndpoint client = endpoint(Testbed.options());
        BlockingEndpoint shortTimeout = endpoint(Testbed.options().connectTimeout(Duration.ofMillis(500)));
        var reserved = new ReservedPort();
        open.add(reserved);
        int port = reserved.number();
        try (var server = new ServerSocket(port, 5, LOOPBACK.getAddress())) {
            CompletableFuture<BlockingPeer> toForeign = client.connectAsync("127.0.0.1", port);
            try (Socket foreign = server.accept()) {
                foreign.getOutputStream().write("SSH-2.0-other\r\n".getBytes(US_ASCII));
                assertThatThrownBy(toForeign::join).hasMessageContaining("does not speak");
            }
            assertThatThrownBy(() -> shortTimeout.connect("127.0.0.1", port))
                    .hasMessageContaining("did not answer within 500 ms");
            assertThatThrownBy(() -> client.listen(new InetSocketAddress(LOOPBACK.getAddress(), port)))
                    .hasMessageContaining("Use a free port");
        }
        assertThatThrownBy(() -> client.connect("127.0.0.1", port)).hasMessageContaining("Start the listener first");
    }

    @Test
    void aPortIsFreeAsSoonAsItsEndpointHasClosed() {
        Context context = endpoint(Testbed.options()).context();
        try (var port = new ReservedPort()) {
            for (int i = 0; i < 20; i++) {
                try (BlockingEndpoint server = BlockingEndpoint.open(context)) {
                    assertThat(server.listen(port.address()).getPort()).isEqualTo(port.number());
                }
            }
        }
    }

    @Test
    void oneEndpointServesPeersOnSeveralDevicesAtOnce() throws Exception {
        BlockingEndpoint server = endpoint(Testbed.options());
        int port = server.listen(new InetSocketAddress("127.0.0.7", 0)).getPort();
        BlockingPeer local = endpoint(Testbed.options()).connect("127.0.0.7", port);
        BlockingPeer remote = endpoint(Testbed.options().device("udp")).connect("127.0.0.7", port);
        assertThat(List.of(local.path().toString(), remote.path().toString())).containsExactly("shm", "udp");

        ProcessResources.await(() -> server.peers().size() == 2);
        try (Lease lease = server.context().lease(100_000)) {
            for (BlockingPeer peer : server.peers()) peer.send(new Draft().add(lease), Testbed.PATIENCE);
        }
        assertThat(List.of(local, remote)).allMatch(peer -> peer.counters().get("bytes.received") == 100_000);
    }

    @Test
    void autoSaysWhyItFellBackAndANamedDeviceNeverDoes() throws Exception {
        BlockingEndpoint server = endpoint(Testbed.options().device("udp"));

        assertThat(endpoint(Testbed.options()).connect(server.address()).path().toString())
                .startsWith("udp (shm: the peer does not use shm");
        assertThatThrownBy(() -> endpoint(Testbed.options().device("shm")).connect(server.address()))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("the peer does not use shm");
    }

    @Test
    void aDamagedAddressIsRefusedOrFailsToConnect() {
        BlockingEndpoint client = endpoint(Testbed.options().device("shm").connectTimeout(Duration.ofMillis(50)));
        byte[] intact;
        try (BlockingEndpoint gone = BlockingEndpoint.open(client.context())) {
            intact = gone.address().toBytes();
        }
        List<CompletableFuture<BlockingPeer>> attempts = new ArrayList<>();
        for (int i = 0; i < intact.length; i++) {
            byte[] cut = Arrays.copyOf(intact, i);
            assertThatThrownBy(() -> EndpointAddress.fromBytes(cut)).hasMessageContaining("not an endpoint's address");
            byte[] changed = intact.clone();
            changed[1] = (byte) i;
            changed[i] ^= 2;
            try {
                attempts.add(client.connectAsync(EndpointAddress.fromBytes(changed)));
            } catch (IllegalArgumentException refused) {
                assertThat(refused).hasMessageContaining("not an endpoint's address");
            }
        }
        assertThat(attempts)
                .isNotEmpty()
                .allSatisfy(
                        attempt -> assertThatThrownBy(attempt::join).hasMessageMatching(".*Cannot (reach|connect).*"));
    }
}
