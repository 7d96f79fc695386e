package io.verbena.conformance;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class OneSidedTest extends ConformanceBase {
    @Test
    void writesAndReadsOfSizesAroundEveryBoundaryMoveExactlyTheirBytesWhileTheTargetIsIdle() {
        RcQueuePair pair = connect().near();
        RemoteRegion remote = RemoteRegion.fromBytes(far.memory.remote().toBytes());
        int[] sizes = IntStream.of(2, 8, 16, 32, 256, 512, 1024, 2048, 4096, 16_384, 131_072, 400_000)
                .flatMap(size -> IntStream.of(size - 1, size, size + 1))
                .toArray();
        for (int size : sizes) {
            byte[] message = near.fill(1, size, size);
            byte[] expected = far.fill(0, size + 16, -size);
            System.arraycopy(message, 0, expected, 8, size);

            pair.tryWrite(1, near.memory, 1, size, remote, 8);
            near.expect(1, Opcode.WRITE);
            assertThat(far.bytes(0, size + 16)).isEqualTo(expected);

            expected = near.fill(500_000, size + 16, 7L * size);
            System.arraycopy(message, 0, expected, 3, size);
            pair.tryRead(2, near.memory, 500_003, size, remote, 8);
            assertThat(near.expect(2, Opcode.READ).length()).isEqualTo(size);
            assertThat(near.bytes(500_000, size + 16)).isEqualTo(expected);
        }
        far.expectNothing();
    }

    @ParameterizedTest
    @ValueSource(ints = {8, 50_000})
    void aWriteWithImmediateReportsItsLengthAndLeavesTheReceivesBufferAlone(int size) {
        Rc rc = connect();
        byte[] message = near.fill(0, size, 1);
        rc.far().tryReceive(1, far.memory, 0, 4);

        rc.near().tryWriteWithImmediate(2, near.memory, 0, size, far.memory.remote(), 64, -2, SendFlags.SIGNALED);

        Completion received = far.expect(1, Opcode.RECEIVE_WRITE);
        assertThat(far.bytes(64, size)).isEqualTo(message);
        assertThat(received.immediate()).isEqualTo(-2);
        assertThat(received.length()).isEqualTo(size);
        assertThat(far.bytes(0, 4)).containsOnly(0);
        near.expect(2, Opcode.WRITE);
    }

    @Test
    void aWriteGathersAndAReadScatters() {
        RcQueuePair pair = connect(DEFAULTS.toBuilder().sendPieces(3).build()).near();
        Region other = near.region(30_000, Access.LOCAL_WRITE);
        byte[] whole = ByteBuffer.allocate(20_012)
                .put(near.fill(100, 5, 1))
                .put(Host.fill(other, 0, 20_000, 2))
                .put(near.fill(0, 7, 3))
                .array();
        RcBatch batch = pair.newSendBatch(2);
        batch.write(1, far.memory.remote(), 9)
                .add(near.memory, 100, 5)
                .add(other, 0, 20_000)
                .add(near.memory, 0, 7);
        batch.read(2, far.memory.remote(), 9).add(other, 25_000, 12).add(near.memory, 1000, 20_000);

        batch.tryPost();

        near.expect(1, Opcode.WRITE);
        near.expect(2, Opcode.READ);
        assertThat(far.bytes(9, whole.length)).isEqualTo(whole);
        assertThat(ByteBuffer.allocate(20_012)
                        .put(Host.bytes(other, 25_000, 12))
                        .put(near.bytes(1000, 20_000))
                        .array())
                .isEqualTo(whole);
    }

    @Test
    void aSendInTheSameBatchAnnouncesAnUnsignaledWrite() {
        Rc rc = connect(DEFAULTS.toBuilder().sendPieces(2).build());
        Region header = near.region(16);
        Region body = near.region(4096);
        byte[] whole = ByteBuffer.allocate(4112)
                .put(Host.fill(header, 0, 16, 1))
                .put(Host.fill(body, 0, 4096, 2))
                .array();
        RemoteRegion remote = far.memory.remote();
        RcBatch batch = rc.near().newSendBatch(2);
        rc.far().tryReceive(3, far.memory, 0, 0);

        batch.write(1, remote, 0).add(header, 0, 16).add(body, 0, 4096).flags(SendFlags.UNSIGNALED);
        batch.send(2).immediate(4112);
        boolean posted = batch.tryPost();

        assertThat(posted).isTrue();
        assertThat(far.bytes(0, far.expect(3, Opcode.RECEIVE).immediate())).isEqualTo(whole);
        near.expect(2, Opcode.SEND);
    }

    @Test
    void aWriteDoesNotOvertakeASendThatWaitsForAReceive() {
        Rc rc = connect();
        near.fill(0, 64, 1);
        byte[] later = near.fill(64, 64, 2);
        rc.near().trySend(1, near.memory, 0, 64);
        rc.near().tryWrite(2, near.memory, 64, 64, far.memory.remote(), 0);
        near.expectNothing();
        assertThat(far.bytes(0, 64)).containsOnly(0);

        rc.far().tryReceive(3, far.memory, 0, 64);

        near.expect(1, Opcode.SEND);
        near.expect(2, Opcode.WRITE);
        assertThat(far.bytes(0, 64)).isEqualTo(later);
    }

    @Test
    void aFencedSendCarriesWhatTheReadBeforeItFetched() {
        Rc rc = connect();
        byte[] data = far.fill(0, 300_000, 1);
        rc.far().tryReceive(1, far.memory, 400_000, 300_000);

        rc.near().tryRead(2, near.memory, 0, 300_000, far.memory.remote(), 0);
        rc.near().trySend(3, near.memory, 0, 300_000, SendFlags.FENCE);

        far.expect(1, Opcode.RECEIVE);
        assertThat(far.bytes(400_000, 300_000)).isEqualTo(data);
    }

    @Test
    void moreReadsThanTheReadDepthWaitTheirTurn() {
        RcQueuePair pair = connect(DEFAULTS.toBuilder().readDepth(2).build()).near();
        byte[] data = far.fill(0, 50 * 3000, 1);

        for (int id = 0; id < 50; id++)
            pair.tryRead(id, near.memory, id * 3000L, 3000, far.memory.remote(), id * 3000L);

        for (int id = 0; id < 50; id++) near.expect(id, Opcode.READ);
        assertThat(near.bytes(0, data.length)).isEqualTo(data);
    }

    @Test
    void aReadOnAConnectionWithoutReadDepthIsRefused() {
        RcQueuePair pair = near.rc(DEFAULTS);
        Host.join(pair, far.rc(DEFAULTS.toBuilder().readDepth(0).build()));

        assertThatIllegalStateException()
                .isThrownBy(() -> pair.tryRead(1, near.memory, 0, 8, far.memory.remote(), 0))
                .withMessageContaining("read depth");
    }

    @ParameterizedTest
    @CsvSource({"40, 40, -7, -7", "40, 41, -7, 40"})
    void compareAndSwapReturnsTheOldValueAndSwapsOnlyOnAHit(long old, long expected, long update, long after) {
        RcQueuePair pair = connect().near();
        far.memory.segment().set(JAVA_LONG, 16, old);

        pair.tryCompareAndSwap(1, near.memory, 8, far.memory.remote(), 16, expected, update);

        assertThat(near.expect(1, Opcode.COMPARE_AND_SWAP).length()).isEqualTo(8);
        assertThat(near.memory.segment().get(JAVA_LONG, 8)).isEqualTo(old);
        assertThat(far.memory.segment().asSlice(8, 24).toArray(JAVA_LONG)).containsExactly(0, after, 0);
    }

    @ParameterizedTest
    @ValueSource(longs = {0, 1, 0xFFFF_FFFFL, Long.MAX_VALUE, -1})
    void fetchAndAddReturnsTheOldValueAndAdds(long addend) {
        RcBatch batch = connect().near().newSendBatch(1);
        far.memory.segment().set(JAVA_LONG, 16, 5);
        batch.fetchAndAdd(1, near.memory, 0, far.memory.remote(), 16, addend);

        batch.tryPost();

        near.expect(1, Opcode.FETCH_AND_ADD);
        assertThat(near.memory.segment().get(JAVA_LONG, 0)).isEqualTo(5);
        assertThat(far.memory.segment().asSlice(8, 24).toArray(JAVA_LONG)).containsExactly(0, 5 + addend, 0);
    }

    @Test
    void additionsFromTwoConnectionsEachCountOnce() {
        List<RcQueuePair> pairs = List.of(connect().near(), connect().near());

        for (int i = 0; i < 200; i++)
            pairs.get(i % 2).tryFetchAndAdd(i, near.memory, 8L * i, far.memory.remote(), 0, 1);

        for (int i = 0; i < 200; i++) near.next().checkSuccess();
        assertThat(near.memory.segment().asSlice(0, 1600).toArray(JAVA_LONG))
                .containsExactlyInAnyOrder(LongStream.range(0, 200).toArray());
    }

    @Test
    void anAtomicOnAnAddressThatIsNoMultipleOfEightFailsAndChangesNothing() {
        RcQueuePair pair = connect().near();

        if (has(SoftRoceQuirk.REFUSES_MISALIGNED_ATOMICS)) {
            assertThatThrownBy(() -> pair.tryFetchAndAdd(1, near.memory, 0, far.memory.remote(), 4, 1))
                    .hasMessageContaining("multiple of 8");
            assertThat(pair.sendRoom()).isEqualTo(DEFAULTS.sendDepth());
        } else {
            pair.tryFetchAndAdd(1, near.memory, 0, far.memory.remote(), 4, 1);
            near.expect(1, Status.REM_INV_REQ_ERR);
        }

        assertThat(far.bytes(0, 16)).containsOnly(0);
    }

    @Test
    void anAtomicCannotBeGivenALocalBufferOfOtherThanEightBytes() {
        RcQueuePair pair = connect(DEFAULTS.toBuilder().sendPieces(2).build()).near();
        RemoteRegion remote = far.memory.remote();

        assertThatThrownBy(() -> pair.tryFetchAndAdd(1, near.region(4, Access.LOCAL_WRITE), 0, remote, 0, 1))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> pair.newSendBatch(1)
                        .fetchAndAdd(1, near.memory, 0, remote, 0, 1)
                        .add(near.memory, 8, 8))
                .isInstanceOf(IndexOutOfBoundsException.class);
        near.expectNothing();
    }

    @Test
    void aSliceHasItsOwnRangeRightsAndKeyAndIsRevokedOnItsOwn() {
        Rc rc = connect();
        Region slice =
                far.domain.register(far.memory, 4096, 100, Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ);
        RemoteRegion remote = slice.remote();
        near.warmUp(rc.near(), remote);
        byte[] message = near.fill(0, 100, 1);
        rc.near().tryWrite(1, near.memory, 0, 100, remote, 0);
        near.expect(1, Opcode.WRITE);
        assertThat(far.bytes(4096, 100)).isEqualTo(message);

        slice.close();

        near.fill(0, 100, 2);
        rc.near().tryWrite(2, near.memory, 0, 100, far.memory.remote(), 0);
        rc.near().tryWrite(3, near.memory, 0, 100, remote, 0);
        near.expect(2, Opcode.WRITE);
        near.expect(3, Status.REM_ACCESS_ERR);
        assertThat(far.bytes(4096, 100)).isEqualTo(message);
    }

    @Test
    void aSliceCanBeRegisteredOnAnotherDeviceAndClosesWithItsMemory() {
        Rc rc = connect();
        Host third = newHost();
        byte[] data = third.fill(70, 9000, 1);
        Region slice = far.domain.register(third.memory, 70, 9000, Access.REMOTE_READ);
        RemoteRegion remote = slice.remote();
        near.warmUp(rc.near(), remote);
        rc.near().tryRead(1, near.memory, 0, 9000, remote, 0);
        near.expect(1, Opcode.READ);
        assertThat(near.bytes(0, 9000)).isEqualTo(data);

        third.device.close();

        assertThatIllegalStateException().isThrownBy(slice::segment);
        rc.near().tryRead(2, near.memory, 0, 9000, remote, 0);
        near.expect(2, Status.REM_ACCESS_ERR);
    }
}
