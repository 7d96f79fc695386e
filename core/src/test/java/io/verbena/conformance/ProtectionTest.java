package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class ProtectionTest extends ConformanceBase {
    enum Kind {
        WRITE(Access.REMOTE_WRITE),
        READ(Access.REMOTE_READ),
        ATOMIC(Access.REMOTE_ATOMIC);

        final Access right;

        Kind(Access right) {
            this.right = right;
        }

        void post(RcQueuePair pair, Region local, RemoteRegion remote) {
            boolean accepted = switch (this) {
                case WRITE -> pair.tryWrite(1, local, 0, remote.size(), remote, 0);
                case READ -> pair.tryRead(1, local, 0, remote.size(), remote, 0);
                case ATOMIC -> pair.tryFetchAndAdd(1, local, 0, remote, 0, 1);
            };
            assertThat(accepted).isTrue();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REMOTE_WRITE", "REMOTE_ATOMIC"})
    void remoteChangesWithoutLocalWriteCannotBeRegistered(Access right) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> near.region(64, right))
                .withMessageContaining("LOCAL_WRITE");
    }

    @ParameterizedTest
    @EnumSource
    void aLocalRegionOfAnotherDomainIsAProtectionError(Kind kind) {
        RcQueuePair pair = connect().near();

        kind.post(pair, near.regionOfAnotherDomain(), far.memory.remote().slice(0, 8));

        near.expect(
                1,
                kind == Kind.WRITE
                        ? statusUnless(SoftRoceQuirk.FLUSHES_ON_BAD_LOCAL_KEY, Status.WR_FLUSH_ERR, Status.LOC_PROT_ERR)
                        : Status.LOC_PROT_ERR);
        assertThat(pair.state()).isEqualTo(QueuePairState.ERROR);
    }

    @Test
    void aReadIntoARegionThatIsNotWritableIsAProtectionError() {
        RcQueuePair pair = connect().near();
        Region readOnly = near.region(64);
        far.fill(0, 64, 1);

        pair.tryRead(1, readOnly, 0, 64, far.memory.remote(), 0);

        near.expect(1, Status.LOC_PROT_ERR);
        assertThat(Host.bytes(readOnly, 0, 64)).containsOnly(0);
    }

    @Test
    void aStaleLocalKeyFailsOnlyAfterTheRequestsBeforeIt() {
        Rc rc = connect();
        Region gone = near.region(64);
        RcBatch batch = rc.near().newSendBatch(3);
        for (int id = 0; id < 3; id++) {
            batch.send(id).add(id == 1 ? gone : near.memory, 0, 8);
            rc.far().tryReceive(id, far.memory, 0, 8);
        }
        gone.close();

        batch.tryPost();

        assertThat(near.next().status())
                .isIn(
                        Status.SUCCESS,
                        statusUnless(SoftRoceQuirk.FLUSHES_ON_BAD_LOCAL_KEY, Status.WR_FLUSH_ERR, Status.SUCCESS));
        near.expect(1, statusUnless(SoftRoceQuirk.FLUSHES_ON_BAD_LOCAL_KEY, Status.WR_FLUSH_ERR, Status.LOC_PROT_ERR));
        near.expect(2, Status.WR_FLUSH_ERR);
        far.expect(0, Opcode.RECEIVE);
        far.expectNothing();
    }

    @Test
    void rangesOutsideARegionAndRegionsOfOtherDevicesAreRefusedAtThePost() {
        RcQueuePair pair = connect().near();
        RemoteRegion remote = far.memory.remote();
        long size = Host.MEMORY_BYTES;
        for (long[] range :
                new long[][] {{-1, 8}, {size - 7, 8}, {0, -1}, {size + 1, 0}, {Long.MAX_VALUE, Long.MAX_VALUE}}) {
            assertThatThrownBy(() -> pair.trySend(1, near.memory, range[0], range[1]))
                    .isInstanceOf(IndexOutOfBoundsException.class);
            assertThatThrownBy(() -> pair.tryReceive(1, near.memory, range[0], range[1]))
                    .isInstanceOf(IndexOutOfBoundsException.class);
            assertThatThrownBy(() -> pair.tryRead(1, near.memory, 0, range[1], remote, range[0]))
                    .isInstanceOf(IndexOutOfBoundsException.class);
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> pair.trySend(1, far.memory, 0, 8))
                .withMessageContaining("another open device");
        assertThat(pair.sendRoom()).isEqualTo(DEFAULTS.sendDepth());
        near.expectNothing();
    }

    @ParameterizedTest
    @EnumSource
    void everyWayOfLackingRemoteAccessFailsAndLeavesTheTargetUnchanged(Kind kind) throws InterruptedException {
        Region window = far.domain.register(far.memory, 4096, 4096, Access.values());
        Region foreign = far.regionOfAnotherDomain();
        Region lacking = far.region(
                4096,
                Stream.of(Access.values()).filter(right -> right != kind.right).toArray(Access[]::new));
        RemoteRegion whole = far.memory.remote();
        RemoteRegion part = window.remote();
        long length = kind == Kind.ATOMIC ? 8 : 16;
        near.fill(0, 16, 1);
        List<RemoteRegion> forbidden = List.of(
                RemoteRegion.of(whole.address(), length, whole.key() ^ 0x4000_0000),
                foreign.remote().slice(0, length),
                lacking.remote().slice(0, length),
                RemoteRegion.of(part.address() - 8, length, part.key()),
                RemoteRegion.of(part.address() + 4096 - length + 8, length, part.key()),
                RemoteRegion.of(whole.address() + whole.size() - length + 8, length, whole.key()),
                RemoteRegion.of(-8, length, whole.key())); // The end wraps around 2^64.

        for (RemoteRegion target : forbidden) {
            Rc rc = connect();
            kind.post(rc.near(), near.memory, target);

            near.expect(1, Status.REM_ACCESS_ERR);
            if (!has(SoftRoceQuirk.RAISES_NO_QUEUE_PAIR_ERRORS)) {
                assertThat(far.expectEvent(EventType.QP_ACCESS_ERR).queuePair()).containsSame(rc.far());
            }
            assertThat(rc.far().state()).isEqualTo(QueuePairState.ERROR);
        }
        for (Region region : List.of(far.memory, foreign, lacking)) {
            assertThat(Host.bytes(region, 0, (int) region.size())).isEqualTo(new byte[(int) region.size()]);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aQueuePairServesOnlyTheOperationsThatItAllows(Kind kind) {
        Rc rc = connect();
        Access[] others = Stream.of(Kind.values())
                .filter(other -> other != kind)
                .map(other -> other.right)
                .toArray(Access[]::new);
        rc.far()
                .modify(
                        QueuePairState.RTS,
                        QueuePairAttributes.builder().access(others).build());
        near.fill(0, 8, 1);

        kind.post(rc.near(), near.memory, far.memory.remote().slice(0, 8));

        assertThat(near.next().status()).isIn(Status.REM_INV_REQ_ERR, Status.REM_ACCESS_ERR);
        assertThat(far.bytes(0, 8)).containsOnly(0);
    }

    @ParameterizedTest
    @EnumSource
    void withBothKeysBadTheOneThatIsUsedFirstIsReported(Kind kind) {
        RemoteRegion remote = far.memory.remote();

        kind.post(
                connect().near(),
                near.regionOfAnotherDomain(),
                RemoteRegion.of(remote.address(), 8, remote.key() ^ 0x100));

        near.expect(
                1,
                kind == Kind.WRITE
                        ? statusUnless(SoftRoceQuirk.FLUSHES_ON_BAD_LOCAL_KEY, Status.WR_FLUSH_ERR, Status.LOC_PROT_ERR)
                        : Status.REM_ACCESS_ERR);
    }

    @ParameterizedTest
    @ValueSource(ints = {9, 100_000})
    void aReceiveThatIsTooSmallFailsBothEnds(int size) {
        Rc rc = connect();
        near.fill(0, size, 1);
        rc.far().tryReceive(1, far.memory, 0, size - 1);
        rc.far().tryReceive(2, far.memory, 0, size);

        rc.near().trySend(3, near.memory, 0, size);

        near.expect(3, statusUnless(SoftRoceQuirk.BLURS_RECEIVE_ERRORS, Status.REM_OP_ERR, Status.REM_INV_REQ_ERR));
        far.expect(1, statusUnless(SoftRoceQuirk.BLURS_RECEIVE_ERRORS, Status.LOC_QP_OP_ERR, Status.LOC_LEN_ERR));
        far.expect(2, Status.WR_FLUSH_ERR);
        assertThat(List.of(rc.near().state(), rc.far().state())).containsOnly(QueuePairState.ERROR);
        assertThat(far.bytes(size - 1, 8)).containsOnly(0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"another domain", "not writable", "closed"})
    void aReceiveWhoseMemoryMayNotBeWrittenFailsBothEnds(String flaw) {
        Rc rc = connect();
        Region buffer = switch (flaw) {
            case "another domain" -> far.device.newDomain().register(far.memory, 0, 64, Access.LOCAL_WRITE);
            case "not writable" -> far.domain.register(far.memory, 0, 64);
            default -> far.domain.register(far.memory, 0, 64, Access.LOCAL_WRITE);
        };
        rc.far().tryReceive(1, buffer, 0, 64);
        if (flaw.equals("closed")) buffer.close();
        near.fill(0, 8, 1);

        rc.near().trySend(2, near.memory, 0, 8);

        near.expect(2, Status.REM_OP_ERR);
        far.expect(1, statusUnless(SoftRoceQuirk.BLURS_RECEIVE_ERRORS, Status.LOC_QP_OP_ERR, Status.LOC_PROT_ERR));
        assertThat(far.bytes(0, 64)).containsOnly(0);
    }

    @Test
    void afterADeregistrationUnderTrafficEachRequestEndsAndTheMemoryIsNeverTouched() {
        for (int landed = 0; landed < 12; landed += 3) {
            RcQueuePair pair = connect().near();
            Region target = far.domain.register(far.memory, 0, 200_000, Access.values());
            near.fill(0, 200_000, 1);
            for (int id = 0; id < 40; id++) pair.tryWrite(id, near.memory, 0, 200_000, target.remote(), 0);
            for (int id = 0; id < landed; id++) near.expect(id, Opcode.WRITE);

            target.close();
            byte[] reused = far.fill(0, 200_000, 2);

            List<Status> statuses = Stream.generate(near::next)
                    .limit(40 - landed)
                    .map(Completion::status)
                    .dropWhile(Status.SUCCESS::equals)
                    .toList();
            assertThat(statuses.stream().limit(1)).isSubsetOf(Status.REM_ACCESS_ERR);
            assertThat(statuses.stream().skip(1)).isSubsetOf(Status.WR_FLUSH_ERR);
            assertThat(far.bytes(0, 200_000)).isEqualTo(reused);
        }
    }

    @Test
    void aReadStopsWritingItsBufferOnceThatIsDeregistered() {
        RcQueuePair pair = connect().near();
        Region buffer = near.domain.register(near.memory, 0, 500_000, Access.LOCAL_WRITE);
        far.fill(0, 500_000, 1);
        for (int id = 0; id < 10; id++) pair.tryRead(id, buffer, 0, 500_000, far.memory.remote(), 0);

        buffer.close();
        byte[] reused = near.fill(0, 500_000, 2);

        for (int id = 0; id < 10; id++)
            assertThat(near.next().status()).isIn(Status.SUCCESS, Status.LOC_PROT_ERR, Status.WR_FLUSH_ERR);
        assertThat(near.bytes(0, 500_000)).isEqualTo(reused);
    }
}
