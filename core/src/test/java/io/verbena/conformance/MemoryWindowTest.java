package io.verbena.conformance;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UcQueuePair;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MemoryWindowTest extends ConformanceBase {
    private static final int START = 4096;
    private static final int BYTES = 8192;

    private RemoteRegion bind(ConnectedQueuePair pair, MemoryWindow window, Access... access) {
        assertThat(pair.tryBind(7, window, far.memory, START, BYTES, SendFlags.SIGNALED, access))
                .isTrue();
        far.expect(7, Opcode.BIND_WINDOW);
        return window.remote();
    }

    private void invalidate(ConnectedQueuePair pair, MemoryWindow window) {
        assertThat(pair.tryInvalidate(8, window, SendFlags.SIGNALED)).isTrue();
        far.expect(8, Opcode.INVALIDATE_WINDOW);
    }

    private void assertWriteWorks(Rc rc, RemoteRegion remote, long seed) {
        byte[] data = near.fill(0, BYTES, seed);
        rc.near().tryWrite(1, near.memory, 0, BYTES, remote, 0);
        near.expect(1, Opcode.WRITE);
        assertThat(far.bytes(START, BYTES)).isEqualTo(data);
    }

    private void assertWriteIsRefused(Rc rc, RemoteRegion remote) {
        byte[] before = far.bytes(0, 4 * BYTES);
        near.fill(0, 64, 99);
        rc.near().tryWrite(2, near.memory, 0, 64, remote, 0);
        near.expect(2, Status.REM_ACCESS_ERR);
        assertThat(far.bytes(0, 4 * BYTES)).isEqualTo(before);
    }

    @Test
    void aBoundWindowServesWritesReadsAndAtomics() {
        Rc rc = connect();
        RemoteRegion remote = bind(
                rc.far(), far.domain.newMemoryWindow(), Access.REMOTE_WRITE, Access.REMOTE_READ, Access.REMOTE_ATOMIC);
        assertThat(remote.size()).isEqualTo(BYTES);

        assertWriteWorks(rc, remote, 1);
        rc.near().tryRead(3, near.memory, BYTES, BYTES, remote, 0);
        near.expect(3, Opcode.READ);
        assertThat(near.bytes(BYTES, BYTES)).isEqualTo(far.bytes(START, BYTES));
        far.memory.segment().set(JAVA_LONG, START, 40);
        rc.near().tryFetchAndAdd(4, near.memory, 0, remote, 0, 2);
        near.expect(4, Opcode.FETCH_AND_ADD);
        assertThat(far.memory.segment().get(JAVA_LONG, START)).isEqualTo(42);
    }

    @Test
    void aWindowGrantsOnlyItsOwnRights() {
        Rc rc = connect();
        assertWriteIsRefused(rc, bind(rc.far(), far.domain.newMemoryWindow(), Access.REMOTE_READ));
    }

    @Test
    void aWindowGrantsOnlyItsOwnRange() {
        Rc rc = connect();
        RemoteRegion remote = bind(rc.far(), far.domain.newMemoryWindow(), Access.REMOTE_WRITE);
        byte[] before = far.bytes(START + BYTES, 56);
        byte[] data = near.fill(0, 64, 99);

        rc.near().tryWrite(2, near.memory, 0, 64, RemoteRegion.of(remote.address() + BYTES - 8, 64, remote.key()), 0);

        near.expect(2, statusUnless(SoftRoceQuirk.IGNORES_WINDOW_BOUNDS, Status.SUCCESS, Status.REM_ACCESS_ERR));
        assertThat(far.bytes(START + BYTES, 56))
                .isEqualTo(has(SoftRoceQuirk.IGNORES_WINDOW_BOUNDS) ? Arrays.copyOfRange(data, 8, 64) : before);
    }

    @Test
    void aWindowWorksOnlyThroughTheQueuePairThatBoundIt() {
        Rc binder = connect();
        Rc other = connect();
        RemoteRegion remote = bind(binder.far(), far.domain.newMemoryWindow(), Access.REMOTE_WRITE);
        assertWriteWorks(binder, remote, 1);
        assertWriteIsRefused(other, remote);
    }

    @Test
    void onUcAWriteThroughAnInvalidatedKeyIsDropped() {
        UcQueuePair sender = near.uc(DEFAULTS);
        UcQueuePair receiver = far.uc(DEFAULTS);
        Host.join(sender, receiver);
        MemoryWindow window = far.domain.newMemoryWindow();
        RemoteRegion remote = bind(receiver, window, Access.REMOTE_WRITE);
        receiver.tryReceive(3, far.memory, 0, 0);
        byte[] data = near.fill(0, 64, 1);
        sender.tryWriteWithImmediate(1, near.memory, 0, 64, remote, 0, 0, SendFlags.SIGNALED);
        near.expect(1, Opcode.WRITE);
        far.expect(3, Opcode.RECEIVE_WRITE);

        receiver.tryInvalidate(8, window, SendFlags.SIGNALED);
        far.expect(8, statusUnless(SoftRoceQuirk.CANNOT_INVALIDATE_ON_UC, Status.WR_FLUSH_ERR, Status.SUCCESS));
        near.fill(0, 64, 2);
        sender.tryWrite(2, near.memory, 0, 64, remote, 0);

        near.expect(2, Opcode.WRITE);
        far.expectNothing();
        assertThat(far.bytes(START, 64)).isEqualTo(data);
    }

    @Test
    void aPeersInvalidationComesToTheReceiveQueueAlone() {
        CompletionQueue receives = far.device.newCompletionQueue(4);
        Rc rc = connect(near.rc(DEFAULTS), far.domain.newRcQueuePair(far.completions, receives, DEFAULTS));
        MemoryWindow window = far.domain.newMemoryWindow();
        RemoteRegion remote = bind(rc.far(), window, Access.REMOTE_WRITE);
        rc.far().tryReceive(5, far.memory, 0, 0);

        rc.near().trySendWithInvalidate(6, near.memory, 0, 0, remote.key(), SendFlags.SIGNALED);

        near.expect(6, Opcode.SEND);
        assertThat(Host.next(receives).invalidatedKey()).isEqualTo(remote.key());
        assertWriteWorks(rc, bind(rc.far(), window, Access.REMOTE_WRITE), 1);
    }

    @Test
    void anInvalidatedKeyIsRefused() {
        Rc rc = connect();
        MemoryWindow window = far.domain.newMemoryWindow();
        RemoteRegion remote = bind(rc.far(), window, Access.REMOTE_WRITE);
        assertWriteWorks(rc, remote, 1);
        invalidate(rc.far(), window);
        assertThat(window.isBound()).isFalse();
        assertWriteIsRefused(rc, remote);
    }

    @Test
    void eachBindHasANewKeyUntilAllHaveBeenUsed() {
        Rc rc = connect();
        MemoryWindow window = far.domain.newMemoryWindow();
        Set<Integer> keys = new HashSet<>();
        RemoteRegion first = bind(rc.far(), window, Access.REMOTE_WRITE);
        keys.add(first.key());
        for (int i = 1; i < MemoryWindow.KEYS; i++) {
            assertThat(rc.far().tryInvalidate(8, window, SendFlags.UNSIGNALED)).isTrue();
            keys.add(bind(rc.far(), window, Access.REMOTE_WRITE).key());
        }
        assertThat(keys).hasSize(MemoryWindow.KEYS);
        assertWriteWorks(rc, window.remote(), 1);
        assertWriteIsRefused(rc, first);
    }

    @Test
    void bindsCompleteInOrderAmongOtherRequestsAndASendMayCarryTheKeyAtOnce() {
        Rc rc = connect();
        MemoryWindow window = far.domain.newMemoryWindow();
        for (int round = 0; round < 20; round++) {
            rc.near().tryReceive(0, near.memory, 0, 0);
            rc.far().tryWrite(1, far.memory, 100_000, 30_000, near.memory.remote(), 100_000);
            rc.far().tryRead(2, far.memory, 200_000, 5000, near.memory.remote(), 200_000);
            rc.far().tryBind(3, window, far.memory, START, BYTES, SendFlags.SIGNALED, Access.REMOTE_WRITE);
            rc.far().trySendWithImmediate(4, far.memory, 0, 0, window.key(), SendFlags.SIGNALED);
            int key = near.expect(0, Opcode.RECEIVE).immediate();
            assertWriteWorks(rc, RemoteRegion.of(window.remote().address(), BYTES, key), round);
            far.expect(1, Opcode.WRITE);
            far.expect(2, Opcode.READ);
            far.expect(3, Opcode.BIND_WINDOW);
            far.expect(4, Opcode.SEND);
            invalidate(rc.far(), window);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 16, 40_000})
    void aSendWithInvalidateRevokesThePeersKeyAndTellsItSo(int length) {
        Rc rc = connect();
        MemoryWindow window = far.domain.newMemoryWindow();
        RemoteRegion remote = bind(rc.far(), window, Access.REMOTE_WRITE);
        rc.far().tryReceive(5, far.memory, 100_000, 50_000);
        byte[] message = near.fill(100_000, length, 2);

        assertWriteWorks(rc, remote, 1);
        assertThat(rc.near().trySendWithInvalidate(6, near.memory, 100_000, length, remote.key(), SendFlags.SIGNALED))
                .isTrue();

        near.expect(6, Opcode.SEND);
        Completion received = far.expect(5, Opcode.RECEIVE);
        assertThat(received.invalidatedKey()).isEqualTo(remote.key());
        assertThat(received.hasImmediate()).isFalse();
        assertThat(far.bytes(100_000, length)).isEqualTo(message);
        assertThat(window.isBound()).isFalse();
        assertWriteWorks(rc, bind(rc.far(), window, Access.REMOTE_WRITE), 3);
        assertWriteIsRefused(rc, remote);
    }

    @Test
    void aSendWithInvalidateCannotRevokeARegion() {
        Rc rc = connect();
        rc.far().tryReceive(5, far.memory, 0, 64);
        rc.near()
                .trySendWithInvalidate(6, near.memory, 0, 8, far.memory.remote().key() ^ 1, SendFlags.SIGNALED);
        near.expect(
                6, statusUnless(SoftRoceQuirk.ACKNOWLEDGES_BAD_INVALIDATIONS, Status.SUCCESS, Status.REM_INV_REQ_ERR));
        assertThat(far.next().isSuccess()).isFalse();
    }

    @Test
    void closingAWindowRevokesItsKey() {
        Rc rc = connect();
        MemoryWindow window = far.domain.newMemoryWindow();
        RemoteRegion remote = bind(rc.far(), window, Access.REMOTE_WRITE);
        window.close();
        assertWriteIsRefused(rc, remote);
    }

    @Test
    void closingItsRegionOrItsQueuePairClosesOnlyABoundWindow() {
        Rc rc = connect();
        Region region = far.region(4096, Access.LOCAL_WRITE, Access.MW_BIND);
        MemoryWindow onRegion = far.domain.newMemoryWindow();
        MemoryWindow onPair = far.domain.newMemoryWindow();
        MemoryWindow invalidated = far.domain.newMemoryWindow();
        for (MemoryWindow window : List.of(onRegion, invalidated)) {
            rc.far().tryBind(7, window, region, 0, 4096, SendFlags.SIGNALED, Access.REMOTE_WRITE);
            far.expect(7, Opcode.BIND_WINDOW);
        }
        RemoteRegion remote = onRegion.remote();
        invalidate(rc.far(), invalidated);
        bind(rc.far(), onPair, Access.REMOTE_WRITE);

        region.close();
        assertThatIllegalStateException().isThrownBy(onRegion::remote).withMessageContaining("closed");
        assertWriteIsRefused(rc, remote);
        rc.far().close();
        assertThatIllegalStateException().isThrownBy(onPair::remote).withMessageContaining("closed");

        Rc next = connect();
        assertWriteWorks(next, bind(next.far(), invalidated, Access.REMOTE_WRITE), 1);
    }

    @Test
    void aWindowWhoseInvalidationWasFlushedClosesWithItsRegion() {
        Rc rc = connect();
        Region region = far.region(4096, Access.LOCAL_WRITE, Access.MW_BIND);
        MemoryWindow window = far.domain.newMemoryWindow();
        rc.far().tryBind(7, window, region, 0, 4096, SendFlags.SIGNALED, Access.REMOTE_WRITE);
        far.expect(7, Opcode.BIND_WINDOW);
        rc.far().modify(QueuePairState.ERROR);
        rc.far().tryInvalidate(8, window, SendFlags.SIGNALED);
        far.expect(8, Status.WR_FLUSH_ERR);

        region.close();

        assertThatIllegalStateException().isThrownBy(window::remote).withMessageContaining("closed");
    }

    @Test
    void aResetLeavesNoKeyToTheNextPeer() {
        Rc first = connect();
        RemoteRegion remote = bind(first.far(), far.domain.newMemoryWindow(), Access.REMOTE_WRITE);

        first.far().modify(QueuePairState.RESET);

        assertWriteIsRefused(connect(near.rc(DEFAULTS), first.far()), remote);
    }

    @Test
    void aBindOnAFailedQueuePairIsFlushed() {
        Rc rc = connect();
        rc.far().modify(QueuePairState.ERROR);
        rc.far().tryBind(7, far.domain.newMemoryWindow(), far.memory, 0, 64, SendFlags.SIGNALED, Access.REMOTE_READ);
        far.expect(7, Status.WR_FLUSH_ERR);
    }

    @Test
    void misuseIsNamedBeforeAnythingIsPosted() {
        Rc rc = connect();
        MemoryWindow window = far.domain.newMemoryWindow();
        SendFlags flags = SendFlags.SIGNALED;
        Region plain = far.region(4096, Access.LOCAL_WRITE);
        Region readOnly = far.region(4096, Access.MW_BIND);

        assertThatThrownBy(() -> rc.far().tryBind(0, window, plain, 0, 64, flags, Access.REMOTE_READ))
                .hasMessageContaining("MW_BIND");
        assertThatThrownBy(() -> rc.far().tryBind(0, window, readOnly, 0, 64, flags, Access.REMOTE_WRITE))
                .hasMessageContaining("LOCAL_WRITE");
        assertThatThrownBy(() -> rc.far().tryBind(0, window, far.memory, 0, 64, flags))
                .hasMessageContaining("REMOTE rights");
        assertThatThrownBy(() ->
                        rc.far().tryBind(0, window, far.regionOfAnotherDomain(), 0, 64, flags, Access.REMOTE_READ))
                .hasMessageContaining("domain");
        assertThatThrownBy(() -> rc.far().tryBind(0, window, readOnly, 1, 4096, flags, Access.REMOTE_READ))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> rc.far().tryInvalidate(0, window, flags)).hasMessageContaining("not bound");
        far.expectNothing();
        bind(rc.far(), window, Access.REMOTE_READ);
        assertThatThrownBy(() -> bind(rc.far(), window, Access.REMOTE_READ))
                .hasMessageContaining("Invalidate it first");
    }
}
