package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ConnectionContractTest extends MessagingContract {
    private PendingPeer connectByTcp(Node from, Node to) {
        InetSocketAddress listening = to.endpoint.listen(new InetSocketAddress(bed.addressOf(to.context), 0));
        return from.endpoint.connect(listening.getAddress().getHostAddress(), listening.getPort());
    }

    @Test
    void connectingAgainByAnyMeansReusesThePeer() {
        Node near = node();
        Node far = node();
        PendingPeer pending = connectByTcp(near, far);
        bed.until(pending::isDone);
        PendingPeer back = connectByTcp(far, near);
        bed.until(back::isDone);

        assertThat(near.endpoint.connect(
                        EndpointAddress.parse(far.endpoint.address().toString())))
                .isSameAs(pending.peer());
        assertThat(near.connected).containsExactly(pending.peer());
        assertThat(far.connected).containsExactly(back.peer());
        assertThat(pending.peer().path().orElseThrow().passedOver()).isEmpty();
    }

    @Test
    void bothEndsConnectingAtOnceMakeOneConnection() {
        for (int round = 0; round < 3; round++) {
            Node near = node();
            Node far = node();
            Peer there = near.endpoint.connect(far.endpoint.address());
            Peer back = far.endpoint.connect(near.endpoint.address());
            there.trySend(new byte[1]);
            back.trySend(new byte[2]);
            near.awaitSuccesses(1);
            far.awaitSuccesses(1);
            bed.pass(Duration.ofMillis(50));

            assertThat(near.connected).containsExactly(there);
            assertThat(far.connected).containsExactly(back);
            assertThat(List.of(there.state(), back.state())).containsOnly(ConnectionState.CONNECTED);
        }
    }

    @Test
    void aReceiverThatUsedToAnswerAndStopsPollingStillAcknowledges() {
        Node near = node();
        Node far = node();
        Peer there = near.connect(far);
        far.stopPolling();
        for (int round = 1; round <= 5; round++) {
            int sent = round;
            there.trySend(new byte[1]);
            bed.until(() -> far.received.size() == sent || (far.endpoint.poll() > 0 && far.received.size() == sent));
            if (round < 5) far.peerFor(near).trySend(new byte[1]);
        }

        near.awaitSuccesses(5);
    }

    @Test
    void anEndpointConnectsToItself() {
        Node node = node();
        Peer self = node.connect(node);
        self.trySend(new byte[1]);
        self.trySend(Node.bytes(1, LARGE));
        self.close();
        bed.until(() -> !node.disconnected.isEmpty());

        node.awaitSuccesses(2);
        assertThat(node.received.getLast().bytes()).isEqualTo(Node.bytes(1, LARGE));
        assertThat(node.received).extracting(Node.Received::sender).containsOnly(self);
        assertThat(self.state()).isEqualTo(ConnectionState.CLOSED);
    }

    @Test
    void aHelloForAnotherIdentityIsIgnoredAndConnectingTimesOut() {
        Node near = node(Testbed.options().connectTimeout(Testbed.SHORT_TIMEOUT), Node.options());
        Node far = node();
        byte[] earlier = far.endpoint.address().toBytes();
        earlier[5]++;
        Peer peer = near.endpoint.connect(EndpointAddress.fromBytes(earlier));
        peer.trySend(new byte[LARGE]);
        bed.until(() -> !near.disconnected.isEmpty());

        assertThat(near.results).hasSize(1);
        // Without UD, as on tcp, nothing waits for an answer once the TCP handshake has been refused.
        boolean waitsForDatagram = kind.isSimulated() && has(Capability.UD_QUEUE_PAIRS);
        if (kind == Testbed.Kind.TCP || kind.isSimulated() || !has(Capability.UD_QUEUE_PAIRS))
            assertFailed(
                    near.results.getFirst(),
                    waitsForDatagram ? RdmaException.Kind.TIMED_OUT : RdmaException.Kind.UNAVAILABLE,
                    "another endpoint has that port");
        else assertFailed(near.results.getFirst(), RdmaException.Kind.TIMED_OUT, "no answer");
        assertThat(far.endpoint.counters().get("handshakes.misdirected")).isPositive();
        assertThat(far.connected).isEmpty();
    }

    @Test
    void onlyWhoKnowsTheSecretConnectsByEitherRoute() {
        Node guarded = node(Testbed.options().secret(Secret.of("right")), Node.options());
        Node wrong = node(Testbed.options().secret(Secret.of("wrong")), Node.options());
        Node without = node();
        Map<String, List<Node>> refusals = Map.of(
                "another secret", List.of(wrong, guarded),
                "needs a secret", List.of(without, guarded),
                "has no secret", List.of(guarded, without));
        refusals.forEach((words, ends) -> {
            Peer peer = ends.getFirst().endpoint.connect(ends.getLast().endpoint.address());
            PendingPeer pending = connectByTcp(ends.getFirst(), ends.getLast());
            bed.until(() -> peer.state().hasEnded() && pending.isDone());
            assertThat(peer.failure().orElseThrow()).hasMessageContaining(words);
            assertThatThrownBy(pending::peer).hasMessageContaining(words);
        });
        assertThat(guarded.connected).isEmpty();

        PendingPeer friend = connectByTcp(node(Testbed.options().secret(Secret.of("right")), Node.options()), guarded);
        bed.until(friend::isDone);
        assertThat(friend.peer().state()).isEqualTo(ConnectionState.CONNECTED);
    }

    @Test
    void aFullEndpointSaysSoAndTakesPeersAgainWhenOneHasLeft() {
        Node full = node(Node.options().maxPeers(1));
        Node first = node();
        Node second = node();
        Peer leaving = first.connect(full);
        Peer refused = second.endpoint.connect(full.endpoint.address());
        bed.until(() -> refused.state().hasEnded());
        assertThat(refused.failure().orElseThrow()).hasMessageContaining("maxPeers");
        assertThatThrownBy(() -> full.endpoint.connect(second.endpoint.address()))
                .hasMessageContaining("maxPeers");

        leaving.close();
        bed.until(() -> !full.disconnected.isEmpty());
        second.connect(full);
    }

    @Test
    void closingFromBothEndsAtOnceDeliversAllThatEitherAccepted() {
        Node near = node();
        Node far = node();
        List<Peer> ends = List.of(near.connect(far), far.peerFor(near));
        for (int i = 0; i < 200; i++) {
            for (Peer end : i % 2 == 0 ? ends : ends.subList(0, 1)) end.trySend(new byte[i % 50 == 0 ? LARGE : 3000]);
        }
        ends.forEach(Peer::close);
        assertThatThrownBy(() -> ends.getFirst().trySend(new byte[1]))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("closing");
        bed.until(() -> near.disconnected.size() + far.disconnected.size() == 2);

        near.awaitSuccesses(200);
        far.awaitSuccesses(100);
        assertThat(far.received).hasSize(200);
        assertThat(near.received).hasSize(100);
        assertThat(ends).extracting(Peer::state).containsOnly(ConnectionState.CLOSED);
    }

    @Test
    void aPeerThatIsClosedWhileConnectingStillDeliversAndItsSuccessorComesAfterIt() {
        Node near = node();
        Node far = node();
        Peer first = near.endpoint.connect(far.endpoint.address());
        first.trySend(new byte[LARGE]);
        first.close();
        Peer second = near.endpoint.connect(far.endpoint.address());
        second.trySend(new byte[1]);
        near.awaitSuccesses(2);

        assertThat(far.received).extracting(message -> message.bytes().length).containsExactly(LARGE, 1);
        assertThat(List.of(first.state(), second.state()))
                .containsExactly(ConnectionState.CLOSED, ConnectionState.CONNECTED);
    }

    @Test
    void closingGivesUpOnAPeerThatTakesNothing() {
        Node near = node(Node.options().closeTimeout(Duration.ofMillis(200)));
        Node far = node();
        Peer peer = near.connect(far);
        peer.trySend(new byte[LARGE]);
        near.endpoint.close();

        assertFailed(near.results.getFirst(), RdmaException.Kind.TIMED_OUT, "closeTimeout");
        assertThatThrownBy(near.endpoint::poll).hasMessageContaining("closed");
        assertThatThrownBy(() -> peer.trySend(new byte[1])).isInstanceOf(RdmaException.class);
    }

    @Test
    void anEndpointClosesWhileItsIdlePeerIsNotPollingAndThatPeerLaterSeesACleanEnd() {
        Node near = node(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT), Node.options());
        Node far = node();
        Peer peer = near.connect(far);
        near.stopPolling();
        near.endpoint.close();
        bed.until(() -> !far.disconnected.isEmpty());

        assertThat(List.of(peer.state(), far.peerFor(near).state())).containsOnly(ConnectionState.CLOSED);
    }

    @Test
    void aFailedPeerFailsEachSendOnceAndOthersDoNotNotice() {
        Node near = node(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT), Node.options());
        Node doomed = node();
        Node other = node();
        Peer bystander = near.connect(other);
        long ownReceives = takenByReceives(near, "pool.leased_bytes");
        Peer peer = near.connect(doomed);
        doomed.peerFor(near).abort();
        List<Long> handles = IntStream.range(0, 100)
                .mapToObj(i -> peer.trySend(new byte[i % 10 == 0 ? LARGE : 1000]))
                .toList();
        bed.until(() -> !near.disconnected.isEmpty());

        assertThat(near.results).extracting(Node.Result::handle).isEqualTo(handles);
        near.results.forEach(result -> assertFailed(result, RdmaException.Kind.DISCONNECTED, "Lost"));
        assertThat(near.leasedBytes()).isEqualTo(ownReceives);
        assertThatThrownBy(() -> peer.trySend(new byte[1]))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("Lost");

        near.results.clear();
        bystander.trySend(new byte[1]);
        near.endpoint.connect(doomed.endpoint.address()).trySend(new byte[1]);
        near.awaitSuccesses(2);
    }

    @Test
    void keepAliveFindsADeadIdlePeerAndLeavesALiveOneAlone() {
        Node near = node(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT), Node.options());
        Node far = node();
        Peer peer = near.connect(far);
        bed.until(() -> peer.counters().get("keep_alives.sent") >= 3);
        assertThat(peer.state()).isEqualTo(ConnectionState.CONNECTED);

        far.peerFor(near).abort();
        bed.until(() -> !near.disconnected.isEmpty());
        assertThat(peer.state()).isEqualTo(ConnectionState.FAILED);
    }

    @Test
    void aPeerThatHasDroppedItsConnectionReplacesItAtOnce() {
        Node near = node();
        Node far = node();
        near.connect(far).abort();
        Peer stale = far.peerFor(near);
        near.endpoint.connect(far.endpoint.address()).trySend(new byte[1]);
        near.awaitSuccesses(1);

        assertThat(stale.state()).isEqualTo(ConnectionState.FAILED);
        assertThat(far.endpoint.peers()).containsExactly(far.received.getFirst().sender());
    }

    @Test
    void receivesAreNotLostToConnectionsThatEndInMidFlow() {
        Node near = node();
        Node far = node(Node.options().receiveDepth(4));
        far.onMessage = message -> message.sender().abort();
        for (int round = 1; round <= 8; round++) {
            Peer peer = near.endpoint.connect(far.endpoint.address());
            for (int i = 0; i < 10; i++) peer.trySend(new byte[8000]);
            int rounds = round;
            bed.until(() -> far.disconnected.size() == rounds);
            peer.abort();
        }
        assertThat(far.connected).hasSize(8);
    }

    @Test
    void atThePeerLimitBothEndsCanConnectAtOnceAndReconnect() {
        Node near = node(Node.options().maxPeers(1));
        Node far = node(Node.options().maxPeers(1));
        Peer there = near.endpoint.connect(far.endpoint.address());
        there.trySend(new byte[1]);
        far.endpoint.connect(near.endpoint.address()).trySend(new byte[1]);
        near.awaitSuccesses(1);
        far.awaitSuccesses(1);

        there.abort();
        near.endpoint.connect(far.endpoint.address()).trySend(new byte[1]);
        near.awaitSuccesses(2);
    }

    @Test
    void callersThatComeTogetherDoNotExceedTheLimit() {
        Node full = node(Node.options().maxPeers(1));
        List<Peer> callers = Stream.of(node(), node(), node())
                .map(caller -> caller.endpoint.connect(full.endpoint.address()))
                .toList();
        bed.until(() -> callers.stream().noneMatch(peer -> peer.state() == ConnectionState.CONNECTING));

        assertThat(callers)
                .filteredOn(peer -> peer.state() == ConnectionState.FAILED)
                .hasSize(2)
                .allSatisfy(peer -> assertThat(peer.failure().orElseThrow()).hasMessageContaining("maxPeers"));
    }

    @Test
    void aFailedConnectByHostAndPortReachesTheHandler() {
        Node near = node();
        Node far = node();
        InetSocketAddress gone = far.endpoint.listen(new InetSocketAddress(bed.addressOf(far.context), 0));
        far.endpoint.stopAccepting();

        PendingPeer pending = near.endpoint.connect(gone.getAddress().getHostAddress(), gone.getPort());

        bed.until(() -> !near.disconnected.isEmpty());
        RdmaException failure = near.disconnected.getFirst().failure().orElseThrow();
        assertThat(failure).hasMessageContaining(":" + gone.getPort());
        assertThatThrownBy(pending::peer).hasCause(failure);
        assertThat(near.endpoint.counters().get("peers.failed")).isOne();
    }

    @Test
    void anEndpointThatStopsAcceptingRefusesMessagesAndPeersButStillAnswers() {
        Node near = node();
        Node far = node();
        Peer peer = near.connect(far);
        far.endpoint.stopAccepting();

        peer.trySend(new byte[1]);
        peer.trySend(new byte[LARGE]);
        peer.trySend(new Draft().replyTo(1, 2).add(new byte[2]));
        far.peerFor(near).trySend(new byte[3]);
        Peer late = node().endpoint.connect(far.endpoint.address());

        bed.until(() -> near.results.size() == 3 && late.state().hasEnded());
        far.awaitSuccesses(1);
        for (int i = 0; i < 2; i++) assertFailed(near.results.get(i), RdmaException.Kind.REFUSED, "shutting down");
        assertThat(far.received).extracting(Node.Received::id).containsExactly(new UUID(1, 2));
        assertThat(late.failure().orElseThrow()).hasMessageContaining("closing");
    }

    @Test
    void anErrorInAPollFailsTheEndpointHereAndAtItsPeers() {
        Node near = node(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT), Node.options());
        Node far = node();
        Peer peer = near.connect(far);
        far.endpoint
                .shared
                .loop
                .newTimer(() -> {
                    throw new OutOfMemoryError("for a moment");
                })
                .start(0);

        assertThatThrownBy(() -> bed.until(() -> false)).hasMessage("for a moment");

        far.stopPolling();
        assertThat(far.disconnected.getFirst().failure().orElseThrow()).hasMessageContaining("for a moment");
        assertThatThrownBy(far.endpoint::poll).hasMessageContaining("for a moment");
        bed.until(() -> peer.state() == ConnectionState.FAILED);
    }

    @Test
    void abortingAnEndpointFailsItsSendsAtOnce() {
        Node near = node();
        Node far = node();
        near.connect(far).trySend(new byte[LARGE]);
        near.stopPolling();

        near.endpoint.abort();

        assertFailed(near.results.getFirst(), RdmaException.Kind.DISCONNECTED, "closed the connection");
    }
}
