package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.ReceiveBatch;
import io.verbena.verbs.SharedReceiveQueue;
import io.verbena.verbs.UdQueuePair;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SharedReceiveQueueTest extends ConformanceBase {
    private SharedReceiveQueue shared;

    @BeforeEach
    void makeQueue() {
        shared = far.domain.newSharedReceiveQueue(8, 2);
    }

    @Test
    void pairsDrawOnOneQueueAndEachCompletionNamesItsPair() {
        List<Rc> connections = List.of(connectShared(), connectShared());
        for (int lap = 0; lap < 3; lap++) {
            post(8);
            assertThat(shared.tryReceive(9, far.memory, 0, 8)).isFalse();
            for (int id = 0; id < 8; id++) {
                byte[] message = near.fill(0, 20_000, id + 10L * lap);
                connections.get(id % 2).near().trySend(id, near.memory, 0, 20_000);
                near.expect(id, Opcode.SEND);

                assertThat(far.expect(id, Opcode.RECEIVE).queuePairNumber())
                        .isEqualTo(connections.get(id % 2).far().number());
                assertThat(far.bytes(id * 20_000L, 20_000)).isEqualTo(message);
            }
        }
        assertThatIllegalStateException()
                .isThrownBy(() -> connections.getFirst().far().tryReceive(1, far.memory, 0, 8))
                .withMessageContaining("shared");
    }

    @Test
    void sendersThatFoundItEmptyGoOnWhenItIsRefilled() {
        List<Rc> connections = List.of(connectShared(), connectShared(), connectShared());
        for (Rc rc : connections) rc.near().trySend(1, near.memory, 0, 8);
        near.expectNothing();

        for (int i = 0; i < connections.size(); i++) {
            ReceiveBatch batch = shared.newReceiveBatch(1);
            batch.receive(i).add(far.memory, 0, 3).add(far.memory, 8, 5);
            batch.tryPost();
            near.expect(1, Opcode.SEND);
            assertThat(far.expect(i, Opcode.RECEIVE).length()).isEqualTo(8);
        }
    }

    @Test
    void aPairThatFailsWhileItWaitsLeavesTheNextReceiveToTheOthers() {
        Rc failing = connectShared();
        // Without a timeout the sender asks for no heartbeats, which would have the receiver look again anyway.
        Rc healthy = connect(
                near.rc(DEFAULTS.toBuilder().timeout(0).build()),
                far.rc(DEFAULTS.toBuilder().sharedReceiveQueue(shared).build()));
        failing.near().trySend(1, near.memory, 0, 8);
        near.expectNothing();
        healthy.near().trySend(2, near.memory, 0, 8);
        near.expectNothing();
        failing.near().close();
        failing.far().modify(QueuePairState.ERROR);

        post(1);

        near.expect(2, Opcode.SEND);
        assertThat(far.expect(0, Opcode.RECEIVE).queuePairNumber())
                .isEqualTo(healthy.far().number());
    }

    @Test
    void fallingBelowTheLimitGivesOneEventAndDisarms() throws InterruptedException {
        Rc rc = connectShared();
        post(6);
        shared.armLimit(4);
        assertThat(shared.limit()).isEqualTo(4);
        send(rc, 2);
        assertThat(far.device.awaitEvent(Host.QUIET)).isEmpty();

        send(rc, 3);

        assertThat(far.expectEvent(EventType.SRQ_LIMIT_REACHED).sharedReceiveQueue())
                .containsSame(shared);
        assertThat(far.device.awaitEvent(Host.QUIET)).isEmpty();
        assertThat(shared.limit()).isZero();
    }

    @Test
    void aPairInErrorLeavesTheQueuesReceivesToTheOthers() throws InterruptedException {
        Rc failing = connectShared();
        Rc healthy = connectShared();
        post(2);

        failing.far().modify(QueuePairState.ERROR);

        assertThat(far.expectEvent(EventType.QP_LAST_WQE_REACHED).queuePair()).containsSame(failing.far());
        far.expectNothing();
        send(healthy, 2);
        far.expect(0, Opcode.RECEIVE);
        far.expect(1, Opcode.RECEIVE);
    }

    @Test
    void aReceiveComesBackEvenIfThePairThatUsedItHasClosed() {
        Rc rc = connectShared();
        post(1);
        send(rc, 1);

        rc.far().close();

        far.expect(0, Opcode.RECEIVE);
        post(8);
    }

    @Test
    void aDatagramThatIsTooLongLeavesTheReceiveToTheOtherPairs() {
        QueuePairOptions options =
                DEFAULTS.toBuilder().sharedReceiveQueue(shared).build();
        UdQueuePair first = far.activeUd(options);
        UdQueuePair second = far.activeUd(options);
        UdQueuePair sender = near.activeUd(DEFAULTS);
        ReceiveBatch receives = shared.newReceiveBatch(1);
        receives.receive(1).add(far.memory, 0, UdQueuePair.HEADER_BYTES).add(far.memory, 100, 8);
        assertThat(receives.tryPost()).isTrue();

        sender.trySend(2, near.memory, 0, 9, sender.newDestination(first.address()));
        near.expect(2, Opcode.SEND);
        if (has(SoftRoceQuirk.FAILS_SHARED_RECEIVE_ON_LONG_DATAGRAM)) {
            far.expect(1, Status.REM_INV_REQ_ERR);
            return;
        }
        far.expectNothing();
        sender.trySend(3, near.memory, 0, 8, sender.newDestination(second.address()));

        assertThat(far.expect(1, Opcode.RECEIVE).queuePairNumber()).isEqualTo(second.number());
    }

    private Rc connectShared() {
        return connect(
                near.rc(DEFAULTS),
                far.rc(DEFAULTS.toBuilder().sharedReceiveQueue(shared).build()));
    }

    private void post(int count) {
        for (int id = 0; id < count; id++)
            assertThat(shared.tryReceive(id, far.memory, id * 20_000L, 20_000)).isTrue();
    }

    private void send(Rc rc, int count) {
        for (int i = 0; i < count; i++) {
            rc.near().trySend(1, near.memory, 0, 8);
            near.expect(1, Opcode.SEND);
        }
    }
}
