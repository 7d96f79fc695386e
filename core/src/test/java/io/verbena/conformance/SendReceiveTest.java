package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.ReceiveBatch;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.SendRequest;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SendReceiveTest extends ConformanceBase {
    @Test
    void messagesOfSizesAroundEveryBoundaryArriveWholeAndTouchNothingElse() {
        Rc rc = connect();
        int[] sizes = IntStream.of(1, 8, 16, 48, 64, 256, 512, 1024, 2048, 4096, 16_384, 131_072, 500_000)
                .flatMap(size -> IntStream.of(size - 1, size, size + 1))
                .toArray();
        for (int size : sizes) {
            byte[] message = near.fill(3, size, size);
            byte[] before = far.fill(0, size + 20, -size);
            rc.far().tryReceive(size, far.memory, 5, size + 10);
            rc.near().trySend(-size, near.memory, 3, size);

            Completion received = far.expect(size, Opcode.RECEIVE);
            assertThat(near.expect(-size, Opcode.SEND).length()).isEqualTo(size);
            assertThat(received.length()).isEqualTo(size);
            assertThat(received.hasImmediate()).isFalse();
            assertThat(received.queuePairNumber()).isEqualTo(rc.far().number());
            System.arraycopy(message, 0, before, 5, size);
            assertThat(far.bytes(0, size + 20)).isEqualTo(before);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 8, 40_000})
    void anImmediateArrivesWithItsMessage(int size) {
        Rc rc = connect();
        rc.far().tryReceive(1, far.memory, 0, size);

        rc.near().trySendWithImmediate(2, near.memory, 0, size, 0x8102_0304, SendFlags.SIGNALED);

        Completion received = far.expect(1, Opcode.RECEIVE);
        assertThat(received.hasImmediate()).isTrue();
        assertThat(received.immediate()).isEqualTo(0x8102_0304);
        assertThat(received.length()).isEqualTo(size);
    }

    @Test
    void theLongestGatherListIsScatteredOverOneThatIsCutDifferently() {
        int pieces = (int) near.device.limit(Limit.PIECES);
        Rc rc = connect(
                DEFAULTS.toBuilder().sendPieces(pieces).receivePieces(pieces).build());
        ReceiveBatch receives = rc.far().newReceiveBatch(1);
        RcBatch sends = rc.near().newSendBatch(1);
        ReceiveBatch.Request receive = receives.receive(1);
        SendRequest send = sends.send(2);
        ByteBuffer message = ByteBuffer.allocate(1001 * pieces);
        for (int i = 0; i < pieces; i++) {
            message.put(near.fill(2000L * (pieces - i), 1001, i));
            send.add(near.memory, 2000L * (pieces - i), 1001).add(near.memory, 0, 0);
            receive.add(far.memory, 3000L * i, 1300);
        }
        SendRequest tooLong = rc.near().newSendBatch(1).send(3);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> IntStream.rangeClosed(0, pieces).forEach(_ -> tooLong.add(near.memory, 0, 1)))
                .withMessageContaining("at most " + pieces);

        assertThat(receives.tryPost() && sends.tryPost()).isTrue();

        assertThat(far.expect(1, Opcode.RECEIVE).length()).isEqualTo(message.capacity());
        ByteBuffer scattered = ByteBuffer.allocate(1300 * pieces);
        for (int i = 0; i < pieces; i++) scattered.put(far.bytes(3000L * i, 1300));
        assertThat(Arrays.copyOf(scattered.array(), message.capacity())).isEqualTo(message.array());
    }

    @Test
    void aBatchWithAHalfBuiltRequestPostsNothingUntilItIsCleared() {
        Rc rc = connect(DEFAULTS.toBuilder().sendPieces(2).build());
        rc.far().tryReceive(1, far.memory, 0, 64);
        RcBatch batch = rc.near().newSendBatch(1);
        assertThatThrownBy(() -> batch.send(2).add(near.memory, 0, 8).add(near.memory, -1, 8))
                .isInstanceOf(IndexOutOfBoundsException.class);

        assertThatIllegalStateException().isThrownBy(batch::tryPost).withMessageContaining("clear()");

        batch.clear();
        batch.send(3).add(near.memory, 0, 16);
        assertThat(batch.tryPost()).isTrue();
        assertThat(far.expect(1, Opcode.RECEIVE).length()).isEqualTo(16);
    }

    @Test
    void sizesBeyondTheDevicesLimitsAreRefusedWithTheLimit() {
        int pieces = (int) near.device.limit(Limit.PIECES);
        int depth = (int) near.device.limit(Limit.QUEUE_DEPTH);
        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        near.rc(DEFAULTS.toBuilder().sendPieces(pieces + 1).build()))
                .withMessageContainingAll("sendPieces", "to " + pieces);
        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        near.rc(DEFAULTS.toBuilder().receiveDepth(depth + 1).build()))
                .withMessageContainingAll("receiveDepth", "to " + depth);
    }

    @Test
    void inlineDataIsTakenAtThePostAndTooMuchIsRefused() {
        Rc rc = connect();
        int limit = rc.near().sizes().inlineBytes();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> rc.near().trySend(9, near.memory, 0, limit + 1, SendFlags.INLINE))
                .withMessageContaining(limit + " bytes inline");
        // A large message that finds no receive keeps the inline ones waiting behind it.
        rc.near().trySend(0, near.memory, 4096, 400_000);
        List<byte[]> messages = new ArrayList<>();
        for (int id = 1; id <= 3; id++) {
            messages.add(near.fill(0, limit, id));
            rc.near().trySend(id, near.memory, 0, limit, SendFlags.INLINE);
        }
        near.fill(0, limit, 99);

        for (int id = 0; id <= 3; id++)
            rc.far().tryReceive(id, far.memory, 4096L * (3 - id), id == 0 ? 400_000 : limit);

        for (int id = 0; id <= 3; id++) far.expect(id, Opcode.RECEIVE);
        for (int id = 0; id <= 3; id++) near.expect(id, Opcode.SEND);
        for (int id = 1; id <= 3; id++)
            assertThat(far.bytes(4096L * (3 - id), limit)).isEqualTo(messages.get(id - 1));
    }

    @Test
    void unsignalledRequestsCompleteSilentlyAndHoldTheirPlacesUntilALaterOneIsPolled() {
        RcQueuePair pair = connect(DEFAULTS.toBuilder().sendDepth(5).build()).near();
        RemoteRegion remote = far.memory.remote();
        for (int id = 0; id < 4; id++)
            assertThat(pair.tryWrite(id, near.memory, 0, 8, remote, 0, SendFlags.UNSIGNALED))
                    .isTrue();
        near.expectNothing();
        assertThat(pair.sendRoom()).isEqualTo(1);

        assertThat(pair.tryWrite(4, near.memory, 0, 8, remote, 0)).isTrue();
        assertThat(pair.tryWrite(5, near.memory, 0, 8, remote, 0)).isFalse();
        near.expect(4, Opcode.WRITE);

        for (int id = 0; id < 5; id++)
            assertThat(pair.tryWrite(id, near.memory, 0, 8, remote, 0, SendFlags.UNSIGNALED))
                    .isTrue();
        near.expectNothing();
        assertThat(pair.tryWrite(5, near.memory, 0, 8, remote, 0)).isFalse();
    }

    @Test
    void anUnsignalledRequestThatFailsGivesACompletion() {
        Rc rc = connect();
        rc.far().tryReceive(1, far.memory, 0, 4);

        rc.near().trySend(2, near.memory, 0, 8, SendFlags.UNSIGNALED);

        near.expect(2, statusUnless(SoftRoceQuirk.BLURS_RECEIVE_ERRORS, Status.REM_OP_ERR, Status.REM_INV_REQ_ERR));
    }

    @Test
    void aBatchThatDoesNotFitPostsNothingAndCanBeTriedAgain() {
        Rc rc = connect(DEFAULTS.toBuilder().sendDepth(4).receiveDepth(4).build());
        ReceiveBatch receives = rc.far().newReceiveBatch(4);
        RcBatch sends = rc.near().newSendBatch(4);
        for (int id = 1; id <= 4; id++) {
            receives.receive(id).add(far.memory, 0, 8);
            sends.send(id).add(near.memory, 0, id);
        }
        assertThatIllegalStateException().isThrownBy(() -> sends.send(5)).withMessageContaining("full at 4");
        rc.far().tryReceive(0, far.memory, 0, 8);
        assertThat(receives.tryPost()).isFalse();
        assertThat(rc.far().receiveRoom()).isEqualTo(3);
        rc.near().trySend(0, near.memory, 0, 0);
        far.expect(0, Opcode.RECEIVE);
        assertThat(receives.tryPost()).isTrue();

        assertThat(sends.tryPost()).isFalse();
        far.expectNothing();
        near.expect(0, Opcode.SEND);
        assertThat(sends.tryPost()).isTrue();

        assertThat(sends.size()).isZero();
        for (int id = 1; id <= 4; id++)
            assertThat(far.expect(id, Opcode.RECEIVE).length()).isEqualTo(id);
    }

    @ParameterizedTest
    @CsvSource({"0, false", "0, true", "3, false", "3, true"})
    void withoutAReceiveTheSenderGivesUpAfterItsRetries(int retries, boolean byWrite) {
        Rc rc = connect(DEFAULTS.toBuilder().rnrRetryCount(retries).build());

        if (byWrite)
            rc.near().tryWriteWithImmediate(1, near.memory, 0, 8, far.memory.remote(), 0, 7, SendFlags.SIGNALED);
        else rc.near().trySend(1, near.memory, 0, 8);

        near.expect(1, Status.RNR_RETRY_EXC_ERR);
        assertThat(rc.near().state()).isEqualTo(QueuePairState.ERROR);
        assertThat(rc.far().state()).isEqualTo(QueuePairState.RTS);
    }

    @Test
    void withSevenRetriesTheSenderOutwaitsItsTimeoutAndDeliversOnce() {
        // The retries would be used up after 2.1 s, if an RNR NAK counted as one.
        Rc rc = connect(
                DEFAULTS.toBuilder().timeout(17).retryCount(3).minRnrTimer(20).build());
        byte[] message = near.fill(0, 100, 1);
        rc.near().trySend(1, near.memory, 0, 100);
        assertThat(Host.take(near.completions, Duration.ofSeconds(3))).isEmpty();

        rc.far().tryReceive(2, far.memory, 0, 100);
        rc.far().tryReceive(3, far.memory, 100, 100);

        near.expect(1, Opcode.SEND);
        far.expect(2, Opcode.RECEIVE);
        far.expectNothing();
        assertThat(far.bytes(0, 100)).isEqualTo(message);
    }

    @Test
    void emptyRequestsSucceedWhateverTheirKeysAndThoseThatNotifyTakeAReceive() {
        Rc rc = connect();
        ReceiveBatch receives = rc.far().newReceiveBatch(3);
        for (int id = 0; id < 3; id++) receives.receive(id);
        receives.tryPost();
        RcBatch batch = rc.near().newSendBatch(4);
        batch.write(0, 0xDEAD, 0xBAD);
        batch.read(1, 0xDEAD, 0xBAD);
        batch.send(2);
        batch.write(3, 0xDEAD, 0xBAD).immediate(5);

        batch.tryPost();

        for (int id = 0; id < 4; id++)
            assertThat(near.expect(id, Status.SUCCESS).length()).isZero();
        assertThat(far.expect(0, Opcode.RECEIVE).length()).isZero();
        assertThat(far.expect(1, Opcode.RECEIVE_WRITE).immediate()).isEqualTo(5);
        far.expectNothing();
    }

    @Test
    void sendsAndReceivesCompleteOnTheirOwnQueues() {
        CompletionQueue sends = near.device.newCompletionQueue(8);
        Rc rc = connect(near.domain.newRcQueuePair(sends, near.completions, DEFAULTS), far.rc(DEFAULTS));
        rc.near().tryReceive(1, near.memory, 0, 8);
        rc.far().tryReceive(2, far.memory, 0, 8);

        rc.near().trySend(3, near.memory, 8, 8);
        rc.far().trySend(4, far.memory, 8, 8);

        assertThat(Host.next(sends).id()).isEqualTo(3);
        near.expect(1, Opcode.RECEIVE);
        near.expectNothing();
        Host.expectNothing(sends);
    }
}
