package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.pool.Adapter;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Testbed;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What {@code auto} does on a host with NICs. {@code SoftRoceTest} runs it in the rig's guest. */
class AutoOnNicsChecks {
    private static final List<Integer> SIZES = List.of(8, MessagingContract.LARGE, 0, 5000);

    private final Testbed bed = new Testbed(Testbed.Kind.RXE);
    private final List<Node> nodes = new ArrayList<>();

    private Node node(String device) {
        nodes.add(new Node(bed, bed.newContextOn(device, Testbed.options()), Node.options()));
        return nodes.getLast();
    }

    @AfterEach
    void close() {
        try (bed) {
            for (Node node : nodes) node.endpoint.peers().forEach(Peer::abort);
        }
    }

    private static ChosenPath pathOf(Peer peer) {
        return peer.path().orElseThrow();
    }

    @Test
    void oneEndpointServesAPeerOnShmAndOneOnANicAtOnce() {
        Node server = node("auto");
        server.onMessage = message -> message.sender().trySend(message.toByteArray());
        List<Node> clients = List.of(node("auto"), node("rxe1"));
        List<Peer> peers =
                clients.stream().map(client -> client.connect(server)).toList();
        assertThat(pathOf(server.peerFor(clients.getFirst())).device()).isEqualTo("shm");
        assertThat(pathOf(server.peerFor(clients.getLast())).device()).startsWith("rxe");

        for (int size : SIZES) {
            for (int i = 0; i < peers.size(); i++) peers.get(i).trySend(Node.bytes(i, size));
        }
        bed.until(() -> clients.stream().allMatch(client -> client.received.size() == SIZES.size()));

        server.awaitSuccesses(clients.size() * SIZES.size());
        for (int i = 0; i < clients.size(); i++) {
            int seed = i;
            assertThat(clients.get(i).received)
                    .extracting(Node.Received::bytes)
                    .containsExactlyElementsOf(
                            SIZES.stream().map(size -> Node.bytes(seed, size)).toList());
        }
    }

    @Test
    void withoutShmAutoTakesANicBeforeUdp() {
        Node server = node("udp,rxe0");
        Peer peer = node("auto").connect(server);
        assertThat(pathOf(peer).device()).startsWith("rxe");
        assertThat(pathOf(peer).passedOver()).contains("shm: the peer does not use shm");
        assertThat(pathOf(server.connected.getFirst()).device()).isEqualTo("rxe0");

        // The NIC was a choice: udp works too.
        var onlyUdp = new EndpointAddress(server.endpoint.address().address.only(Set.of(Adapter.Kind.UDP)));
        Peer other = node("auto").endpoint.connect(onlyUdp);
        bed.until(() -> other.state() != ConnectionState.CONNECTING);
        assertThat(pathOf(other).device()).startsWith("udp");
    }
}
