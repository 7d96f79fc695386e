package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Connects while either end is slow or busy, in the simulator. Each test runs by address and by host and port. */
@ParameterizedClass
@ValueSource(booleans = {false, true})
class ConnectUnderLoadTest {
    private static final int CALLERS = 2 * HandshakeBacklog.MAX_WITHOUT_HELLO + 50;

    private final boolean isByTcp;

    ConnectUnderLoadTest(boolean isByTcp) {
        this.isByTcp = isByTcp;
    }

    /** Returns a function that connects a node to the listener. Its result gives the peer, once that is known. */
    private Function<Node, Supplier<Peer>> dialerOf(Testbed bed, Node listener) {
        InetSocketAddress address = listener.endpoint.listen(new InetSocketAddress(bed.addressOf(listener.context), 0));
        return caller -> {
            if (!isByTcp) {
                Peer peer = caller.endpoint.connect(listener.endpoint.address());
                return () -> peer;
            }
            PendingPeer pending = caller.endpoint.connect(address.getAddress().getHostAddress(), address.getPort());
            return pending::peer;
        };
    }

    private static Context twoDevices(Testbed bed) {
        return bed.newContext(Testbed.options(), bed.simulation.newDevice(), bed.simulation.newDevice());
    }

    @Test
    @Tag("slow")
    void manySlowCallersAtASlowListenerAllGetTheBestPathAndCanSend() {
        Simulation.check(1, simulation -> {
            simulation.setConditions(Conditions.builder().loss(0.01).build());
            try (var bed = new Testbed(simulation)) {
                Node listener = new Node(bed, Node.options().maxPeers(CALLERS));
                Function<Node, Supplier<Peer>> dialer = dialerOf(bed, listener);
                Context host = twoDevices(bed);
                List<Node> callers = Stream.generate(() ->
                                new Node(bed, host, Node.options().maxPeers(1).receiveDepth(2)))
                        .limit(CALLERS)
                        .toList();

                callers.forEach(Node::stopPolling);
                List<Supplier<Peer>> peers = new ArrayList<>();
                for (Node caller : callers) {
                    peers.add(dialer.apply(caller));
                    bed.pass(Duration.ofMillis(5));
                    caller.endpoint.poll();
                }
                bed.pass(Duration.ofMillis(simulation.random().nextInt(1100, 2000)));
                // By TCP they have yet to send their hellos, so most must make way. By datagram they wait side by side.
                assertThat(listener.endpoint.counters().get(isByTcp ? "handshakes.expired" : "handshakes.unconfirmed"))
                        .isGreaterThan(HandshakeBacklog.MAX_WITHOUT_HELLO);
                listener.stopPolling();
                callers.forEach(Node::startPolling);
                bed.pass(Duration.ofMillis(simulation.random().nextInt(1100, 3000)));
                listener.startPolling();
                bed.until(() ->
                        callers.stream().allMatch(caller -> caller.connected.size() + caller.disconnected.size() > 0));

                for (Supplier<Peer> peer : peers) {
                    assertThat(peer.get().failure()).isEmpty();
                    assertThat(peer.get().path().orElseThrow().passedOver()).isEmpty();
                    peer.get().trySend(new byte[1]);
                }
                callers.forEach(caller -> caller.awaitSuccesses(1));
                assertThat(listener.connected).hasSize(CALLERS);
                assertThat(listener.disconnected).isEmpty();
                Stream.concat(callers.stream(), Stream.of(listener)).forEach(node -> node.endpoint.abort());
            }
        });
    }

    /** The listener's device acknowledges the probe by itself, which the caller must not take for a commitment. */
    @Test
    void aListenerThatPausesDuringTheProbeNeitherConnectsItsCallerNorCostsItThePath() {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node listener = new Node(bed);
            Node caller = new Node(bed, twoDevices(bed), Node.options());
            Supplier<Peer> peer = dialerOf(bed, listener).apply(caller);
            pauseAtProbeOf(caller, listener, bed);

            bed.pass(Duration.ofSeconds(8));
            assertThat(caller.connected).isEmpty();
            listener.startPolling();
            bed.until(() -> !listener.connected.isEmpty());

            assertThat(peer.get().path().orElseThrow().passedOver()).isEmpty();
        }
    }

    @Test
    void aListenerKeepsItsCommitmentBeyondItsOwnConnectTimeout() {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node listener = new Node(
                    bed, bed.newContext(Testbed.options().connectTimeout(Duration.ofSeconds(1))), Node.options());
            Node caller = new Node(bed);
            Supplier<Peer> peer = dialerOf(bed, listener).apply(caller);
            pauseAtProbeOf(caller, caller, bed);

            bed.pass(Duration.ofSeconds(4));
            assertThat(listener.connected).isEmpty();
            caller.startPolling();
            bed.until(() -> !caller.connected.isEmpty());
            peer.get().trySend(new byte[1]);

            caller.awaitSuccesses(1);
            assertThat(listener.endpoint.counters().get("handshakes.expired")).isZero();
        }
    }

    @Test
    void aCallerWhoseHandshakeHasExpiredBeginsAgain() {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node listener = new Node(
                    bed, bed.newContext(Testbed.options().connectTimeout(Duration.ofSeconds(1))), Node.options());
            Node caller = new Node(bed);
            Supplier<Peer> peer = dialerOf(bed, listener).apply(caller);
            bed.until(() -> listener.endpoint.counters().get("handshakes.unconfirmed") == 1);
            caller.stopPolling();

            bed.until(() -> listener.endpoint.counters().get("handshakes.expired") == 1);
            caller.startPolling();
            bed.until(() -> !caller.connected.isEmpty());
            peer.get().trySend(new byte[1]);

            caller.awaitSuccesses(1);
        }
    }

    @Test
    void aListenerThatIsPausedForLongerThanItsCommitmentStillTakesEveryCallerThatHasConnected() {
        try (var bed = new Testbed(Testbed.Kind.SIMULATED)) {
            Node listener = new Node(bed);
            Function<Node, Supplier<Peer>> dialer = dialerOf(bed, listener);
            List<Node> callers = Stream.generate(
                            () -> new Node(bed, Node.options().maxPeers(1).receiveDepth(2)))
                    .limit(80)
                    .toList();
            for (Node caller : callers) {
                var _ = dialer.apply(caller);
                pauseAtProbeOf(caller, caller, bed);
            }
            bed.pass(Duration.ofMillis(1));
            listener.stopPolling();
            callers.forEach(Node::startPolling);

            bed.pass(Duration.ofSeconds(21));
            assertThat(callers).allMatch(caller -> caller.connected.size() == 1);
            listener.startPolling();
            bed.pass(Duration.ofSeconds(1));

            assertThat(listener.connected).hasSize(callers.size());
        }
    }

    /** Runs until the sender's probe is on its way, and stops polling the other node before that has arrived. */
    private static void pauseAtProbeOf(Node sender, Node paused, Testbed bed) {
        var isProbing = new AtomicBoolean();
        bed.simulation.observe(packet -> {
            if (packet.source().equals(bed.deviceOf(sender.context)) && packet.payloadBytes() >= 1024)
                isProbing.set(true);
        });
        bed.until(isProbing::get);
        paused.stopPolling();
    }
}
