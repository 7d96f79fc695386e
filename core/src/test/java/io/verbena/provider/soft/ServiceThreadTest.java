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
import java.lang.foreign.Arena;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ServiceThreadTest {
    private static final int BYTES = 1 << 16;

    /** Reading a mapped file that has been cut short throws an {@link InternalError}. Nobody polls the target. */
    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void anErrorFailsTheQueuePairThatMetItAtBothEndsAndNoOther(String name, @TempDir Path folder) throws Exception {
        try (Arena arena = Arena.ofShared();
                FileChannel file = FileChannel.open(
                        folder.resolve("file"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE);
                Device near = Device.open(name);
                Device far = Device.open(name)) {
            Host asker = Host.on(near);
            Host target = Host.on(far);
            Region mapped =
                    target.domain.register(file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena), Access.values());
            QueuePairOptions options = QueuePairOptions.defaults();
            RcQueuePair doomed = asker.rc(options.toBuilder().timeout(12).build());
            RcQueuePair served = target.rc(options);
            RcQueuePair bystander = asker.rc(options);
            Host.join(doomed, served);
            Host.join(bystander, target.rc(options));
            file.truncate(0);

            doomed.tryRead(1, asker.memory, 0, BYTES, mapped.remote(), 0);

            assertThat(asker.next().status()).isIn(Status.REM_OP_ERR, Status.RETRY_EXC_ERR);
            target.expectEvent(EventType.QP_FATAL);
            assertThat(served.state()).isEqualTo(QueuePairState.ERROR);
            bystander.tryWrite(2, asker.memory, 0, 8, target.memory.remote(), 0);
            asker.expect(2, Opcode.WRITE);
        }
    }

    /** The answer to the READ stays where it is, so each further look at it would throw again. */
    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void aReadWhoseBufferThrowsIsFlushedAndTheDeviceGoesOn(String name, @TempDir Path folder) throws Exception {
        try (Arena arena = Arena.ofShared();
                FileChannel file = FileChannel.open(
                        folder.resolve("file"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE);
                Device near = Device.open(name);
                Device far = Device.open(name)) {
            Host asker = Host.on(near);
            Host target = Host.on(far);
            Region mapped =
                    asker.domain.register(file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena), Access.values());
            Region source = target.domain.register(arena.allocate(BYTES), Access.values());
            QueuePairOptions options = QueuePairOptions.defaults();
            RcQueuePair doomed = asker.rc(options);
            RcQueuePair bystander = asker.rc(options);
            Host.join(doomed, target.rc(options));
            Host.join(bystander, target.rc(options));
            file.truncate(0);

            doomed.tryRead(1, mapped, 0, BYTES, source.remote(), 0);

            asker.expectEvent(EventType.QP_FATAL);
            assertThat(asker.next().status()).isEqualTo(Status.WR_FLUSH_ERR);
            bystander.tryWrite(2, asker.memory, 0, 8, target.memory.remote(), 0);
            asker.expect(2, Opcode.WRITE);
        }
    }
}
