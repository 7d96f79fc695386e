package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Capability;
import io.verbena.base.LinkLayer;
import io.verbena.base.RdmaException;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Testbed;
import io.verbena.verbs.LocalPath;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Several connections between two endpoints, listeners that close, and what a peer tells of its host. */
class IndependentConnectionContractTest extends MessagingContract {
    private Peer connected(Peer peer) {
        bed.until(() -> peer.state() != ConnectionState.CONNECTING);
        assertThat(peer.failure()).isEmpty();
        return peer;
    }

    private Peer connected(PendingPeer pending) {
        bed.until(pending::isDone);
        return pending.peer();
    }

    private InetSocketAddress listen(Node node) {
        return node.endpoint.listen(new InetSocketAddress(bed.addressOf(node.context), 0));
    }

    private static String hostOf(InetSocketAddress address) {
        return address.getAddress().getHostAddress();
    }

    @Test
    void eachConnectionHasItsOwnOrderAndClosesAlone() {
        Node caller = node();
        Node server = node();
        InetSocketAddress at = listen(server);
        Peer byAddress = caller.endpoint.openConnection(server.endpoint.address());
        PendingPeer pending = caller.endpoint.openConnection(hostOf(at), at.getPort());
        Peer fromServer = server.endpoint.openConnection(caller.endpoint.address());
        Peer shared = connected(caller.endpoint.connect(server.endpoint.address()));
        Peer byPort = connected(pending);
        connected(byAddress);
        connected(fromServer);
        bed.until(() -> server.connected.size() == 4 && caller.connected.size() == 4);
        assertThat(caller.connected)
                .doesNotHaveDuplicates()
                .allMatch(
                        peer -> peer.identity().equals(server.endpoint.address().identity()));
        assertThat(caller.endpoint.connect(server.endpoint.address())).isSameAs(shared);

        shared.trySend(new byte[1]);
        bed.until(() -> server.received.size() == 1);
        Peer heldBack = server.received.getFirst().sender();
        heldBack.pause();
        shared.trySend(new byte[LARGE]);
        byAddress.trySend(new byte[2]);
        bed.until(() -> server.received.size() == 2);
        byAddress.close();
        byPort.trySend(new byte[3]);
        byPort.close();
        bed.until(() -> server.disconnected.size() == 2 && caller.disconnected.size() == 2);
        heldBack.resume();
        bed.until(() -> server.received.size() == 4);

        assertThat(server.received)
                .extracting(received -> received.bytes().length)
                .containsExactly(1, 2, 3, LARGE);
        assertThat(caller.disconnected).containsExactlyInAnyOrder(byAddress, byPort);
        assertThat(Stream.concat(caller.disconnected.stream(), server.disconnected.stream()))
                .allMatch(peer -> peer.state() == ConnectionState.CLOSED);
    }

    @Test
    void theEndOfAConnectionByHostAndPortIsHeardOfLongBeforeThePeerTimeout() {
        Node caller = node(Testbed.options().peerTimeout(Duration.ofMinutes(10)), Node.options());
        Node server = node();
        InetSocketAddress at = listen(server);
        Peer peer = connected(caller.endpoint.openConnection(hostOf(at), at.getPort()));
        bed.until(() -> !server.connected.isEmpty());
        // This outlasts several heartbeats, and takes no time.
        if (kind.isSimulated()) bed.pass(Duration.ofSeconds(50));
        assertThat(peer.state()).isEqualTo(ConnectionState.CONNECTED);
        server.connected.getFirst().abort();
        bed.until(() -> !caller.disconnected.isEmpty());

        assertThat(peer.failure().orElseThrow().kind()).isEqualTo(RdmaException.Kind.DISCONNECTED);
    }

    @Test
    void anEndpointMayOpenConnectionsToItself() {
        Node node = node();
        Peer first = connected(node.endpoint.openConnection(node.endpoint.address()));
        Peer second = connected(node.endpoint.openConnection(node.endpoint.address()));
        first.close();
        second.trySend(new byte[1]);
        node.awaitSuccesses(1);

        assertThat(node.received.getFirst().sender()).isSameAs(second).isNotSameAs(first);
    }

    @Test
    void aClosedListenerFreesItsPortAndKeepsItsPeersAndTheOtherListeners() {
        Node caller = node();
        Node server = node();
        InetSocketAddress closing = listen(server);
        InetSocketAddress staying = listen(server);
        Peer peer = connected(caller.endpoint.connect(hostOf(closing), closing.getPort()));

        assertThat(server.endpoint.closeListener(closing)).isTrue();
        assertThat(server.endpoint.closeListener(closing)).isFalse();
        assertThatThrownBy(() -> connected(caller.endpoint.openConnection(hostOf(closing), closing.getPort())))
                .hasMessageContaining("Cannot connect");
        connected(caller.endpoint.openConnection(hostOf(staying), staying.getPort()));
        peer.trySend(new byte[1]);
        caller.awaitSuccesses(1);
        assertThat(server.endpoint.listen(closing)).isEqualTo(closing);
    }

    @Test
    void aPeerTellsItsHostHoweverItHasConnected() {
        Node caller = node();
        Node server = node();
        InetSocketAddress at = listen(server);
        Peer byAddress = caller.endpoint.openConnection(server.endpoint.address());
        assertThat(byAddress.remoteHost()).isEmpty();
        connected(byAddress);
        bed.until(() -> server.connected.size() == 1);
        Peer byPort = connected(caller.endpoint.openConnection(hostOf(at), at.getPort()));
        bed.until(() -> server.connected.size() == 2);

        assertThat(byPort.remoteHost()).contains(at.getAddress());
        assertThat(server.connected.getLast().remoteHost()).contains(bed.addressOf(caller.context));
        assertThat(byAddress.remoteHost()).isEqualTo(hostByDatagram(server));
        // Without UD the handshake runs over TCP, and within one host the kernel dials an address from that same
        // address.
        boolean isDialedFromServersAddress = kind == Testbed.Kind.RXE && !has(Capability.UD_QUEUE_PAIRS);
        assertThat(server.connected.getFirst().remoteHost())
                .isEqualTo(hostByDatagram(isDialedFromServersAddress ? server : caller));
    }

    /** Soft-RoCE has addresses of its own, while TCP runs on loopback. An InfiniBand port has no IP address. */
    private Optional<InetAddress> hostByDatagram(Node node) {
        if (kind != Testbed.Kind.RXE) return Optional.of(bed.addressOf(node.context));
        LocalPath path = bed.deviceOf(node.context).defaultPath();
        return path.port().linkLayer() == LinkLayer.ETHERNET
                ? Optional.of(path.gid().gid().toInetAddress())
                : Optional.empty();
    }
}
