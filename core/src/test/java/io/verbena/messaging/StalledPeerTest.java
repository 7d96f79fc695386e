package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Peers that are alive but make no progress, in virtual time. */
class StalledPeerTest {
    private static final int QUARTER_OF_THE_POOL = 4 << 20;

    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED);
    private final Node receiver =
            new Node(bed, bed.newContext(Testbed.options().poolBytes(4 * QUARTER_OF_THE_POOL)), Node.options());
    private final Node slow = new Node(bed);
    private final Node other = new Node(bed);
    private final Peer fromSlow = slow.connect(receiver);
    private final Peer toSlow = receiver.peerFor(slow);

    @AfterEach
    void close() {
        bed.close();
    }

    @Test
    void aPausedPeersNextMessageLeavesThePoolToOthers() {
        receiver.onMessage = _ -> toSlow.pause();
        fromSlow.trySend(new byte[100_000]);
        fromSlow.trySend(new byte[QUARTER_OF_THE_POOL]);
        bed.pass(Duration.ofSeconds(1));

        other.connect(receiver).trySend(new byte[QUARTER_OF_THE_POOL]);
        other.awaitSuccesses(1);
        assertThat(slow.results).hasSize(1);
        toSlow.resume();
        slow.awaitSuccesses(2);
    }

    @Test
    void aSenderThatStopsInMidMessageKeepsItsBufferOnlyWhileNobodyNeedsIt() {
        slow.stopPolling();
        fromSlow.trySend(new byte[QUARTER_OF_THE_POOL]);
        bed.pass(Duration.ofSeconds(30));
        assertThat(receiver.leasedBytes()).isEqualTo(QUARTER_OF_THE_POOL);

        other.connect(receiver).trySend(new byte[QUARTER_OF_THE_POOL]);
        other.awaitSuccesses(1);
        slow.startPolling();
        fromSlow.trySend(new byte[1]);
        bed.until(() -> slow.results.size() == 2);
        MessagingContract.assertFailed(slow.results.getFirst(), RdmaException.Kind.REFUSED, "keep polling");
        assertThat(slow.results.getLast().failure()).isNull();
    }

    @Test
    void aPeerThatSendsButConsumesNothingCannotKeepACloseWaiting() {
        toSlow.pause();
        fromSlow.trySend(new byte[1]);
        fromSlow.close();
        for (int second = 0; second < 12 && !toSlow.state().hasEnded(); second++) {
            toSlow.trySend(new byte[1]);
            bed.pass(Duration.ofSeconds(1));
        }
        assertThat(slow.received).hasSizeGreaterThan(5);
        MessagingContract.assertFailed(slow.results.getFirst(), RdmaException.Kind.TIMED_OUT, "closeTimeout");
    }

    @Test
    void aPauseOfThreeSecondsWhileBothEndsCloseLosesNothing() {
        slow.stopPolling();
        for (int i = 0; i < 10; i++) fromSlow.trySend(new byte[8]);
        fromSlow.close();
        toSlow.close();
        bed.pass(Duration.ofSeconds(3));
        assertThat(receiver.received).hasSizeLessThan(10);

        slow.startPolling();
        slow.awaitSuccesses(10);
    }

    @Test
    void theHandlerHearsWhenItsBufferWillStayEmpty() {
        receiver.buffers = announced -> receiver.context.lease(announced.size());
        try (Arena arena = Arena.ofShared()) {
            fromSlow.trySend(arena.allocate(QUARTER_OF_THE_POOL));
        }
        fromSlow.trySend(new byte[100_000]);
        bed.until(() -> slow.results.size() == 2);

        assertThat(receiver.abandonedSizes).containsExactly((long) QUARTER_OF_THE_POOL);
        assertThat(receiver.received).hasSize(1);
    }

    @Test
    void theWideWindowGoesFromAPeerThatHasFallenIdleToABusyOne() {
        Peer fromOther = other.connect(receiver);
        Map<Node, Peer> senders = Map.of(slow, fromSlow, other, fromOther);
        for (Node sender : List.of(slow, other)) {
            for (int i = 0; i < 40; i++) senders.get(sender).trySend(new byte[8000]);
            sender.awaitSuccesses(40);
            receiver.peerFor(sender).pause();
            for (int i = 0; i < 40; i++) senders.get(sender).trySend(new byte[8000]);
            bed.pass(Duration.ofMillis(100));

            assertThat(receiver.leasedBytes())
                    .as("the one block for a wide window")
                    .isEqualTo(320 << 10);
            receiver.peerFor(sender).resume();
            sender.awaitSuccesses(80);
            assertThat(receiver.leasedBytes()).isZero();
            bed.pass(Duration.ofSeconds(3));
        }
    }

    @Test
    void aMessageIsRefusedIfSmallBlocksKeepEverySlabInUse() {
        List<Lease> kept = new ArrayList<>();
        receiver.onMessage = message -> kept.add(message.keep());
        for (int i = 0; i < 100; i++) fromSlow.trySend(new byte[64 << 10]);
        slow.awaitSuccesses(100);
        for (int i = 0; i < 100; i++) if (i % 4 != 0) kept.get(i).close();

        fromSlow.trySend(new byte[QUARTER_OF_THE_POOL]);

        bed.until(() -> slow.results.size() == 101);
        MessagingContract.assertFailed(slow.results.getLast(), RdmaException.Kind.REFUSED, "poolBytes");
        kept.forEach(Lease::close);
    }

    @Test
    void aLargeMessageIsNotPassedForEverBySmallerOnes() {
        Queue<Lease> kept = new ArrayDeque<>();
        receiver.onMessage = message -> kept.add(message.keep());
        for (int i = 0; i < 20; i++) fromSlow.trySend(new byte[1 << 20]);
        bed.until(() -> kept.size() == 7);
        other.connect(receiver).trySend(new byte[QUARTER_OF_THE_POOL]);

        for (int i = 0; i < 7; i++) {
            bed.pass(Duration.ofMillis(100));
            kept.remove().close();
        }

        other.awaitSuccesses(1);
        assertThat(slow.results).hasSizeLessThan(20);
        receiver.onMessage = _ -> {};
        kept.forEach(Lease::close);
    }

    @Test
    void aMessageThatCannotGetABufferEventuallyLetsSmallerOnesPass() {
        List<Lease> kept = new ArrayList<>();
        receiver.onMessage = message -> kept.add(message.keep());
        for (int i = 0; i < 2; i++) fromSlow.trySend(new byte[QUARTER_OF_THE_POOL]);
        bed.pass(Duration.ofSeconds(1));

        other.connect(receiver).trySend(new byte[100_000]);

        other.awaitSuccesses(1);
        assertThat(slow.results).hasSize(1);
        kept.forEach(Lease::close);
        receiver.onMessage = _ -> {};
        slow.awaitSuccesses(2);
    }
}
