package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.sim.Conditions;
import io.verbena.sim.PacketDump;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Scripted faults of connecting and of paths, in the simulator. */
class HandshakeFaultTest {
    private final Simulation simulation = Simulation.withSeed(1);
    private final Testbed bed = new Testbed(simulation);

    @AfterEach
    void close() {
        bed.close();
    }

    private Node node(SimulatedDeviceOptions.Builder device) {
        return new Node(
                bed,
                bed.newContext(Testbed.options().device("sim"), simulation.newDevice(device.build())),
                Node.options());
    }

    /** Drops the hello, the acknowledgement, the offer, the answer, or a packet of the probes or the confirmation. */
    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 4, 5, 6, 7, 8, 9})
    void losingAnyOnePacketStillMakesOneConnection(int which) {
        Node near = new Node(bed);
        Node far = new Node(bed);
        var seen = new AtomicInteger();
        simulation.dropNext(_ -> seen.incrementAndGet() == which);
        near.endpoint.connect(far.endpoint.address()).trySend(new byte[1]);
        near.awaitSuccesses(1);
        bed.pass(Duration.ofSeconds(15));

        assertThat(simulation.counters().get("dropped.chosen")).isOne();
        assertThat(List.of(near, far)).allMatch(node -> node.connected.size() == 1 && node.disconnected.isEmpty());
    }

    @Test
    void crossingHandshakesWithLossAndLateRepetitionsMakeOneConnection() {
        Simulation.check(200, seeded -> {
            seeded.setConditions(Conditions.builder()
                    .loss(0.2)
                    .duplication(0.3)
                    .reordering(0.3)
                    .lateness(Duration.ofMillis(60))
                    .build());
            try (var hosts = new Testbed(seeded)) {
                Node near = new Node(hosts, Node.options().receiveDepth(4));
                Node far = new Node(hosts, Node.options().receiveDepth(4));
                near.endpoint.connect(far.endpoint.address()).trySend(new byte[1]);
                hosts.pass(Duration.ofNanos(
                        seeded.random().nextInt(1 << seeded.random().nextInt(26))));
                far.endpoint.connect(near.endpoint.address()).trySend(new byte[1]);
                near.awaitSuccesses(1);
                far.awaitSuccesses(1);
                hosts.pass(Duration.ofSeconds(12));

                assertThat(seeded.counters().get("packets.duplicated")).isPositive();
                for (Node node : List.of(near, far)) {
                    assertThat(node.connected).hasSize(1);
                    assertThat(node.disconnected).isEmpty();
                    assertThat(node.endpoint.counters().get("handshakes.unconfirmed"))
                            .isZero();
                }
            }
        });
    }

    @Test
    void unconfirmedConnectionsAreCappedAndExpire() {
        Node server = new Node(bed);
        Context callerContext = bed.newContext();
        simulation.cut(bed.deviceOf(server.context), bed.deviceOf(callerContext));
        List<Node> callers = Stream.generate(() ->
                        new Node(bed, callerContext, Node.options().maxPeers(1).receiveDepth(1)))
                .limit(HandshakeBacklog.MAX_WITHOUT_HELLO + 20)
                .toList();
        callers.forEach(caller -> caller.endpoint.connect(server.endpoint.address()));
        bed.until(() -> server.endpoint.counters().get("handshakes.deferred") > 0);
        callers.forEach(Node::stopPolling);
        assertThat(server.endpoint.counters().get("handshakes.unconfirmed"))
                .isEqualTo(HandshakeBacklog.MAX_WITHOUT_HELLO);

        new Node(bed).connect(server);
        bed.pass(Duration.ofSeconds(11));
        assertThat(server.endpoint.counters().get("handshakes.unconfirmed")).isZero();
        assertThat(server.endpoint.counters().get("handshakes.expired"))
                .isGreaterThanOrEqualTo(HandshakeBacklog.MAX_WITHOUT_HELLO);
    }

    /** Leaves the listener committed to a call that its caller has given up, with that many goodbyes lost. */
    private void abandonCall(Node caller, Node listener, int lostGoodbyes) {
        var isCommitted = new AtomicBoolean();
        simulation.observe(packet -> isCommitted.compareAndSet(
                false, packet.source().equals(bed.deviceOf(listener.context)) && packet.payloadBytes() >= 1024));
        Peer peer = caller.endpoint.connect(listener.endpoint.address());
        bed.until(isCommitted::get);
        for (int i = 0; i < lostGoodbyes; i++)
            simulation.dropNext(packet -> PacketDump.describe(packet).contains("5652424e0204"));
        peer.abort();
        bed.pass(Duration.ofSeconds(2));
        assertThat(simulation.counters().get("dropped.chosen")).isEqualTo(lostGoodbyes);
    }

    @Test
    void aLostGoodbyeIsRepeatedSoThatItsCallerHoldsNoPlace() {
        Node listener = new Node(bed, Node.options().maxPeers(1));
        abandonCall(new Node(bed), listener, 2);

        assertThat(new Node(bed).connect(listener).state()).isEqualTo(ConnectionState.CONNECTED);
    }

    @Test
    void anAbandonedCallNeverReplacesTheConnectionThatFollowedIt() {
        Node caller = new Node(bed);
        Node listener = new Node(bed);
        abandonCall(caller, listener, 4);
        assertThat(listener.endpoint.counters().get("handshakes.unconfirmed")).isOne();

        var _ = caller.connect(listener);
        listener.endpoint.stopAccepting();
        bed.pass(Duration.ofSeconds(1));

        assertThat(listener.connected).extracting(Peer::state).containsExactly(ConnectionState.CONNECTED);
    }

    @Test
    void aDeadPathIsPassedOverWithItsReasonAndThenRemembered() {
        Device first = simulation.newDevice();
        Context twoRails = bed.newContext(Testbed.options(), first, simulation.newDevice());
        Node far = new Node(bed);
        simulation.cut(first, bed.deviceOf(far.context));
        Node near = new Node(bed, twoRails, Node.options());

        assertThat(near.connect(far).path().orElseThrow())
                .hasToString("sim1 (sim0: a probe of full size got no answer)");
        assertThat(far.peerFor(near).path().orElseThrow())
                .hasToString("sim2 (sim0: a probe of full size got no answer)");
        long before = simulation.nanoTime();
        assertThat(new Node(bed, twoRails, Node.options())
                        .connect(far)
                        .path()
                        .orElseThrow()
                        .toString())
                .contains("a moment ago");
        assertThat(simulation.nanoTime() - before).isLessThan(10_000_000);
    }

    @Test
    void aPathThatDropsOnlyFullPacketsFailsItsProbe() {
        Device first = simulation.newDevice();
        Node near = new Node(bed, bed.newContext(Testbed.options(), first, simulation.newDevice()), Node.options());
        Node far = new Node(bed);
        for (int i = 0; i < 100; i++)
            simulation.dropNext(packet -> packet.source().equals(first) && packet.payloadBytes() > 1000);

        Peer peer = near.connect(far);
        assertThat(peer.path().orElseThrow()).hasToString("sim1 (sim0: a probe of full size got no answer)");
        assertThat(far.connected).hasSize(1);
    }

    @Test
    void aPeerThatIsSlowToPollStillGetsTheBestPath() {
        Node near = new Node(
                bed, bed.newContext(Testbed.options(), simulation.newDevice(), simulation.newDevice()), Node.options());
        Node far = new Node(bed);
        far.stopPolling();
        near.endpoint.connect(far.endpoint.address());
        bed.pass(Duration.ofSeconds(3));
        far.startPolling();

        assertThat(near.connect(far).path().orElseThrow()).hasToString("sim0");
    }

    @Test
    void byDefaultAPauseOfThreeSecondsLosesNothingAndADeadPeerIsReportedWithinTen() {
        Node near = new Node(bed);
        Node far = new Node(bed);
        Peer peer = near.connect(far);
        simulation.pause(bed.deviceOf(far.context), Duration.ofMillis(4900));
        for (int i = 0; i < 50; i++) peer.trySend(new byte[i * 500]);
        near.awaitSuccesses(50);
        assertThat(simulation.nanoTime()).isGreaterThan(4_900_000_000L);

        simulation.crash(bed.deviceOf(far.context));
        long crashedAt = simulation.nanoTime();
        bed.until(() -> !near.disconnected.isEmpty());
        assertThat(Duration.ofNanos(simulation.nanoTime() - crashedAt))
                .isBetween(Duration.ofSeconds(5), Duration.ofSeconds(10));
    }

    @Test
    void queuesAreFittedToADeviceWithLowLimits() {
        var limits = Map.of(
                Limit.QUEUE_DEPTH, 2L,
                Limit.COMPLETION_QUEUE_CAPACITY, 32L,
                Limit.SHARED_RECEIVE_QUEUE_DEPTH, 3L,
                Limit.PIECES, 1L,
                Limit.MESSAGE_BYTES, 16_384L);
        Node small = node(SimulatedDeviceOptions.builder().limits(limits).mtu(Mtu.MTU_256));
        Node usual = new Node(bed);
        for (Peer peer : List.of(small.connect(usual), usual.peerFor(small))) {
            for (int i = 0; i < 40; i++) peer.trySend(Node.bytes(i, i * 1000));
        }
        for (Node node : List.of(small, usual)) node.awaitSuccesses(40);
        for (Node node : List.of(small, usual))
            assertThat(node.received.getLast().bytes()).isEqualTo(Node.bytes(39, 39_000));
    }

    @Test
    void aDeviceThatLacksWhatMessagingNeedsSaysSo() {
        assertThatThrownBy(() -> node(SimulatedDeviceOptions.builder().limits(Map.of(Limit.MESSAGE_BYTES, 4096L))))
                .hasMessageContaining("lacks messages of 8256 bytes");
    }

    @Test
    void runningOutOfQueuePairsIsACleanFailure() {
        Node scarce = node(SimulatedDeviceOptions.builder().limits(Map.of(Limit.QUEUE_PAIRS, 2L)));
        Peer first = new Node(bed).connect(scarce);
        Node late = new Node(bed);
        Peer refused = late.endpoint.connect(scarce.endpoint.address());
        bed.until(() -> refused.state().hasEnded());
        assertThat(refused.failure().orElseThrow())
                .hasMessageContaining("at the peer")
                .hasMessageContaining("queue pair");

        first.close();
        bed.until(() -> !scarce.disconnected.isEmpty());
        late.connect(scarce);
    }
}
