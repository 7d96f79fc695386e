package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** A message that is written in place behaves like one that is sent. */
class ClaimContractTest extends MessagingContract {
    private static long tryClaimAndCommit(Peer peer, byte[] bytes) {
        SendClaim claim = peer.tryClaim(bytes.length);
        if (claim == null) return Peer.BACK_PRESSURED;
        claim.segment().copyFrom(MemorySegment.ofArray(bytes));
        return claim.commit();
    }

    @Test
    void aWordCanBeWrittenAtTheClaimsOffset() {
        Node sender = node();
        Node receiver = node();
        Peer peer = sender.connect(receiver);
        long price = 0x0101_0101_0101_0101L;

        SendClaim claim = peer.tryClaim(Long.BYTES);
        if (claim != null) {
            claim.buffer().set(JAVA_LONG, claim.offset(), price);
            claim.commit();
        }
        sender.awaitSuccesses(1);

        assertThat(receiver.received.getFirst().bytes()).containsExactly(1, 1, 1, 1, 1, 1, 1, 1);
    }

    @Test
    void claimsAndSendsArriveInOrderAndEachHasItsResult() {
        Node sender = node();
        Node receiver = node();
        Peer peer = sender.connect(receiver);
        int[] sizes = {0, 1, 8, 48, 49, 600, Endpoint.EAGER_BYTES};
        List<byte[]> sent = new ArrayList<>();
        List<Long> handles = new ArrayList<>();

        for (int i = 0; i < 300; i++) {
            byte[] bytes = Node.bytes(i, i % 100 == 99 ? LARGE : sizes[i % sizes.length]);
            boolean isClaimed = i % 3 != 0 && bytes.length <= Endpoint.EAGER_BYTES;
            sent.add(bytes);
            handles.add(sender.send(() -> isClaimed ? tryClaimAndCommit(peer, bytes) : peer.trySend(bytes)));
        }
        sender.awaitSuccesses(sent.size());

        assertThat(receiver.received).extracting(Node.Received::bytes).containsExactlyElementsOf(sent);
        assertThat(sender.results).extracting(Node.Result::handle).isEqualTo(handles);
    }

    @Test
    void aClaimLapsesWithWhateverCouldReuseItsRoomAndSendsNothing() {
        Node sender = node();
        Node receiver = node();
        Peer peer = sender.connect(receiver);
        List<Consumer<Peer>> lapses =
                List.of(_ -> sender.endpoint.poll(), Peer::flush, it -> it.trySend(new byte[3]), Peer::close);

        for (Consumer<Peer> lapse : lapses) {
            SendClaim claim = peer.tryClaim(2000);
            claim.segment().fill((byte) 1);
            lapse.accept(peer);

            assertThatIllegalStateException().isThrownBy(claim::commit).withMessageContaining("lapsed");
            assertThatIllegalStateException().isThrownBy(claim::buffer);
        }
        bed.until(() -> !receiver.disconnected.isEmpty() && !sender.disconnected.isEmpty());

        assertThat(receiver.received).extracting(Node.Received::bytes).containsExactly(new byte[3]);
        assertThat(peer.failure()).isEmpty();
        assertThatThrownBy(() -> peer.tryClaim(1)).hasMessageContaining("closed");
    }

    @Test
    void aClaimIsCommittedOnlyOnce() {
        Node sender = node();
        SendClaim claim = sender.connect(node()).tryClaim(8);
        claim.commit();

        assertThatIllegalStateException().isThrownBy(claim::commit).withMessageContaining("committed");
        sender.awaitSuccesses(1);
    }

    @Test
    void claimsOnTwoPeersCanBeOpenAtOnce() {
        Node sender = node();
        List<Node> receivers = List.of(node(), node());
        List<Peer> peers = receivers.stream().map(sender::connect).toList();
        List<SendClaim> claims = peers.stream().map(peer -> peer.tryClaim(8)).toList();

        for (int i = 0; i < 2; i++)
            claims.get(i).buffer().set(JAVA_LONG, claims.get(i).offset(), -i);
        claims.forEach(SendClaim::commit);
        sender.awaitSuccesses(2);

        assertThat(receivers.get(0).received.getFirst().bytes()).containsOnly(0);
        assertThat(receivers.get(1).received.getFirst().bytes()).containsOnly(-1);
    }

    @Test
    void aClaimThatIsNotWrittenGivesAwayNothingOfAnotherPeer() {
        Node sender = node();
        Node stranger = node();
        Peer first = sender.connect(node());
        Peer second = sender.connect(stranger);
        first.trySend(Node.bytes(1, 4000));
        sender.awaitSuccesses(1);

        second.tryClaim(4000).commit();
        sender.awaitSuccesses(2);

        assertThat(stranger.received.getFirst().bytes()).containsOnly(0);
    }

    @Test
    void aFailedClaimIsFollowedByOnWritable() {
        Node sender = node();
        Node receiver = node();
        Peer peer = sender.endpoint.connect(receiver.endpoint.address());
        assertThat(peer.tryClaim(8)).as("while connecting").isNull();
        bed.until(() -> sender.timesWritable == 1 && receiver.peerFor(sender) != null);
        receiver.peerFor(sender).pause();
        int accepted = 0;
        while (tryClaimAndCommit(peer, new byte[5000]) > 0) accepted++;

        receiver.peerFor(sender).resume();
        bed.until(() -> sender.timesWritable == 2);

        assertThat(tryClaimAndCommit(peer, new byte[5000])).isPositive();
        sender.awaitSuccesses(accepted + 1);
    }

    @Test
    void aSizeThatCannotBeClaimedIsRefusedWithItsCause() {
        Peer peer = node().connect(node(Node.options().maxMessageBytes(100)));

        assertThatIllegalArgumentException().isThrownBy(() -> peer.tryClaim(-1));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> peer.tryClaim(Endpoint.EAGER_BYTES + 1))
                .withMessageContaining("from a lease");
        assertThatThrownBy(() -> peer.tryClaim(101))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("maxMessageBytes");
    }
}
