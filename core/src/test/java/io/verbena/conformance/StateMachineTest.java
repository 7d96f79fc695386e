package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.base.Access;
import io.verbena.base.EventType;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.Route;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class StateMachineTest extends ConformanceBase {
    @Test
    void aStepThatSkipsAStateIsRefusedAndChangesNothing() {
        RcQueuePair pair = near.rc(DEFAULTS);
        assertThatIllegalStateException()
                .isThrownBy(() ->
                        pair.modify(QueuePairState.RTR, toRtr(far.rc(DEFAULTS)).build()))
                .withMessageContainingAll("RESET to RTR", "INIT");
        assertThat(pair.state()).isEqualTo(QueuePairState.RESET);

        pair.initialize();
        QueuePairAttributes before = pair.attributes();
        assertThatIllegalStateException()
                .isThrownBy(() -> pair.modify(QueuePairState.RTS, toRts(pair).build()));
        assertThat(pair.state()).isEqualTo(QueuePairState.INIT);
        assertThat(pair.attributes()).isEqualTo(before);

        RcQueuePair ready = connect().near();
        assertThatIllegalStateException()
                .isThrownBy(() -> ready.modify(QueuePairState.RTR, toRtr(pair).build()));
        assertThat(ready.state()).isEqualTo(QueuePairState.RTS);
    }

    @Test
    void aRefusedStepNamesTheAttributesThatItLacksOrDoesNotTake() {
        RcQueuePair pair = near.rc(DEFAULTS);
        pair.initialize();
        QueuePairAttributes before = pair.attributes();

        assertThatIllegalArgumentException()
                .isThrownBy(() -> pair.modify(
                        QueuePairState.RTR,
                        QueuePairAttributes.builder()
                                .pathMtu(Mtu.MTU_1024)
                                .receivePsn(1)
                                .build()))
                .withMessageContaining("[route, destinationQueuePair, responderReadDepth, minRnrTimer]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> pair.modify(
                        QueuePairState.RTR, toRtr(far.rc(DEFAULTS)).queueKey(5).build()))
                .withMessageContaining("does not take [queueKey]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> pair.modify(
                        QueuePairState.RTR,
                        toRtr(far.rc(DEFAULTS)).responderReadDepth(255).build()))
                .withMessageContaining("to " + near.device.limit(Limit.RESPONDER_READ_DEPTH));
        assertThat(pair.state()).isEqualTo(QueuePairState.INIT);
        assertThat(pair.attributes()).isEqualTo(before);
    }

    @Test
    void theSingleStepsConnectAndEveryAttributeCanBeQueried() {
        RcQueuePair pair = near.rc(DEFAULTS.toBuilder()
                .sendDepth(7)
                .receiveDepth(9)
                .sendPieces(3)
                .inlineBytes(32)
                .build());
        RcQueuePair peer = far.rc(DEFAULTS.toBuilder().maxMtu(Mtu.MTU_512).build());
        Route route = routeTo(peer).toBuilder()
                .serviceLevel(3)
                .hopLimit(has(SoftRoceQuirk.IGNORES_HOP_LIMIT) ? 64 : 9)
                .trafficClass(0x28)
                .flowLabel(0x12345)
                .build();
        QueuePairAttributes init = QueuePairAttributes.builder()
                .port(1)
                .partitionKeyIndex(0)
                .access(Access.REMOTE_READ)
                .build();
        QueuePairAttributes rtr = toRtr(peer).route(route).pathMtu(Mtu.MTU_512).build();
        QueuePairAttributes rts = toRts(pair).build();

        pair.modify(QueuePairState.INIT, init);
        pair.modify(QueuePairState.RTR, rtr);
        pair.modify(QueuePairState.RTS, rts);
        peer.connect(pair.address());

        assertThat(pair.attributes())
                .isEqualTo(init.toBuilder().setAll(rtr).setAll(rts).build());
        assertThat(List.of(
                        pair.sizes().sendDepth(),
                        pair.sizes().receiveDepth(),
                        pair.sizes().sendPieces()))
                .containsExactly(7, 9, 3);
        assertThat(pair.sizes().inlineBytes()).isGreaterThanOrEqualTo(32);
        exchangeOneMessage(pair, peer);
    }

    @Test
    void connectTakesTheSmallerOfEachEndsOffersAndAHopLimitOf64() {
        Rc rc = connect(
                near.rc(DEFAULTS.toBuilder().maxMtu(Mtu.MTU_256).build()),
                far.rc(DEFAULTS.toBuilder().readDepth(2).build()));

        for (RcQueuePair pair : List.of(rc.near(), rc.far())) {
            QueuePairAttributes attributes = pair.attributes();
            assertThat(attributes.pathMtu()).isEqualTo(Mtu.MTU_256);
            assertThat(attributes.requesterReadDepth()).isEqualTo(2);
            assertThat(attributes.responderReadDepth()).isEqualTo(2);
            assertThat(attributes.route().hopLimit()).isEqualTo(64);
        }
        assertThatIllegalStateException()
                .isThrownBy(() -> rc.near().connect(rc.far().address()))
                .withMessageContaining("RESET");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> near.uc(DEFAULTS).connect(rc.far().address()))
                .withMessageContaining("same type");
    }

    @Test
    void aSendBeforeRtsAndAReceiveInResetAreRefused() {
        RcQueuePair pair = near.rc(DEFAULTS);
        assertThatIllegalStateException()
                .isThrownBy(() -> pair.tryReceive(1, near.memory, 0, 8))
                .withMessageContaining("initialize()");
        assertThatIllegalStateException()
                .isThrownBy(() -> pair.trySend(1, near.memory, 0, 8))
                .withMessageContaining("RESET");
        pair.initialize();
        assertThatIllegalStateException()
                .isThrownBy(() -> pair.trySend(1, near.memory, 0, 8))
                .withMessageContaining("INIT");
        pair.modify(QueuePairState.RTR, toRtr(far.rc(DEFAULTS)).build());
        assertThatIllegalStateException()
                .isThrownBy(() -> pair.trySend(1, near.memory, 0, 8))
                .withMessageContaining("RTR");
        near.expectNothing();
    }

    @Test
    void afterAnErrorAndAResetAPairConnectsAgainAndNothingStaleCompletes() {
        Rc rc = connect();
        for (int round = 0; round < 3; round++) {
            rc.near().tryReceive(90, near.memory, 0, 8);
            rc.near().trySend(91, near.memory, 0, 8); // The send finds no receive, and waits.
            for (RcQueuePair pair : List.of(rc.near(), rc.far())) {
                pair.modify(QueuePairState.ERROR);
                pair.modify(QueuePairState.RESET);
            }
            assertThat(rc.near().sendRoom()).isEqualTo(DEFAULTS.sendDepth());
            near.expectNothing();
            Host.join(rc.near(), rc.far());
            exchangeOneMessage(rc.near(), rc.far());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"RESET", "INIT", "RTR", "RTS", "SQD", "ERROR"})
    void aPairClosesInAnyStateAndNothingOfItCompletes(QueuePairState state) {
        RcQueuePair pair = bringTo(state, near, far.rc(DEFAULTS));
        if (state != QueuePairState.RESET) pair.tryReceive(1, near.memory, 0, 8);

        pair.close();

        near.expectNothing();
        near.completions.close();
    }

    @Test
    void aResponderInRtrServesRequests() {
        RcQueuePair requester = near.rc(DEFAULTS);
        RcQueuePair responder = bringTo(QueuePairState.RTR, far, requester);
        requester.connect(responder.address());

        exchangeOneMessage(requester, responder);
        near.warmUp(requester, far.memory.remote());
    }

    @ParameterizedTest
    @EnumSource(names = {"RESET", "INIT", "ERROR"})
    void aResponderThatIsNotReadyExhaustsTheRetries(QueuePairState state) {
        RcQueuePair requester = near.rc(SHORT_TIMEOUT);
        requester.connect(bringTo(state, far, requester).address());
        near.fill(0, 8, 1);

        requester.tryWrite(1, near.memory, 0, 8, far.memory.remote(), 0);

        near.expect(1, Status.RETRY_EXC_ERR);
        assertThat(requester.state()).isEqualTo(QueuePairState.ERROR);
        assertThat(far.bytes(0, 8)).containsOnly(0);
    }

    @Test
    void aPairThatHasReportedItsOwnFailureServesNothingMore() throws InterruptedException {
        byte[] before = far.bytes(0, 8);
        near.fill(0, 8, 1);
        for (int round = 0; round < 40; round++) {
            Rc rc = connect(DEFAULTS.toBuilder().rnrRetryCount(0).build());
            near.shortenTimeout(rc.near(), 11, 1);
            long deadline = System.nanoTime() + Host.PATIENCE.toNanos();
            rc.far().trySend(1, far.memory, 0, 8);
            // Polls instead of sleeping, so that the service thread does not finish the queue pair's work.
            while (far.completions.poll(_ -> {}, 1) == 0 && System.nanoTime() - deadline < 0) Thread.onSpinWait();

            rc.near().tryWrite(2, near.memory, 0, 8, far.memory.remote(), 0);

            near.expect(2, Status.RETRY_EXC_ERR);
            assertThat(far.bytes(0, 8)).isEqualTo(before);
        }
    }

    @Test
    void aRequestThatLeavesBeforeTheResponderIsReadyStillArrives() {
        RcQueuePair requester = near.rc(DEFAULTS);
        RcQueuePair responder = bringTo(QueuePairState.INIT, far, requester);
        responder.tryReceive(2, far.memory, 0, 8);
        requester.connect(responder.address());
        requester.trySend(1, near.memory, 0, 8);
        near.expectNothing();

        responder.connect(requester.address());

        near.expect(1, Opcode.SEND);
        far.expect(2, Opcode.RECEIVE);
    }

    @Test
    void aFailedRequestFlushesThoseBehindItInOrderAndOnceEach() {
        RcQueuePair pair = connect().near();
        RemoteRegion remote = far.memory.remote();
        RcBatch batch = pair.newSendBatch(6);
        batch.write(0, remote, 0).add(near.memory, 0, 8);
        batch.write(1, remote.address(), remote.key() ^ 0x100).add(near.memory, 0, 8);
        for (int id = 2; id < 6; id++)
            batch.write(id, remote, 8)
                    .add(near.memory, 0, 8)
                    .flags(id % 2 == 0 ? SendFlags.UNSIGNALED : SendFlags.SIGNALED);
        near.fill(0, 8, 1);

        assertThat(batch.tryPost()).isTrue();

        near.expect(0, Opcode.WRITE);
        assertThat(near.expect(1, Status.REM_ACCESS_ERR).opcode()).isEqualTo(Opcode.WRITE);
        assertThat(pair.state()).isEqualTo(QueuePairState.ERROR);
        for (int id = 2; id < 6; id++) near.expect(id, Status.WR_FLUSH_ERR);
        near.expectNothing();
        assertThat(far.bytes(8, 8)).containsOnly(0);
    }

    @Test
    void whatIsPostedBeforeOrAfterTheMoveToErrorIsFlushed() {
        RcQueuePair pair = connect().near();
        pair.tryReceive(1, near.memory, 0, 8);
        pair.tryReceive(2, near.memory, 0, 8);

        pair.modify(QueuePairState.ERROR);

        near.expect(1, Status.WR_FLUSH_ERR);
        assertThat(near.expect(2, Status.WR_FLUSH_ERR).isReceive()).isTrue();
        assertThat(pair.trySend(3, near.memory, 0, 8, SendFlags.UNSIGNALED)).isTrue();
        assertThat(near.expect(3, Status.WR_FLUSH_ERR).opcode()).isEqualTo(Opcode.SEND);
        assertThat(pair.tryReceive(4, near.memory, 0, 8)).isTrue();
        near.expect(4, Status.WR_FLUSH_ERR);
    }

    @Test
    void noPostIsLostWhileTheDeviceMovesThePairToError() {
        for (int round = 0; round < 10; round++) {
            Rc rc = connect();
            RemoteRegion remote = far.memory.remote();
            rc.near().tryWrite(0, near.memory, 0, 8, RemoteRegion.of(remote.address(), 8, remote.key() ^ 0x100), 0);
            for (int id = 1; id < 100; id++) {
                assertThat(rc.near().tryReceive(1000 + id, near.memory, 0, 8)).isTrue();
                assertThat(rc.near().tryWrite(id, near.memory, 0, 8, remote, 0)).isTrue();
            }

            List<Completion> ended = Stream.generate(near::next).limit(199).toList();

            assertThat(ended.stream().filter(each -> !each.isReceive()).map(Completion::id))
                    .isEqualTo(LongStream.range(0, 100).boxed().toList());
            assertThat(ended.stream().filter(Completion::isReceive).map(Completion::id))
                    .isEqualTo(LongStream.range(1001, 1100).boxed().toList());
        }
    }

    @Test
    void aDrainedSendQueueHoldsNewRequestsUntilItIsBackInRts() throws InterruptedException {
        RcQueuePair pair = connect().near();
        pair.modify(QueuePairState.SQD);
        assertThat(near.expectEvent(EventType.SQ_DRAINED).queuePair()).containsSame(pair);
        byte[] message = near.fill(0, 16, 1);

        pair.tryWrite(1, near.memory, 0, 16, far.memory.remote(), 0, SendFlags.INLINE);
        near.fill(0, 16, 2);

        near.expectNothing();
        assertThat(far.bytes(0, 16)).containsOnly(0);
        pair.modify(QueuePairState.RTS);
        near.expect(1, Opcode.WRITE);
        assertThat(far.bytes(0, 16)).isEqualTo(message);
    }

    @Test
    void changingADrainedPairsAttributesDoesNotDrainItAgain() throws InterruptedException {
        RcQueuePair pair = connect().near();

        near.shortenTimeout(pair, 16, 5);

        near.expectNothing();
        assertThat(near.device.pollEvent()).isEmpty();
        assertThat(pair.state()).isEqualTo(QueuePairState.RTS);
        assertThat(pair.attributes().timeout()).isEqualTo(16);
        assertThat(pair.attributes().retryCount()).isEqualTo(5);
    }

    @Test
    void aPairConnectsToAnotherOnItsOwnDeviceAndToItself() {
        RcQueuePair first = near.rc(DEFAULTS);
        RcQueuePair looped = near.rc(DEFAULTS);
        Host.join(first, near.rc(DEFAULTS));
        looped.connect(looped.address());
        byte[] message = near.fill(0, 5000, 1);

        first.tryWrite(1, near.memory, 0, 5000, near.memory.remote(), 10_000);
        near.expect(1, Opcode.WRITE);
        looped.tryReceive(2, near.memory, 20_000, 5000);
        looped.trySend(3, near.memory, 10_000, 5000, SendFlags.UNSIGNALED);
        near.expect(2, Opcode.RECEIVE);

        assertThat(near.bytes(20_000, 5000)).isEqualTo(message);
    }

    private void exchangeOneMessage(RcQueuePair sender, RcQueuePair receiver) {
        byte[] message = near.fill(0, 2000, sender.address().psn());
        receiver.tryReceive(1, far.memory, 0, 2000);
        sender.trySend(2, near.memory, 0, 2000);
        near.expect(2, Opcode.SEND);
        far.expect(1, Opcode.RECEIVE);
        assertThat(far.bytes(0, 2000)).isEqualTo(message);
    }

    private RcQueuePair bringTo(QueuePairState state, Host host, RcQueuePair peer) {
        RcQueuePair pair = host.rc(DEFAULTS);
        if (state != QueuePairState.RESET) pair.initialize();
        if (state == QueuePairState.RESET || state == QueuePairState.INIT) return pair;
        pair.modify(
                QueuePairState.RTR, toRtr(peer).route(route(pair.path(), peer)).build());
        if (state != QueuePairState.RTR)
            pair.modify(QueuePairState.RTS, toRts(pair).build());
        if (state == QueuePairState.SQD || state == QueuePairState.ERROR) pair.modify(state);
        return pair;
    }

    private Route routeTo(RcQueuePair peer) {
        return route(near.device.defaultPath(), peer);
    }

    private static Route route(LocalPath from, RcQueuePair peer) {
        return Route.builder()
                .sourceGidIndex(from.gid().index())
                .destinationGid(peer.address().gid())
                .destinationLid(peer.address().lid())
                .build();
    }

    private QueuePairAttributes.Builder toRtr(RcQueuePair peer) {
        return QueuePairAttributes.builder()
                .route(routeTo(peer))
                .pathMtu(peer.address().mtu())
                .destinationQueuePair(peer.number())
                .receivePsn(peer.address().psn())
                .responderReadDepth(16)
                .minRnrTimer(5);
    }

    private static QueuePairAttributes.Builder toRts(RcQueuePair pair) {
        return QueuePairAttributes.builder()
                .sendPsn(pair.address().psn())
                .requesterReadDepth(2)
                .timeout(18)
                .retryCount(5)
                .rnrRetryCount(3);
    }
}
