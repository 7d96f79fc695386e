package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.util.HashSet;
import java.util.Set;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the SENDs that the receiver copies directly from the sender's memory. */
@Tag("race")
class SendByReferenceTest {
    private static final int BYTES = 3 * RingLayout.MAX_REFERENCED_BYTES + 5;

    private final Host near = Host.on(Device.open("shm"));
    private final Host far = Host.on(Device.open("shm"));
    private final RcQueuePair sender = near.rc(QueuePairOptions.defaults());
    private final RcQueuePair receiver = far.rc(QueuePairOptions.defaults());
    private final Region source = near.region(BYTES, Access.REMOTE_READ);
    private final Region target = far.region(BYTES, Access.LOCAL_WRITE);

    @BeforeEach
    void mapTheSourceAtTheReceiver() {
        Host.join(sender, receiver);
        ProcessResources.await(() -> transfer(source, RingLayout.MAX_PAYLOAD + 1) > 0);
    }

    @AfterEach
    void close() {
        near.device.close();
        far.device.close();
    }

    private long bytesByReference() {
        return far.device.counters().get("peers.bytes_borrowed");
    }

    /** Returns how many of the bytes were sent by reference. */
    private long transfer(Region from, int size) {
        long before = bytesByReference();
        byte[] sent = Host.fill(from, BYTES - size, size, size);
        receiver.tryReceive(1, target, 0, BYTES);
        sender.trySendWithImmediate(2, from, BYTES - size, size, 7, SendFlags.SIGNALED);
        Completion arrival = far.expect(1, Opcode.RECEIVE);
        near.expect(2, Opcode.SEND);
        assertThat(arrival.length()).isEqualTo(size);
        assertThat(arrival.immediate()).isEqualTo(7);
        assertThat(Host.bytes(target, 0, size)).isEqualTo(sent);
        return bytesByReference() - before;
    }

    @ParameterizedTest
    @ValueSource(
            ints = {
                RingLayout.MAX_PAYLOAD,
                RingLayout.MAX_PAYLOAD + 1,
                RingLayout.MAX_REFERENCED_BYTES,
                RingLayout.MAX_REFERENCED_BYTES + 1,
                BYTES
            })
    void aSendLongerThanOneRecordGoesByReferenceAndArrivesWhole(int size) {
        assertThat(transfer(source, size)).isEqualTo(size > RingLayout.MAX_PAYLOAD ? size : 0);
    }

    @Test
    void memoryThatNoPeerMayReadIsNeverMapped() {
        Region secret = near.region(BYTES);

        for (int i = 0; i < 10; i++) assertThat(transfer(secret, BYTES)).isZero();

        assertThat(far.device.counters().get("peers.regions_mapped")).isOne();
    }

    @Test
    void aRevokedKeyFailsTheSendAndDeliversNothing() {
        Region slice = near.domain.register(source, 0, BYTES, Access.REMOTE_READ);
        sender.trySend(3, slice, 0, BYTES);

        slice.close();
        receiver.tryReceive(4, target, 0, BYTES);

        near.expect(3, Status.LOC_PROT_ERR);
        far.expectNothing();
    }

    @Test
    void aSendThatHasBeenFlushedIsNotDelivered() {
        sender.trySend(3, source, 0, BYTES);

        sender.modify(QueuePairState.ERROR);
        near.expect(3, Status.WR_FLUSH_ERR);
        receiver.tryReceive(4, target, 0, BYTES);

        far.expectNothing();
    }

    @Test
    void aReceiveThatIsTooSmallIsLeftAlone() {
        byte[] before = Host.fill(target, 0, BYTES, 9);
        receiver.tryReceive(4, target, 0, BYTES - 1);

        sender.trySend(3, source, 0, BYTES);

        far.expect(4, Status.LOC_LEN_ERR);
        near.expect(3, Status.REM_INV_REQ_ERR);
        assertThat(Host.bytes(target, 0, BYTES)).isEqualTo(before);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSendRevokedDuringTheCopyArrivesIntactOrNotAtAll(boolean byRevoking) {
        var random = new SplittableRandom(1);
        Set<Boolean> outcomes = new HashSet<>();
        for (int trial = 0; trial < 300; trial++)
            outcomes.add(arrivesIfRevokedAfter((long) Math.pow(10, random.nextDouble(3, 7)), byRevoking));
        // On a slow machine no copy may have ended within those 10 ms.
        for (long nanos = 20_000_000; !outcomes.contains(true) && nanos < Host.PATIENCE.toNanos(); nanos *= 2)
            outcomes.add(arrivesIfRevokedAfter(nanos, byRevoking));
        assertThat(outcomes).containsExactlyInAnyOrder(true, false);
    }

    private boolean arrivesIfRevokedAfter(long nanos, boolean byRevoking) {
        int last = RingLayout.MAX_REFERENCED_BYTES - 1;
        try (RcQueuePair sendingPair = near.rc(QueuePairOptions.defaults());
                RcQueuePair receivingPair = far.rc(QueuePairOptions.defaults());
                // Page faults in this fresh region make the copy slow.
                Region cold = far.region(BYTES, Access.LOCAL_WRITE);
                Region slice = near.domain.register(source, 0, last + 1, Access.REMOTE_READ)) {
            Host.join(sendingPair, receivingPair);
            receivingPair.tryReceive(1, cold, 0, BYTES);
            sendingPair.trySend(2, source, 0, 1);
            far.expect(1, Opcode.RECEIVE);
            near.expect(2, Opcode.SEND);
            source.segment().set(JAVA_BYTE, last, (byte) 1);
            receivingPair.tryReceive(3, cold, 0, BYTES);

            // The far device's service thread copies meanwhile.
            sendingPair.trySend(4, slice, 0, last + 1);
            for (long start = System.nanoTime(); System.nanoTime() - start < nanos; ) Thread.onSpinWait();
            if (byRevoking) slice.close();
            else sendingPair.modify(QueuePairState.ERROR);
            source.segment().set(JAVA_BYTE, last, (byte) 2);

            near.next();
            receivingPair.modify(QueuePairState.ERROR);
            boolean hasArrived = far.next().isSuccess();
            if (hasArrived) assertThat(cold.segment().get(JAVA_BYTE, last)).isOne();
            return hasArrived;
        }
    }
}
