package io.verbena.provider.tcp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Status;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.DeviceWrapper;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.ByteStream;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UcQueuePair;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two queue pairs on a connection that splits their frames at any byte. Only the test's polls drive them. */
class TcpQueuePairTest {
    private static final int BYTES = 300_000;
    private static final int DEPTH = 32;

    private final Random random = new Random(1);
    private final ScriptedStream stream = ScriptedStream.newPair(random);
    private final Device device = DeviceWrapper.wrap(new UnservedDevice());
    private final ProtectionDomain domain = device.newDomain();
    private final CompletionQueue completions = device.newCompletionQueue(4 * DEPTH);
    private final List<Result> results = new ArrayList<>();
    private final Region local = newRegion();
    private final Region remote = newRegion();

    private record Result(long id, Status status) {}

    private static final class UnservedDevice extends TcpDevice implements WorkerService {
        UnservedDevice() {
            super(new Random(2));
        }

        @Override
        protected ByteStream adopt(ByteStream stream) {
            return stream;
        }

        @Override
        protected void wakeService() {}

        @Override
        protected void start(Worker worker) {}

        @Override
        public WorkerService service() {
            return this;
        }

        @Override
        public long nanoTime() {
            return 0;
        }

        @Override
        public void serveBy(long deadline) {}

        @Override
        public void close() {}
    }

    @AfterEach
    void close() {
        device.close();
    }

    private Region newRegion() {
        Region region = domain.allocate(
                BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ, Access.REMOTE_ATOMIC);
        byte[] bytes = new byte[BYTES];
        random.nextBytes(bytes);
        region.segment().copyFrom(MemorySegment.ofArray(bytes));
        return region;
    }

    private <Q extends ConnectedQueuePair> Q connect(
            BiFunction<CompletionQueue, QueuePairOptions, Q> factory, ByteStream end) {
        Q pair = factory.apply(
                completions,
                QueuePairOptions.builder()
                        .sendDepth(DEPTH)
                        .receiveDepth(DEPTH)
                        .sendPieces(2)
                        .build());
        QueuePairs.connectOver(pair, end);
        return pair;
    }

    private RcQueuePair connectRc() {
        var _ = connect(domain::newRcQueuePair, stream.other);
        return connect(domain::newRcQueuePair, stream);
    }

    private void poll(int times) {
        for (int i = 0; i < times; i++)
            completions.poll(completion -> results.add(new Result(completion.id(), completion.status())), DEPTH);
    }

    private List<Result> take(int count) {
        for (int polls = 0; polls < 100_000 && results.size() < count; polls++) poll(1);
        List<Result> taken = List.copyOf(results);
        results.clear();
        assertThat(taken).hasSize(count);
        return taken;
    }

    private int anySize() {
        return random.nextInt(1 << random.nextInt(1, 18));
    }

