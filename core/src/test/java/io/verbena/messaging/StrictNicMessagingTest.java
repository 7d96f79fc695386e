package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.sim.Simulation;
import io.verbena.sim.StrictNic;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One endpoint with many peers, on NICs whose control calls are slow. No poll may stall. */
@ParameterizedClass
@EnumSource(StrictNic.class)
class StrictNicMessagingTest {
    private static final int CROWD = 40;

    private final Simulation simulation = Simulation.withSeed(1);
    private final List<Node> nodes = new ArrayList<>();
    private final Testbed bed;

    StrictNicMessagingTest(StrictNic nic) {
        bed = new Testbed(simulation).withDevices(nic.withoutLockLimit());
    }

    private Node node() {
        return node(bed.newContext());
    }

    private Node node(Context context) {
        nodes.add(new Node(bed, context, Node.options()));
        return nodes.getLast();
    }

    private Device deviceOf(Node node) {
        return bed.deviceOf(node.context);
    }

    @AfterEach
    void noPollHasStalled() {
        try (bed) {
            assertThat(Duration.ofNanos(bed.longestPollNanos)).isLessThanOrEqualTo(Duration.ofMillis(10));
            nodes.forEach(node -> node.endpoint.abort());
        }
    }

    private static void assertOnNic(Peer peer) {
        assertThat(peer.path().orElseThrow().toString()).startsWith("sim");
    }

    private List<Node> connectCrowdTo(Node server) {
        List<Node> crowd = Stream.generate(this::node).limit(CROWD).toList();
        List<Peer> peers = crowd.stream()
                .map(client -> client.endpoint.connect(server.endpoint.address()))
                .toList();
        bed.until(() -> server.connected.size() == CROWD);
        peers.forEach(StrictNicMessagingTest::assertOnNic);
        return crowd;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLargeMessageTakesNoKernelCallAndLeavesNoKeyBehind(boolean isRefused) {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        List<String> packets = new ArrayList<>();
        try (Lease message = near.context.lease(100_000);
                Lease tooSmall = far.context.lease(1)) {
            if (isRefused) far.buffers = _ -> tooSmall.slice(0, 1);
            Runnable burst = () -> {
                near.results.clear();
                for (int i = 0; i < 50; i++) peer.trySend(message);
                bed.until(() -> near.results.size() == 50);
            };
            for (int i = 0; i < 3; i++) burst.run();
            long calls = kernelCalls();
            simulation.observe(packet -> packets.add(packet.kind()));

            burst.run();

            assertThat(kernelCalls()).isEqualTo(calls);
        }
        assertThat(near.results).allMatch(result -> (result.failure() != null) == isRefused);
        int windows = deviceOf(near).supports(Capability.MEMORY_WINDOWS) ? 50 : 0;
        // A refusal may come before its message has got a window.
        assertThat(Collections.frequency(packets, "SEND_ONLY_WITH_INVALIDATE"))
                .isBetween(isRefused ? windows / 2 : windows, windows);
        assertThat(Collections.frequency(packets, "READ_REQUEST") > 0).isEqualTo(windows > 0 && !isRefused);
    }

    private long kernelCalls() {
        return nodes.stream()
                .mapToLong(node -> deviceOf(node).counters().get("kernel.calls"))
                .sum();
    }

    @Test
    void aLargeMessageTravelsInFramesIfTheNicHasNoWindowLeft() {
        Node near = node(bed.newContext(
                Testbed.options(),
                simulation.newDevice(StrictNic.CONNECTX
                        .options()
                        .limits(Map.of(Limit.MEMORY_WINDOWS, 1L))
                        .build())));
        Node far = node();
        var _ = deviceOf(near).newDomain().newMemoryWindow();

        near.connect(far).trySend(Node.bytes(1, 100_000));

        near.awaitSuccesses(1);
        assertThat(far.received).extracting(Node.Received::bytes).containsExactly(Node.bytes(1, 100_000));
    }

    @Test
    void aCrowdConnectsAndClosesAtOnce() {
        Node server = node();
        List<Node> crowd = connectCrowdTo(server);

        crowd.forEach(client -> client.endpoint.peers().forEach(Peer::close));
        bed.until(() -> server.disconnected.size() == CROWD);

        assertThat(server.disconnected).allMatch(peer -> peer.state() == ConnectionState.CLOSED);
    }

    @Test
    void aCrowdDiesInMidMessageAndTakesNoReceiveWithIt() {
        Node server = node();
        List<Node> crowd = connectCrowdTo(server);
        for (Node client : crowd) {
            simulation.dropNext(packet -> packet.kind().startsWith("SEND_LAST"));
            client.endpoint.peers().getFirst().trySend(Node.bytes(1, 8000));
            client.endpoint.poll();
            simulation.crash(deviceOf(client));
        }
        assertThat(simulation.counters().get("dropped.chosen")).isEqualTo(CROWD);

        bed.until(() -> server.disconnected.size() == CROWD);

        assertThat(deviceOf(server).counters().get("receives.lost")).isZero();
        assertThat(server.leasedBytes()).isZero();
    }

    @Test
    void hostsThatDoNotAnswerArpHoldUpNoOtherPeer() {
        Node caller = node();
        Node live = node();
        Peer peer = caller.connect(live);
        List<Peer> dialled = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            Node dead = node(bed.newContext(Testbed.options(), simulation.newDevice()));
            simulation.cut(deviceOf(dead), deviceOf(caller));
            dialled.add(caller.endpoint.connect(dead.endpoint.address()));
        }

        while (!dialled.stream().allMatch(each -> each.state().hasEnded())) {
            long sentAt = simulation.nanoTime();
            int before = live.received.size();
            peer.trySend(new byte[8]);
            bed.until(() -> live.received.size() > before);
            assertThat(Duration.ofNanos(simulation.nanoTime() - sentAt)).isLessThan(Duration.ofMillis(20));
            bed.pass(Duration.ofMillis(50));
        }

        // Without UD the handshake goes by TCP, which never gets as far as the NIC.
        assertThat(deviceOf(caller).counters().get("kernel.neighbour_timeouts") > 0)
                .isEqualTo(deviceOf(caller).supports(Capability.UD_QUEUE_PAIRS));
    }

    @Test
    void aNicThatWasDownAtTheStartIsUsedOnceItIsUp() {
        Node client = node();
        Device late = simulation.newDevice(StrictNic.CONNECTX.withoutLockLimit());
        simulation.setPortUp(late, false);
        Node server = node(bed.newContext(Testbed.options(), late));
        EndpointAddress before = server.endpoint.address();

        simulation.setPortUp(late, true);
        bed.until(() -> !server.endpoint.address().equals(before));

        assertOnNic(client.connect(server));
    }
}
