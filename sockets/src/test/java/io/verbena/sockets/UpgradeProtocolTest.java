package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.linux.UnixSocket;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Plays one end of an upgrade by hand, to stop at each step, and to claim what is not its own. */
class UpgradeProtocolTest {
    private final SocketHost host = new SocketHost(Map.of());
    private final SocketHost scripted = new SocketHost(Map.of());
    private final UUID nonce = UUID.randomUUID();
    private final List<AutoCloseable> resources = new ArrayList<>(List.of(host, scripted));

    private SocketChannel client;
    private SocketChannel server;
    private UnixUpgradeChannel channel;
    private UpgradeKeys keys;
    private UUID serverNonce;

    @AfterEach
    void closeAll() throws Exception {
        client.close();
        server.close();
        channel.close(false);
        for (AutoCloseable resource : resources.reversed()) resource.close();
    }

    private UpgradeMessage receive(UpgradeMessage.Kind kind) throws Exception {
        var message = new AtomicReference<UpgradeMessage>();
        TestWaits.until(() -> message.compareAndSet(null, channel.poll()) && message.get() != null, () -> "a message");
        assertThat(message.get().kind()).isEqualTo(kind);
        return message.get();
    }

    /** Claims a plain client's connection, and goes on until the server expects the marker. */
    private void claimAndPause() throws Exception {
        ServerSocketChannel listener = host.listen();
        resources.add(listener);
        client = SocketHost.PLAIN.connect(listener);
        server = listener.accept();
        var from = (InetSocketAddress) client.getLocalAddress();
        var to = (InetSocketAddress) client.getRemoteAddress();
        PatternBytes.write(client, PatternBytes.of(3));
        TestWaits.until(() -> server.socket().getInputStream().available() == 3, () -> "3 bytes");

        channel = UnixUpgradeChannel.connect(ListenerKind.SOCKETS.nameOf(to), scripted.upgrader);
        keys = new UpgradeKeys(null, from, to, nonce, channel);
        channel.send(new UpgradeMessage(
                UpgradeMessage.Kind.CLAIM, channel.processId(), nonce, keys.clientProof(), from, to));
        channel.send(UpgradeMessage.pause(3));
        serverNonce = receive(UpgradeMessage.Kind.ACCEPTANCE).nonce();
        assertThat(receive(UpgradeMessage.Kind.PAUSE).number()).isZero();
    }

    private void assertPlainInBothDirections(int clientsBytes) throws IOException {
        PatternBytes.write(client, PatternBytes.at(clientsBytes, 100));
        client.shutdownOutput();
        assertThat(server.socket().getInputStream().readAllBytes()).isEqualTo(PatternBytes.of(clientsBytes + 100));
        PatternBytes.write(server, PatternBytes.of(100));
        server.close();
        assertThat(client.socket().getInputStream().readAllBytes()).isEqualTo(PatternBytes.of(100));
        assertThat(host.count("connections.upgraded")).isZero();
    }

    @Test
    void aStrangerWhoClaimsAConnectionGetsNothingAndBreaksNothing() throws Exception {
        claimAndPause();
        ConnectionLink link = channel.openLink(new ReadinessWaiters(), scripted.upgrader.ringMonitor().processId);
        link.write(ByteBuffer.wrap(keys.clientMarker(serverNonce)));

        assertPlainInBothDirections(3);
        assertThat(link.available()).isZero();
    }

    @Test
    void aClaimThatIsAbandonedOrRefusedBreaksNothing() throws Exception {
        claimAndPause();
        channel.send(UpgradeMessage.refusal(TcpReason.BUSY));
        TestWaits.until(() -> catchThrowable(channel::poll) instanceof EOFException, () -> "the server to give up");
        assertPlainInBothDirections(3);
    }

    @Test
    void aServerThatHasWrittenMeanwhileDropsALateMarkerAndStaysOnTcp() throws Exception {
        claimAndPause();
        PatternBytes.write(server, PatternBytes.of(1));
        assertThat(PatternBytes.read(client, 1)).isEqualTo(PatternBytes.of(1));
        PatternBytes.write(client, keys.clientMarker(serverNonce));
        assertPlainInBothDirections(3);
    }

    @Test
    void aServerAnswersALateMarkerAlthoughItsProgramIsIdle() throws Exception {
        claimAndPause();
        ((UpgradableSocketChannel) server).connection().tcpOutput.awaitEndOfPause();
        PatternBytes.write(client, keys.clientMarker(serverNonce));

        assertThat(PatternBytes.read(client, UpgradeKeys.MARKER_BYTES)).isEqualTo(keys.serverMarker(serverNonce));
        channel.openLink(new ReadinessWaiters(), scripted.upgrader.ringMonitor().processId)
                .write(ByteBuffer.wrap(PatternBytes.at(3, 4)));
        TestWaits.until(() -> server.socket().getInputStream().available() == 7, () -> "7 bytes");
        assertThat(PatternBytes.read(server, 7)).isEqualTo(PatternBytes.of(7));
    }

