package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.internal.access.InternalAccess;
import io.verbena.provider.spi.DirectAccess;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.transport.Testbed;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Direct access remembers where a region is mapped, and must still notice each way in which the right to it ends. */
class DirectAccessTest {
    private static final int BYTES = 4 << 20;

    private final Device ownerDevice = Device.open("shm");
    private final Device requesterDevice = Device.open("shm");
    private final RcQueuePair owner = newPair(ownerDevice);
    private final RcQueuePair requester = newPair(requesterDevice);
    private final Region target = owner.domain()
            .allocate(BYTES, Access.LOCAL_WRITE, Access.REMOTE_READ, Access.REMOTE_WRITE, Access.REMOTE_ATOMIC);
    private final Region local = requester.domain().allocate(BYTES, Access.LOCAL_WRITE);
    private final RegionHandle handle = InternalAccess.handle(local);
    private final long address = local.segment().address();
    private final DirectAccess access = accessTo(target.remote());

    private static RcQueuePair newPair(Device device) {
        ProtectionDomain domain = device.newDomain();
        CompletionQueue completions = device.newCompletionQueue(256);
        return domain.newRcQueuePair(completions, QueuePairOptions.defaults());
    }

    private DirectAccess accessTo(RemoteRegion remote) {
        return InternalAccess.handle(requester).newDirectAccess(remote.address(), remote.size(), remote.key());
    }

    @BeforeEach
    void connect() {
        assertThat(access.tryRead(handle, address, 8, 0)).isFalse();
        requester.connect(owner.address());
        owner.connect(requester.address());
        long deadline = System.nanoTime() + Testbed.PATIENCE.toNanos();
        while (!access.tryRead(handle, address, 8, 0)) {
            assertThat(System.nanoTime() - deadline)
                    .as("the region was mapped in time")
                    .isNegative();
            LockSupport.parkNanos(100_000);
        }
    }

    @AfterEach
    void close() {
        requesterDevice.close();
        ownerDevice.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"key", "rights", "owner fails", "owner closes", "requester fails", "requester reconnects"})
    void everyOperationIsDeclinedOnceItsRightHasEnded(String end) {
        target.segment().fill((byte) 1);

        switch (end) {
            case "key" -> target.close();
            case "rights" -> grant();
            case "owner fails" -> owner.modify(QueuePairState.ERROR);
            case "owner closes" -> owner.close();
            case "requester fails" -> requester.modify(QueuePairState.ERROR);
            default -> {
                requester.modify(QueuePairState.RESET);
                requester.connect(newPair(ownerDevice).address());
            }
        }

        assertThat(access.tryWrite(handle, address, 8, 0)).isFalse();
        assertThat(access.tryAtomic(WorkOpcodes.FETCH_AND_ADD, 0, 1, 0)).isFalse();
        assertThat(access.tryRead(handle, address, 8, 0)).isFalse();
        assertThat(local.segment().get(JAVA_BYTE, 0)).isZero();
    }

    @Test
    void badRangesAndKeysAreDeclined() {
        RemoteRegion remote = target.remote();
        Region readOnly = requester.domain().allocate(8);

        assertThat(access.tryRead(handle, address, 8, -1)).isFalse();
        assertThat(access.tryWrite(handle, address, 8, BYTES - 7)).isFalse();
        assertThat(access.tryRead(handle, address + 1, BYTES, 0)).isFalse();
        assertThat(access.tryRead(
                        InternalAccess.handle(readOnly), readOnly.segment().address(), 8, 0))
                .isFalse();
        assertThat(access.tryAtomic(WorkOpcodes.FETCH_AND_ADD, 4, 1, 0)).isFalse();
        assertThat(accessTo(RemoteRegion.of(remote.address(), BYTES + 1, remote.key()))
                        .tryRead(handle, address, 8, 0))
                .isFalse();
        assertThat(accessTo(RemoteRegion.of(remote.address(), BYTES, ~remote.key()))
                        .tryRead(handle, address, 8, 0))
                .isFalse();
        assertThat(access.tryRead(handle, address, BYTES, 0)).isTrue();

        local.close();
        assertThat(access.tryRead(handle, address, 8, 0)).isFalse();
    }

    @Test
    void aReadThatSucceedsHasNothingThatTheOwnerWroteAfterRevokingTheRight() throws InterruptedException {
        for (int round = 0; round < 50; round++) {
            target.segment().fill((byte) 0);
            grant(Access.REMOTE_READ, Access.REMOTE_WRITE, Access.REMOTE_ATOMIC);
            var running = new CountDownLatch(1);
            CompletableFuture<Boolean> hasSeenLaterBytes = CompletableFuture.supplyAsync(() -> {
                boolean hasSeen = false;
                while (access.tryRead(handle, address, BYTES, 0)) {
                    hasSeen |= local.segment().get(JAVA_BYTE, BYTES / 2) != 0;
                    running.countDown();
                }
                return hasSeen;
            });
            running.await();
            Thread.sleep(1); // The latch opens between two copies, and the right should end during one.

            grant(Access.REMOTE_WRITE);
            target.segment().set(JAVA_BYTE, BYTES / 2, (byte) 1);

            assertThat(hasSeenLaterBytes.join()).isFalse();
        }
    }

    private void grant(Access... rights) {
        owner.modify(
                QueuePairState.RTS, QueuePairAttributes.builder().access(rights).build());
    }
}