    @Test
    void everyOperationMovesExactlyItsBytesWhereverItsFramesAreSplit() {
        RcQueuePair near = connect(domain::newRcQueuePair, stream);
        RcQueuePair far = connect(domain::newRcQueuePair, stream.other);
        Region sent = newRegion();
        Region received = newRegion();
        Region readBack = newRegion();
        RcBatch batch = near.newSendBatch(1);
        for (int round = 0; round < 300; round++) {
            int size = anySize();
            int from = random.nextInt(BYTES - size);
            int head = random.nextBoolean() ? 0 : random.nextInt(size + 1);
            MemorySegment expected = MemorySegment.ofArray(remote.segment().toArray(JAVA_BYTE));
            MemorySegment.copy(local.segment(), from, expected, 64, size);
            long counter = expected.get(JAVA_LONG_UNALIGNED, 0);
            expected.set(JAVA_LONG_UNALIGNED, 0, counter + round);

            batch.write(0, remote.remote().address() + 64, remote.remote().key())
                    .add(local, from, head)
                    .add(local, from + head, size - head);
            batch.tryPost();
            near.tryRead(1, readBack, 8, size, remote.remote(), 64);
            near.tryFetchAndAdd(2, readBack, 0, remote.remote(), 0, round, SendFlags.SIGNALED);
            far.trySend(3, sent, from, size);
            poll(random.nextInt(20));
            near.tryReceive(4, received, 0, size);

            assertThat(take(5)).allMatch(result -> result.status == Status.SUCCESS);
            assertThat(remote.segment().mismatch(expected)).isEqualTo(-1);
            assertThat(readBack.segment().asSlice(8, size).mismatch(expected.asSlice(64, size)))
                    .isEqualTo(-1);
            assertThat(readBack.segment().get(JAVA_LONG_UNALIGNED, 0)).isEqualTo(counter);
            assertThat(received.segment()
                            .asSlice(0, size)
                            .mismatch(sent.segment().asSlice(from, size)))
                    .isEqualTo(-1);
        }
        assertThat(device.counters().get("requester.credit_waits")).isPositive();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aWindowWorksUntilEitherEndInvalidatesIt(boolean isInvalidatedByPeer) {
        RcQueuePair near = connect(domain::newRcQueuePair, stream);
        RcQueuePair far = connect(domain::newRcQueuePair, stream.other);
        Region target = domain.allocate(BYTES, Access.LOCAL_WRITE, Access.MW_BIND);
        MemoryWindow window = domain.newMemoryWindow();
        far.tryBind(1, window, target, 0, BYTES, SendFlags.SIGNALED, Access.REMOTE_WRITE);
        assertThat(take(1)).containsExactly(new Result(1, Status.SUCCESS));
        RemoteRegion exposed = window.remote();
        near.tryWrite(2, local, 0, BYTES, exposed, 0);
        assertThat(take(1)).containsExactly(new Result(2, Status.SUCCESS));

        if (isInvalidatedByPeer) {
            far.tryReceive(3, remote, 0, 100);
            near.trySendWithInvalidate(4, local, 0, 100, exposed.key(), SendFlags.SIGNALED);
        } else {
            far.tryInvalidate(3, window, SendFlags.SIGNALED);
        }
        assertThat(take(isInvalidatedByPeer ? 2 : 1)).allMatch(result -> result.status == Status.SUCCESS);
        near.tryWrite(5, remote, 1000, 100, exposed, 0);

        assertThat(take(1)).containsExactly(new Result(5, Status.REM_ACCESS_ERR));
        assertThat(window.isBound()).isFalse();
        assertThat(target.segment().mismatch(local.segment())).isEqualTo(-1);
    }

    @Test
    void aDeferredPostLeavesWithTheNextPostOrPoll() {
        RcQueuePair pair = connectRc();
        poll(10);
        InternalAccess.handle(pair).deferNextPost();
        pair.tryWrite(1, local, 0, 0, remote.remote(), 0);
        assertThat(stream.other.unread).isEmpty();
        pair.tryWrite(2, local, 0, 0, remote.remote(), 0);
        assertThat(stream.other.unread).isNotEmpty();
        take(2);

        InternalAccess.handle(pair).deferNextPost();
        pair.tryWrite(3, local, 0, 0, remote.remote(), 0);
        assertThat(take(1)).containsExactly(new Result(3, Status.SUCCESS));
    }

    @Test
    void aRequestThatFindsNoReceiveHoldsUpNothingInTheOtherDirection() {
        RcQueuePair near = connect(domain::newRcQueuePair, stream);
        RcQueuePair far = connect(domain::newRcQueuePair, stream.other);
        far.trySend(1, remote, 0, 8);
        poll(100);

        near.tryRead(2, local, 0, BYTES, remote.remote(), 0);
        assertThat(take(1)).containsExactly(new Result(2, Status.SUCCESS));
        poll(5000);
        near.tryReceive(3, local, 0, 8);
        assertThat(take(2)).containsExactly(new Result(3, Status.SUCCESS), new Result(1, Status.SUCCESS));
    }

    @Test
    void onUcAReceiveWakesAConnectionThatHasLongWaitedForIt() {
        UcQueuePair near = connect(domain::newUcQueuePair, stream);
        connect(domain::newUcQueuePair, stream.other).trySend(1, remote, 0, 8);
        take(1);
        poll(5000);
        assertThat(device.counters().get("responder.receive_waits")).isOne();

        near.tryReceive(2, local, 0, 8);
        assertThat(take(1)).containsExactly(new Result(2, Status.SUCCESS));
    }

    @Test
    void aForbiddenRequestFailsAfterTheEarlierOnesHaveSucceeded() {
        RcQueuePair near = connectRc();
        RemoteRegion forbidden = domain.allocate(8, Access.LOCAL_WRITE).remote();

        near.tryWrite(0, local, 0, 100, remote.remote(), 0);
        near.tryWrite(1, local, 0, 8, forbidden, 0);
        near.tryWrite(2, local, 0, 8, remote.remote(), 1000);

        assertThat(take(3))
                .containsExactly(
                        new Result(0, Status.SUCCESS),
                        new Result(1, Status.REM_ACCESS_ERR),
                        new Result(2, Status.WR_FLUSH_ERR));
        assertThat(remote.segment().asSlice(1000, 8).mismatch(local.segment().asSlice(0, 8)))
                .isNotEqualTo(-1);
    }

    /** Returns what the remote region held when a key to it was revoked in the middle of a WRITE. */
    private MemorySegment revokeDuringWrite(ConnectedQueuePair near) {
        Region key = domain.register(remote, 0, BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE);
        stream.writeBudget = BYTES / 2;
        near.tryWrite(0, local, 0, BYTES, key.remote(), 0);
        poll(2000);
        assertThat(remote.segment().mismatch(local.segment())).isBetween(1L, BYTES / 2L);
        key.close();
        stream.writeBudget = Long.MAX_VALUE;
        return MemorySegment.ofArray(remote.segment().toArray(JAVA_BYTE));
    }

    @Test
    void onRcAWriteStopsAndFailsWhenItsKeyIsRevoked() {
        MemorySegment atRevocation = revokeDuringWrite(connectRc());

        assertThat(take(1)).containsExactly(new Result(0, Status.REM_ACCESS_ERR));
        assertThat(remote.segment().mismatch(atRevocation)).isEqualTo(-1);
    }

    @Test
    void onUcAWriteIsDroppedWhenItsKeyIsRevokedAndTheNextRequestArrives() {
        UcQueuePair near = connect(domain::newUcQueuePair, stream);
        UcQueuePair far = connect(domain::newUcQueuePair, stream.other);
        MemorySegment atRevocation = revokeDuringWrite(near);
        far.tryReceive(1, local, 0, 0);
        near.trySend(2, local, 0, 0);

        assertThat(take(3)).allMatch(result -> result.status == Status.SUCCESS);
        assertThat(remote.segment().mismatch(atRevocation)).isEqualTo(-1);
        assertThat(device.counters().get("dropped.forbidden")).isOne();
    }

    @Test
    void aReadFailsWhenItsKeyIsRevokedInTheMiddleOfTheResponse() {
        RcQueuePair near = connectRc();
        Region key = domain.register(remote, 0, BYTES, Access.REMOTE_READ);
        stream.other.writeBudget = BYTES / 2;
        near.tryRead(0, local, 0, BYTES, key.remote(), 0);
        poll(2000);

        key.close();
        stream.other.writeBudget = Long.MAX_VALUE;

        assertThat(take(1).getFirst().status).isNotEqualTo(Status.SUCCESS);
        assertThat(local.segment().mismatch(remote.segment())).isBetween(1L, BYTES / 2L);
    }

    @Test
    void aRequestFailsWhenItsOwnMemoryIsDeregisteredInTheMiddle() {
        RcQueuePair near = connectRc();
        Region source = domain.register(local, 0, BYTES);
        stream.writeBudget = BYTES / 2;
        near.tryWrite(0, source, 0, BYTES, remote.remote(), 0);
        poll(2000);

        source.close();
        stream.writeBudget = Long.MAX_VALUE;

        assertThat(take(1)).containsExactly(new Result(0, Status.LOC_PROT_ERR));
        assertThat(stream.isClosed).isTrue();
    }

    @Test
    void aSendThatIsTooLongForItsReceiveFailsBothEnds() {
        RcQueuePair near = connect(domain::newRcQueuePair, stream);
        connect(domain::newRcQueuePair, stream.other).tryReceive(0, remote, 0, 99);
        near.trySend(1, local, 0, 100);

        assertThat(take(2)).containsExactly(new Result(0, Status.LOC_LEN_ERR), new Result(1, Status.REM_INV_REQ_ERR));
    }

    /** The peer knows no key, so whatever it sends must end the connection or wait, and leave the memory alone. */
    @Test
    void randomFramesTouchNoMemoryAndCompleteNothing() {
        MemorySegment before = MemorySegment.ofArray(remote.segment().toArray(JAVA_BYTE));
        for (int round = 0; round < 2000; round++) {
            ScriptedStream peer = ScriptedStream.newPair(random);
            try (RcQueuePair pair = connect(domain::newRcQueuePair, peer.other)) {
                pair.tryRead(0, remote, 0, 100_000, local.remote(), 0);
                ByteBuffer frame = ByteBuffer.allocate(200).order(ByteOrder.LITTLE_ENDIAN);
                random.nextBytes(frame.array());
                frame.put(0, (byte) random.nextInt(12)).putInt(4, random.nextInt(-1, 3));
                if (random.nextBoolean()) frame.putInt(8, random.nextInt(20));
                while (frame.hasRemaining()) peer.tryWrite(frame);
                peer.close();

                assertThat(take(1).getFirst().status).isNotEqualTo(Status.SUCCESS);
                assertThat(peer.other.isClosed).isTrue();
            }
        }
        assertThat(remote.segment().mismatch(before)).isEqualTo(-1);
        assertThat(device.counters().get("dropped.bad_frame")).isPositive();
    }
}
