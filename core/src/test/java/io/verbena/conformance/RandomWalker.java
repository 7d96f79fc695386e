package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.Mtu;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.conformance.VerbsModel.Expected;
import io.verbena.conformance.VerbsModel.Side;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.ReceiveBatch;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.SendRequest;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Runs random operations on one connection, in its own range of both memories, and records each in the model. */
final class RandomWalker {
    private static final int MAX_PIECES = 4;
    private static final int MAX_BURST = 8;

    private record Piece(int offset, int length) {}

    private final Random random;
    private final VerbsModel model;
    private final int laneStart;
    private final int cellBytes;
    private final boolean mayFence;
    private RcQueuePair nearPair;
    private RcQueuePair farPair;
    private long nextId;

    RandomWalker(Random random, VerbsModel model, int lane, int laneBytes, boolean mayFence) {
        this.mayFence = mayFence;
        this.random = random;
        this.model = model;
        this.laneStart = lane * laneBytes;
        this.cellBytes = laneBytes / MAX_BURST;
        open();
    }

    private void open() {
        QueuePairOptions options = QueuePairOptions.builder()
                .sendDepth(2 * MAX_BURST)
                .receiveDepth(MAX_BURST)
                .sendPieces(MAX_PIECES)
                .receivePieces(MAX_PIECES)
                .maxMtu(Mtu.of(256 << random.nextInt(5)))
                .readDepth(1 + random.nextInt(4))
                .minRnrTimer(8)
                .build();
        nearPair = model.near.host.rc(options);
        farPair = model.far.host.rc(options);
        Host.join(nearPair, farPair);
    }

    /** Each request has its own cell of the walker's range, so that the result does not depend on timing. */
    void postBurst() {
        boolean outward = random.nextBoolean();
        var burst = outward
                ? new Burst(model.near, nearPair, model.far, farPair)
                : new Burst(model.far, farPair, model.near, nearPair);
        int count = 1 + random.nextInt(MAX_BURST);
        for (int i = 0; i < count; i++) burst.add(laneStart + i * cellBytes, i == count - 1);
        burst.finish();
    }

    /** Leaves the connection alone, or breaks it in one of several ways and reconnects. */
    void disturb() {
        int choice = random.nextInt(8);
        if (choice == 0) {
            nearPair.close();
            farPair.close();
            open();
        } else if (choice <= 2) {
            nearPair.tryReceive(++nextId, model.near.host.memory, laneStart, 8);
            model.near.expect(nearPair, new Expected(nextId, Status.WR_FLUSH_ERR, Opcode.RECEIVE, 0, 0));
            if (choice == 1) nearPair.modify(QueuePairState.ERROR);
            else writeUnderARevokedKey();
            model.checkCompletions();
            nearPair.modify(QueuePairState.RESET);
            farPair.modify(QueuePairState.RESET);
            Host.join(nearPair, farPair);
        }
    }

    private void writeUnderARevokedKey() {
        RemoteRegion revoked;
        try (Region slice = model.far.host.domain.register(model.far.host.memory, laneStart, 64, Access.values())) {
            revoked = slice.remote();
        }
        nearPair.tryWrite(++nextId, model.near.host.memory, laneStart, 64, revoked, 0);
        model.near.expect(nearPair, new Expected(nextId, Status.REM_ACCESS_ERR, Opcode.WRITE, 0, 0));
    }

    private int randomLength() {
        int nearAPowerOfTwo = (1 << random.nextInt(15)) + random.nextInt(3) - 1;
        return random.nextBoolean() ? nearAPowerOfTwo : random.nextInt(random.nextBoolean() ? 100 : cellBytes - 200);
    }

    private List<Piece> cut(int cell, int length) {
        List<Piece> pieces = new ArrayList<>();
        int offset = cell;
        for (int left = length, remaining = 1 + random.nextInt(MAX_PIECES); remaining > 0; remaining--) {
            var piece = new Piece(offset + random.nextInt(20), remaining == 1 ? left : random.nextInt(left + 1));
            pieces.add(piece);
            offset = piece.offset + piece.length;
            left -= piece.length;
        }
        return pieces;
    }

    private static void copy(Side source, List<Piece> from, Side target, List<Piece> to) {
        ByteBuffer data =
                ByteBuffer.allocate(from.stream().mapToInt(Piece::length).sum());
        from.forEach(piece -> data.put(source.memory, piece.offset, piece.length));
        data.flip();
        to.forEach(piece -> data.get(target.memory, piece.offset, Math.min(piece.length, data.remaining())));
    }

    private final class Burst {
        private final Side local;
        private final Side remote;
        private final RcQueuePair pair;
        private final RcQueuePair peer;
        private final RcBatch batch;
        private final ReceiveBatch receives;

        Burst(Side local, RcQueuePair pair, Side remote, RcQueuePair peer) {
            this.local = local;
            this.remote = remote;
            this.pair = pair;
            this.peer = peer;
            this.batch = pair.newSendBatch(MAX_BURST);
            this.receives = peer.newReceiveBatch(MAX_BURST);
        }

