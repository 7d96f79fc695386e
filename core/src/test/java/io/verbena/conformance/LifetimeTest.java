package io.verbena.conformance;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.QueuePair;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SharedReceiveQueue;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LifetimeTest extends ConformanceBase {
    @Test
    void whatIsInUseRefusesToCloseAndStaysUsable() {
        CompletionChannel channel = near.device.newCompletionChannel();
        near.device.newCompletionQueue(
                4, CompletionQueueOptions.builder().channel(channel).build());
        SharedReceiveQueue shared = near.domain.newSharedReceiveQueue(4, 1);
        RcQueuePair pair = connect(
                        near.rc(DEFAULTS.toBuilder().sharedReceiveQueue(shared).build()), far.rc(DEFAULTS))
                .near();

        assertThatIllegalStateException()
                .isThrownBy(near.domain::close)
                .withMessageContainingAll("1 region", "1 queue pair");
        assertThatIllegalStateException().isThrownBy(near.completions::close).withMessageContaining("1 queue pair");
        assertThatIllegalStateException().isThrownBy(shared::close).withMessageContaining("1 queue pair");
        assertThatIllegalStateException().isThrownBy(channel::close).withMessageContaining("1 completion queue");

        near.warmUp(pair, far.memory.remote());
        pair.close();
        shared.close();
        near.memory.close();
        near.domain.close();
    }

    @Test
    void afterTheDeviceClosesEveryUseThrowsAndClosingAgainDoesNothing() {
        RcQueuePair pair = connect().near();
        RcBatch batch = pair.newSendBatch(1);
        batch.send(1).add(near.memory, 0, 8);
        SharedReceiveQueue shared = near.domain.newSharedReceiveQueue(4, 1);
        CompletionChannel channel = near.device.newCompletionChannel();
        MemorySegment allocated = near.domain.allocate(64).segment();

        near.device.close();

        List<ThrowingCallable> uses = List.of(
                near.device::newDomain,
                near.device::ports,
                near.device::pollEvent,
                () -> near.device.newCompletionQueue(1),
                () -> near.domain.allocate(8),
                () -> near.rc(DEFAULTS),
                near.memory::segment,
                near.memory::remote,
                () -> far.domain.register(near.memory, 0, 8),
                () -> allocated.get(JAVA_BYTE, 0),
                () -> pair.trySend(1, near.memory, 0, 8),
                () -> pair.tryReceive(1, near.memory, 0, 8),
                batch::tryPost,
                pair::state,
                pair::address,
                () -> pair.modify(QueuePairState.RESET),
                () -> shared.armLimit(1),
                () -> shared.tryReceive(1, near.memory, 0, 8),
                channel::poll,
                () -> near.completions.poll(_ -> {}, 1),
                () -> near.completions.await(_ -> {}, 1, Duration.ZERO));
        uses.forEach(use -> assertThatIllegalStateException().isThrownBy(use).withMessageContaining("closed"));
        pair.close();
        near.memory.close();
        near.completions.close();
        near.device.close();
    }

    @Test
    void aRegisteredArenaCannotCloseUntilItsLastRegionHas() {
        Rc rc = connect();
        try (Arena arena = Arena.ofShared()) {
            Region first = far.domain.register(arena.allocate(64), Access.LOCAL_WRITE);
            Region second = far.domain.register(arena.allocate(64), Access.LOCAL_WRITE);
            first.close();
            assertThatIllegalStateException().isThrownBy(arena::close);

            byte[] message = near.fill(0, 64, 1);
            rc.far().tryReceive(1, second, 0, 64);
            rc.near().trySend(2, near.memory, 0, 64);
            far.expect(1, Opcode.RECEIVE);
            assertThat(Host.bytes(second, 0, 64)).isEqualTo(message);
            second.close();
        }
    }

    @Test
    void memoryThatCouldMoveOrVanishIsRefused() {
        MemorySegment freed;
        try (Arena confined = Arena.ofConfined();
                Arena shared = Arena.ofShared()) {
            freed = shared.allocate(8);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> near.domain.register(confined.allocate(8)))
                    .withMessageContaining("confined");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> near.domain.register(freed.asReadOnly(), Access.LOCAL_WRITE))
                    .withMessageContaining("read-only");
        }
        assertThatIllegalStateException()
                .isThrownBy(() -> near.domain.register(freed))
                .withMessageContaining("closed");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> near.domain.register(MemorySegment.ofArray(new byte[8])))
                .withMessageContaining("Heap");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> near.domain.allocate(0))
                .withMessageContaining("from 1");
    }

    @Test
    void aDirectBufferStaysAliveWhileItIsRegistered() {
        RcQueuePair pair = connect().near();
        RemoteRegion remote = far.domain
                .register(
                        MemorySegment.ofBuffer(
                                ByteBuffer.allocateDirect(1 << 20).putLong(0, -1)),
                        Access.REMOTE_READ)
                .remote();

        System.gc();

        pair.tryRead(1, near.memory, 0, 8, remote, 0);
        near.expect(1, Opcode.READ);
        assertThat(near.bytes(0, 8)).containsOnly(-1);
    }

    @Test
    void allocatedMemoryThatIsRegisteredAgainByItsSegmentIsNotFreedUnderThatRegion() {
        Region allocated = near.domain.allocate(64);
        Region again = far.domain.register(allocated.segment());

        assertThatIllegalStateException().isThrownBy(allocated::close).withMessageContaining("close the region again");

        assertThat(Host.bytes(again, 0, 64)).containsOnly(0);
        MemorySegment segment = again.segment();
        again.close();
        allocated.close();
        assertThat(segment.scope().isAlive()).isFalse();
    }

    @Test
    void uncheckedMemoryWorksLikeAnyOther() {
        RcQueuePair pair = connect().near();
        byte[] data = far.fill(0, 64, 1);
        try (Arena arena = Arena.ofConfined();
                Region unchecked =
                        near.domain.registerUnchecked(arena.allocate(64).address(), 64, Access.LOCAL_WRITE)) {
            pair.tryRead(1, unchecked, 0, 64, far.memory.remote(), 0);
            near.expect(1, Opcode.READ);
            assertThat(Host.bytes(unchecked, 0, 64)).isEqualTo(data);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingTheTargetUnderTrafficEndsEachRequestAndSparesOtherPairs(boolean wholeDevice) {
        Host third = newHost();
        RcQueuePair spared = near.rc(DEFAULTS);
        Host.join(spared, third.rc(DEFAULTS));
        Rc rc = connect(near.rc(DEFAULTS.toBuilder().timeout(17).retryCount(3).build()), far.rc(DEFAULTS));
        for (int id = 0; id < 50; id++) {
            if (id < 49) rc.far().tryReceive(id, far.memory, 0, 100_000); // The last send can never succeed.
            rc.near().trySend(id, near.memory, 0, 100_000);
        }

        if (wholeDevice) far.device.close();
        else rc.far().close();

        List<Status> failures = Stream.generate(near::next)
                .limit(50)
                .map(Completion::status)
                .dropWhile(Status.SUCCESS::equals)
                .toList();
        assertThat(failures.getFirst()).isEqualTo(Status.RETRY_EXC_ERR);
        assertThat(failures.stream().skip(1)).isSubsetOf(Status.WR_FLUSH_ERR);
        near.warmUp(spared, third.memory.remote());
    }

    @Test
    void aHandlerMayCloseThePairWhoseCompletionsAreStillWaiting() {
        Rc rc = connect();
        for (int id = 0; id < 3; id++) rc.near().tryReceive(id, near.memory, 0, 8);
        rc.near().modify(QueuePairState.ERROR);
        near.expect(0, Status.WR_FLUSH_ERR);

        assertThat(near.completions.poll(_ -> near.device.close(), 16)).isEqualTo(1);
    }

    @Test
    void pairsThatComeAndGoNeverShareANumberWithALiveOne() {
        Rc lasting = connect();
        QueuePairOptions small =
                DEFAULTS.toBuilder().sendDepth(1).receiveDepth(1).build();
        ArrayDeque<RcQueuePair> live = new ArrayDeque<>();

        for (int i = 0; i < 500; i++) {
            RcQueuePair pair = near.rc(small);
            assertThat(live.stream().map(QueuePair::number)).doesNotContain(pair.number());
            assertThat(pair.number())
                    .isBetween(2, 0xFF_FFFE)
                    .isNotEqualTo(lasting.near().number());
            live.add(pair);
            if (live.size() > 20) live.remove().close();
        }

        near.warmUp(lasting.near(), far.memory.remote());
    }
}
