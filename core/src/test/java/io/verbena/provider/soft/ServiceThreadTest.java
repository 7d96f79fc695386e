package io.verbena.provider.soft;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.EventType;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ServiceThreadTest {
    private static final int BYTES = 1 << 16;

    private static FileChannel newFileIn(Path folder) throws IOException {
        return FileChannel.open(
                folder.resolve("file"), StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
    }

    /** Reading a truncated mapped file throws an {@link InternalError}. Nobody polls the target. */
    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void anErrorFailsTheQueuePairThatMetItAtBothEndsAndNoOther(String name, @TempDir Path folder) throws Exception {
        try (Arena arena = Arena.ofShared();
                FileChannel file = newFileIn(folder);
                Device near = Device.open(name);
                Device far = Device.open(name)) {
            Host requester = Host.on(near);
            Host target = Host.on(far);
            Region mapped =
                    target.domain.register(file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena), Access.values());
            QueuePairOptions options = QueuePairOptions.defaults();
            RcQueuePair failing = requester.rc(options.toBuilder().timeout(12).build());
            RcQueuePair served = target.rc(options);
            RcQueuePair unaffected = requester.rc(options);
            Host.join(failing, served);
            Host.join(unaffected, target.rc(options));
            file.truncate(0);

            failing.tryRead(1, requester.memory, 0, BYTES, mapped.remote(), 0);

            assertThat(requester.next().status()).isIn(Status.REM_OP_ERR, Status.RETRY_EXC_ERR);
            target.expectEvent(EventType.QP_FATAL);
            assertThat(served.state()).isEqualTo(QueuePairState.ERROR);
            unaffected.tryWrite(2, requester.memory, 0, 8, target.memory.remote(), 0);
            requester.expect(2, Opcode.WRITE);
        }
    }

    /** The READ's response stays unconsumed, so each further attempt to place it would throw again. */
    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void aReadWhoseBufferThrowsIsFlushedAndTheDeviceGoesOn(String name, @TempDir Path folder) throws Exception {
        try (Arena arena = Arena.ofShared();
                FileChannel file = newFileIn(folder);
                Device near = Device.open(name);
                Device far = Device.open(name)) {
            Host requester = Host.on(near);
            Host target = Host.on(far);
            Region mapped = requester.domain.register(
                    file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena), Access.values());
            Region source = target.domain.register(arena.allocate(BYTES), Access.values());
            QueuePairOptions options = QueuePairOptions.defaults();
            RcQueuePair failing = requester.rc(options);
            RcQueuePair unaffected = requester.rc(options);
            Host.join(failing, target.rc(options));
            Host.join(unaffected, target.rc(options));
            file.truncate(0);

            failing.tryRead(1, mapped, 0, BYTES, source.remote(), 0);

            requester.expectEvent(EventType.QP_FATAL);
            assertThat(requester.next().status()).isEqualTo(Status.WR_FLUSH_ERR);
            unaffected.tryWrite(2, requester.memory, 0, 8, target.memory.remote(), 0);
            requester.expect(2, Opcode.WRITE);
        }
    }
}