        void add(int cell, boolean isLast) {
            long id = ++nextId;
            Opcode opcode = List.of(
                            Opcode.SEND,
                            Opcode.SEND,
                            Opcode.WRITE,
                            Opcode.WRITE,
                            Opcode.READ,
                            Opcode.READ,
                            Opcode.FETCH_AND_ADD,
                            Opcode.COMPARE_AND_SWAP)
                    .get(random.nextInt(8));
            boolean isAtomic = opcode == Opcode.FETCH_AND_ADD || opcode == Opcode.COMPARE_AND_SWAP;
            int length = isAtomic ? 8 : randomLength();
            boolean isSignaled = isLast || random.nextBoolean();
            SendFlags flags = isSignaled ? SendFlags.SIGNALED : SendFlags.UNSIGNALED;
            if (random.nextInt(8) == 0 && mayFence) flags = flags.and(SendFlags.FENCE);
            if (isAtomic) atomic(id, opcode, cell).flags(flags);
            else transfer(id, opcode, cell, length, flags);
            if (isSignaled) local.expect(pair, new Expected(id, Status.SUCCESS, opcode, length, 0));
            if (random.nextBoolean()) assertThat(receives.tryPost()).isTrue();
            if (random.nextBoolean()) assertThat(batch.tryPost()).isTrue();
        }

        private void transfer(long id, Opcode opcode, int cell, int length, SendFlags baseFlags) {
            List<Piece> own = cut(cell, length);
            List<Piece> theirs = opcode == Opcode.SEND
                    ? cut(cell, length + random.nextInt(10))
                    : List.of(new Piece(cell + random.nextInt(50), length));
            boolean isInline = opcode != Opcode.READ && length <= pair.sizes().inlineBytes() && random.nextBoolean();
            SendFlags flags = isInline ? baseFlags.and(SendFlags.INLINE) : baseFlags;
            int immediate = opcode != Opcode.READ && random.nextBoolean() ? 1 + random.nextInt(1000) : 0;
            if (opcode == Opcode.READ) copy(remote, theirs, local, own);
            else copy(local, own, remote, theirs);
            if (opcode == Opcode.SEND || immediate != 0) {
                ReceiveBatch.Request receive = receives.receive(id);
                if (opcode == Opcode.SEND)
                    theirs.forEach(piece -> receive.add(remote.host.memory, piece.offset, piece.length));
                remote.expect(
                        peer,
                        new Expected(
                                id,
                                Status.SUCCESS,
                                opcode == Opcode.SEND ? Opcode.RECEIVE : Opcode.RECEIVE_WRITE,
                                length,
                                immediate));
            }
            RemoteRegion target = remote.host.memory.remote();
            int at = theirs.getFirst().offset;
            if (own.size() == 1 && batch.size() == 0) {
                assertThat(postAlone(id, opcode, own.getFirst(), target.slice(at, length), immediate, flags))
                        .isTrue();
                return;
            }
            SendRequest request = opcode == Opcode.SEND
                    ? batch.send(id)
                    : opcode == Opcode.WRITE ? batch.write(id, target, at) : batch.read(id, target, at);
            own.forEach(piece -> request.add(local.host.memory, piece.offset, piece.length));
            if (immediate != 0) request.immediate(immediate);
            request.flags(flags);
        }

        private boolean postAlone(
                long id, Opcode opcode, Piece piece, RemoteRegion target, int immediate, SendFlags flags) {
            Region memory = local.host.memory;
            if (opcode == Opcode.READ) return pair.tryRead(id, memory, piece.offset, piece.length, target, 0, flags);
            if (opcode == Opcode.SEND) {
                return immediate == 0
                        ? pair.trySend(id, memory, piece.offset, piece.length, flags)
                        : pair.trySendWithImmediate(id, memory, piece.offset, piece.length, immediate, flags);
            }
            return immediate == 0
                    ? pair.tryWrite(id, memory, piece.offset, piece.length, target, 0, flags)
                    : pair.tryWriteWithImmediate(id, memory, piece.offset, piece.length, target, 0, immediate, flags);
        }

        private SendRequest atomic(long id, Opcode opcode, int cell) {
            int at = cell + 8 * random.nextInt(10);
            int result = cell + random.nextInt(100);
            ByteBuffer word = ByteBuffer.wrap(remote.memory).order(ByteOrder.nativeOrder());
            long old = word.getLong(at);
            long operand = random.nextLong();
            long expected = old + random.nextInt(2);
            copy(remote, List.of(new Piece(at, 8)), local, List.of(new Piece(result, 8)));
            word.putLong(at, opcode == Opcode.FETCH_AND_ADD ? old + operand : expected == old ? operand : old);
            RemoteRegion target = remote.host.memory.remote();
            return opcode == Opcode.FETCH_AND_ADD
                    ? batch.fetchAndAdd(id, local.host.memory, result, target, at, operand)
                    : batch.compareAndSwap(id, local.host.memory, result, target, at, expected, operand);
        }

        void finish() {
            assertThat(batch.tryPost() && receives.tryPost()).isTrue();
        }
    }
}
