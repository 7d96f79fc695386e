package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Capability;
import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.Poller;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.SendFlags;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CompletionQueueTest extends ConformanceBase {
    private CompletionChannel channel;
    private CompletionQueue armable;

    @Test
    void aPollHandsOverAtMostItsLimitAndAThrowingHandlerLosesNothing() throws InterruptedException {
        Rc rc = connect();
        for (int id = 0; id < 6; id++) {
            rc.far().tryReceive(id, far.memory, 0, 8);
            rc.near().trySend(id, near.memory, 0, 8);
            near.expect(id, Opcode.SEND);
        }
        List<Long> seen = new ArrayList<>();

        assertThat(far.completions.poll(completion -> seen.add(completion.id()), 2))
                .isEqualTo(2);
        assertThatThrownBy(() -> far.completions.poll(
                        completion -> {
                            seen.add(completion.id());
                            throw new UnsupportedOperationException();
                        },
                        16))
                .isInstanceOf(UnsupportedOperationException.class);
        while (seen.size() < 6)
            assertThat(far.completions.await(completion -> seen.add(completion.id()), 16, Host.PATIENCE))
                    .isPositive();

        assertThat(seen).containsExactly(0L, 1L, 2L, 3L, 4L, 5L);
    }

    @Test
    void aDeepQueueKeepsItsOrderWhileItFillsDuringAPoll() throws InterruptedException {
        int count = 1500;
        CompletionQueue deep = near.device.newCompletionQueue(count);
        QueuePairOptions options = DEFAULTS.toBuilder().sendDepth(count).build();
        RcQueuePair pair = connect(near.domain.newRcQueuePair(deep, options), far.rc(DEFAULTS))
                .near();
        for (int id = 0; id < 300; id++) pair.tryWrite(id, near.memory, 0, 8, far.memory.remote(), 0);
        List<Long> seen = new ArrayList<>();
        CompletionHandler handler = completion -> {
            seen.add(completion.id());
            for (int id = 300; seen.size() == 200 && id < count; id++)
                pair.tryWrite(id, near.memory, 0, 8, far.memory.remote(), 0);
        };

        while (seen.size() < count)
            assertThat(deep.await(handler, 64, Host.PATIENCE)).isPositive();

        assertThat(seen).isEqualTo(LongStream.range(0, count).boxed().toList());
    }

    @Test
    void anOverrunRaisesAnEventAndRuinsOnlyThatQueue() throws InterruptedException {
        Rc other = connect();
        CompletionQueue small = near.device.newCompletionQueue(2);
        RcQueuePair pair = connect(near.domain.newRcQueuePair(small, DEFAULTS), far.rc(DEFAULTS))
                .near();

        for (int id = 0; id < 100; id++) pair.tryWrite(id, near.memory, 0, 8, far.memory.remote(), 0);

        assertThat(near.expectEvent(EventType.CQ_ERR).completionQueue()).containsSame(small);
        assertThatThrownBy(() -> small.poll(_ -> {}, 1))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("capacity of 2");
        near.warmUp(other.near(), far.memory.remote());
    }

    @Test
    void eachArmingGivesOneEventAndNoArmingNone() throws InterruptedException {
        Rc rc = connectToArmable();
        send(rc, SendFlags.SIGNALED);
        assertThat(channel.await(Host.QUIET)).isNull();

        armable.arm();
        assertThat(channel.await(Host.QUIET))
                .as("an entry from before the arming")
                .isNull();
        send(rc, SendFlags.SIGNALED);
        send(rc, SendFlags.SIGNALED);
        assertThat(channel.await(Host.PATIENCE)).isSameAs(armable);
        assertThat(channel.await(Host.QUIET)).isNull();

        armable.arm();
        send(rc, SendFlags.SIGNALED);
        assertThat(channel.await(Host.PATIENCE)).isSameAs(armable);
        assertThat(channel.poll()).isNull();
        assertThat(armable.poll(Completion::checkSuccess, 16)).isEqualTo(4);
    }

    @Test
    void solicitedOnlyIgnoresOtherReceivesButNotFailures() throws InterruptedException {
        Rc rc = connectToArmable();
        armable.armSolicited();
        send(rc, SendFlags.SIGNALED);
        assertThat(channel.await(Host.QUIET)).isNull();
        send(rc, SendFlags.SOLICITED);
        assertThat(channel.await(Host.PATIENCE)).isSameAs(armable);

        armable.armSolicited();
        rc.far().tryReceive(1, far.memory, 0, 8);
        rc.far().modify(QueuePairState.ERROR);
        if (has(SoftRoceQuirk.SOLICITED_IGNORES_FAILURES))
            assertThat(channel.await(Host.QUIET)).isNull();
        else assertThat(channel.await(Host.PATIENCE)).isSameAs(armable);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anArmingCanBeWidenedButNotNarrowed(boolean anyFirst) throws InterruptedException {
        Rc rc = connectToArmable();
        if (anyFirst) armable.arm();
        armable.armSolicited();
        if (!anyFirst) armable.arm();

        send(rc, SendFlags.SIGNALED);

        assertThat(channel.await(Host.PATIENCE)).isSameAs(armable);
        assertThat(channel.await(Host.QUIET)).isNull();
    }

    @Test
    void aChannelSaysWhichOfItsQueuesFiredAndForgetsAClosedOne() throws InterruptedException {
        Rc rc = connectToArmable();
        CompletionQueue silent = far.device.newCompletionQueue(
                4, CompletionQueueOptions.builder().channel(channel).build());
        silent.arm();
        armable.arm();
        send(rc, SendFlags.SIGNALED);
        assertThat(channel.await(Host.PATIENCE)).isSameAs(armable);

        armable.arm();
        send(rc, SendFlags.SIGNALED);
        rc.far().close();
        armable.close(); // An event is still unread here.

        assertThat(channel.await(Host.QUIET)).isNull();
    }

    @Test
    void aChannelForgetsAClosedQueueWhoseEventHasWokenAPoller() throws InterruptedException {
        Rc rc = connectToArmable();
        try (Poller poller = far.device.newPoller()) {
            channel.join(poller);
            armable.arm();
            send(rc, SendFlags.SIGNALED);
            assertThat(poller.await(Host.PATIENCE)).isTrue();
            rc.far().close();
            armable.close();

            assertThat(channel.poll()).isNull();
        }
    }

    @Test
    void eachWayOfWaitingIsRefusedOnTheOtherKindOfQueue() {
        connectToArmable();
        assertThatIllegalStateException().isThrownBy(far.completions::arm).withMessageContaining("no channel");
        assertThatIllegalStateException()
                .isThrownBy(() -> armable.await(_ -> {}, 1, Duration.ZERO))
                .withMessageContaining("channel");
    }

    @Test
    void aPollerWakesForAnyOfItsMembersAndOtherwiseSleeps() throws InterruptedException {
        Rc rc = connect();
        try (Poller poller = far.device.newPoller()) {
            far.device.newCompletionQueue(4).join(poller);
            far.completions.join(poller);
            far.device.join(poller);
            rc.far().tryReceive(1, far.memory, 0, 8);
            assertThat(poller.await(Host.QUIET)).isFalse();

            rc.near().trySend(2, near.memory, 0, 8);

            do assertThat(poller.await(Host.PATIENCE)).isTrue();
            while (far.completions.poll(Completion::checkSuccess, 1) == 0);
        }
    }

    @Test
    void timestampsFollowTheClockWhereTheDeviceHasThem() {
        var timed = CompletionQueueOptions.builder().timestamps(true).build();
        if (!near.device.supports(Capability.COMPLETION_TIMESTAMPS)) {
            assertThatThrownBy(() -> near.device.newCompletionQueue(4, timed))
                    .isInstanceOf(RdmaException.class)
                    .hasMessageContaining("COMPLETION_TIMESTAMPS");
            return;
        }
        CompletionQueue queue = near.device.newCompletionQueue(4, timed);
        RcQueuePair pair = connect(near.domain.newRcQueuePair(queue, DEFAULTS), far.rc(DEFAULTS))
                .near();
        pair.tryWrite(1, near.memory, 0, 8, far.memory.remote(), 0);
        long first = Host.next(queue).timestamp();
        Host.expectNothing(queue);

        pair.tryWrite(2, near.memory, 0, 8, far.memory.remote(), 0);

        assertThat(queue.nanosBetween(first, Host.next(queue).timestamp()))
                .isBetween((double) Host.QUIET.toNanos(), 3.0 * Host.PATIENCE.toNanos());
    }

    private Rc connectToArmable() {
        channel = far.device.newCompletionChannel();
        armable = far.device.newCompletionQueue(
                16, CompletionQueueOptions.builder().channel(channel).build());
        return connect(near.rc(DEFAULTS), far.domain.newRcQueuePair(armable, DEFAULTS));
    }

    private void send(Rc rc, SendFlags flags) {
        rc.far().tryReceive(1, far.memory, 0, 8);
        rc.near().trySend(2, near.memory, 0, 8, flags);
        near.expect(2, Opcode.SEND);
    }
}
