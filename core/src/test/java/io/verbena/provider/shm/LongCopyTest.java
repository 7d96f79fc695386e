package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.conformance.Host;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the direct copies that take several polls of their worker. */
class LongCopyTest {
    private static final int STEP = (int) OneSidedFastPath.STEP_BYTES;
    private static final int BYTES = 6 * STEP;

    @AutoClose
    private final Device nearDevice = Device.open("shm");

    @AutoClose
    private final Device farDevice = Device.open("shm");

    private final Host near = Host.on(nearDevice);
    private final Host far = Host.on(farDevice);
    private final Region local = near.region(BYTES, Access.values());
    private final Region remote = far.region(BYTES, Access.values());
    private final RcQueuePair pair = near.rc(QueuePairOptions.defaults());

    LongCopyTest() {
        Host.join(pair, far.rc(QueuePairOptions.defaults()));
        near.warmUp(pair, remote.remote());
    }

    @ParameterizedTest
    @ValueSource(ints = {STEP + 1, 2 * STEP, 2 * STEP + 9})
    void everyByteIsCopiedAndNoOther(int length) {
        for (int at = 0; at < 3 * STEP; at += STEP / 2) Host.fill(local, at + STEP / 2 - 4096, 4096, at);
        for (int at = 0; at < 3 * STEP; at += STEP) Host.fill(local, at, 4096, -at);

        pair.tryWrite(1, local, 0, length, remote.remote(), 3);
        near.expect(1, Opcode.WRITE);

        assertThat(remote.segment().asSlice(3, length).mismatch(local.segment().asSlice(0, length)))
                .isEqualTo(-1);
        assertThat(remote.segment().get(JAVA_BYTE, 3 + length)).isZero();

        local.segment().asSlice(0, length + 1).fill((byte) 0x55);
        pair.tryRead(2, local, 0, length, remote.remote(), 3);
        near.expect(2, Opcode.READ);

        assertThat(remote.segment().asSlice(3, length).mismatch(local.segment().asSlice(0, length)))
                .isEqualTo(-1);
        assertThat(local.segment().get(JAVA_BYTE, length)).isEqualTo((byte) 0x55);
    }

    @Test
    void theDeviceServesItsPeersWhileItCopies() {
        RcQueuePair sender = far.rc(QueuePairOptions.defaults());
        RcQueuePair receiver = near.rc(QueuePairOptions.defaults());
        Host.join(sender, receiver);
        receiver.tryReceive(0, near.memory, 0, 8);
        sender.trySend(0, far.memory, 0, 8);
        near.expect(0, Opcode.RECEIVE);
        local.segment().set(JAVA_BYTE, 2 * STEP, (byte) 1);

        // Repeat, because a round proves nothing if the service thread finishes the copy while this thread is held up.
        boolean wasCopying = false;
        for (int round = 0; round < 100 && !wasCopying; round++) {
            remote.segment().set(JAVA_BYTE, 2 * STEP, (byte) 0);
            receiver.tryReceive(2, near.memory, 0, 8);
            pair.tryWrite(1, local, 0, BYTES, remote.remote(), 0);
            sender.trySend(2, far.memory, 0, 8);
            wasCopying = remote.segment().get(JAVA_BYTE, 2 * STEP) == 0;

            List<Opcode> order = List.of(near.next().opcode(), near.next().opcode());
            if (wasCopying) assertThat(order).containsExactly(Opcode.RECEIVE, Opcode.WRITE);
        }
        assertThat(wasCopying).as("a post returned in mid-copy").isTrue();
    }
}