    @Test
    void aReaderOfSingleBytesNeverSeesTheMarker() throws Exception {
        claimAndPause();
        assertThat(PatternBytes.read(server, 3)).isEqualTo(PatternBytes.of(3));
        TestWaits.Call<Integer> reading =
                TestWaits.start(server.socket().getInputStream()::read).blocked();
        PatternBytes.write(client, keys.clientMarker(serverNonce));
        assertThat(PatternBytes.read(client, UpgradeKeys.MARKER_BYTES)).isEqualTo(keys.serverMarker(serverNonce));

        ConnectionLink link = channel.openLink(new ReadinessWaiters(), scripted.upgrader.ringMonitor().processId);
        link.write(ByteBuffer.wrap(new byte[] {42}));
        if (link.flush()) PatternBytes.write(client, new byte[1]);
        assertThat(reading.result()).isEqualTo(42);
    }

    /** Answers for a plain server, and goes on until the client has sent its marker. */
    private ConnectionLink acceptAndAwaitMarker() throws Exception {
        ServerSocketChannel listener = SocketHost.PLAIN.listen();
        var address = (InetSocketAddress) listener.getLocalAddress();
        UnixSocket requests = UnixSocket.listen(ListenerKind.SOCKETS.nameOf(address));
        resources.addAll(List.of(listener, requests, ListenerKind.SOCKETS.tryAdvertise(address)));
        client = (SocketChannel) host.provider.openSocketChannel().configureBlocking(false);
        client.connect(address);
        server = listener.accept();
        assertThat(client.finishConnect()).isTrue();

        var accepted = new AtomicReference<UnixSocket>();
        TestWaits.until(
                () -> accepted.compareAndSet(null, requests.accept()) && accepted.get() != null, () -> "the client");
        channel = new UnixUpgradeChannel(accepted.get(), scripted.upgrader, false);
        UpgradeMessage claim = receive(UpgradeMessage.Kind.CLAIM);
        keys = new UpgradeKeys(null, claim.client(), claim.server(), claim.nonce(), channel);
        channel.send(UpgradeMessage.acceptance(channel.processId(), nonce, keys.serverProof(nonce)));
        channel.send(UpgradeMessage.pause(0));
        assertThat(PatternBytes.read(server, UpgradeKeys.MARKER_BYTES)).isEqualTo(keys.clientMarker(nonce));
        return channel.openLink(new ReadinessWaiters(), claim.number());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aClientWritesNothingUntilTheServersNextBytesHaveDecided(boolean sendsMarker) throws Exception {
        ConnectionLink link = acceptAndAwaitMarker();
        Selector selector = host.provider.openSelector();
        resources.add(selector);
        client.register(selector, OP_WRITE);
        assertThat(client.write(ByteBuffer.allocate(1))).isZero();
        TestWaits.Call<Integer> selecting = TestWaits.start(selector::select).blocked();

        PatternBytes.write(server, sendsMarker ? keys.serverMarker(nonce) : PatternBytes.of(2));
        assertThat(selecting.result()).isOne();
        assertThat(client.write(ByteBuffer.wrap(PatternBytes.of(5)))).isEqualTo(5);
        assertThat(link.available()).isEqualTo(sendsMarker ? 5 : 0);
        if (sendsMarker) return;
        assertThat(PatternBytes.read(client, 2)).isEqualTo(PatternBytes.of(2));
        assertThat(PatternBytes.read(server, 5)).isEqualTo(PatternBytes.of(5));
    }

    @Test
    void aServerThatClosesInPlaceOfAnsweringEndsTheClientsStream() throws Exception {
        acceptAndAwaitMarker();
        server.close();
        TestWaits.until(() -> client.read(ByteBuffer.allocate(1)) < 0, () -> "the end");
        assertThat(host.count("connections.upgraded")).isZero();
    }

    @Test
    void aClientThatHasShutDownBothDirectionsStillFollowsTheServer() throws Exception {
        ConnectionLink link = acceptAndAwaitMarker();
        client.shutdownInput().shutdownOutput();
        server.configureBlocking(false);
        assertThat(server.read(ByteBuffer.allocate(1)))
                .as("what a server would take for a death")
                .isZero();

        PatternBytes.write(server, keys.serverMarker(nonce));
        TestWaits.until(() -> server.read(ByteBuffer.allocate(1)) < 0, () -> "the end");
        link.onTcpEnded();
        link.checkPeerOpen();
        assertThat(link.read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }
}
