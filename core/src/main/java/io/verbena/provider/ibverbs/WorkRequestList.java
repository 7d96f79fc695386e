package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.provider.ibverbs.StructLayouts.ReceiveWr;
import io.verbena.provider.ibverbs.StructLayouts.Sge;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.ScatterGatherList;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * A native linked list of work requests, which one downcall posts. Each entry has room for a request, its
 * scatter-gather list and its inline data. Send and receive requests start with the same fields. The list grows to fit
 * the longest batch, and never shrinks.
 */
abstract sealed class WorkRequestList permits SendRequestList, ReceiveRequestList {
    final BiasedLock lock = new BiasedLock();
    final long requestBytes;
    final int maxPieces;
    MemorySegment entries = MemorySegment.NULL;

    /** On a failed queue pair Intel's driver makes a system call, during which a critical downcall would hold up the JVM. */
    volatile boolean mayBlock;

    private final MemorySegment badRequest = Arena.ofAuto().allocate(JAVA_LONG);
    private final MemorySegment post;
    private final long stride;
    private long queue;

    WorkRequestList(MemorySegment post, long queue, long requestBytes, int maxPieces, int inlineBytes) {
        this.post = post;
        this.queue = queue;
        this.requestBytes = requestBytes;
        this.maxPieces = maxPieces;
        this.stride = (requestBytes + maxPieces * Sge.SIZE + inlineBytes + 7) & -8;
    }

    /** Makes room for {@code count} entries. Returns false if the queue is closed. Hold the lock until the post. */
    final boolean prepare(int count) {
        if (entries.byteSize() < count * stride)
            entries = Arena.ofAuto().allocate(PowersOfTwo.atLeast(count) * stride, 64);
        return queue != 0;
    }

    /** Writes the fields that send and receive requests share, and returns the entry's offset. */
    final long begin(int index, int count, long tag, int pieceCount) {
        long entry = index * stride;
        entries.set(JAVA_LONG, entry + ReceiveWr.TAG, tag);
        entries.set(JAVA_LONG, entry + ReceiveWr.NEXT, index + 1 == count ? 0 : entries.address() + entry + stride);
        entries.set(JAVA_LONG, entry + ReceiveWr.PIECES, entries.address() + entry + requestBytes);
        entries.set(JAVA_INT, entry + ReceiveWr.PIECE_COUNT, pieceCount);
        return entry;
    }

    final long begin(int index, int count, long tag, ScatterGatherList pieces) {
        int pieceCount = Math.min(pieces.count(), maxPieces);
        long entry = begin(index, count, tag, pieceCount);
        for (int i = 0; i < pieceCount; i++) setPiece(entry, i, pieces.address(i), pieces.length(i), pieces.key(i));
        return entry;
    }

    final void setPiece(long entry, int index, long address, long length, int key) {
        long piece = entry + requestBytes + index * Sge.SIZE;
        entries.set(JAVA_LONG, piece + Sge.ADDRESS, address);
        entries.set(JAVA_INT, piece + Sge.LENGTH, (int) length);
        entries.set(JAVA_INT, piece + Sge.KEY, key);
    }

    final void post() {
        badRequest.set(JAVA_LONG, 0, entries.address());
        int errno = (int)
                (mayBlock
                        ? LibIbverbs.call(post, queue, entries.address(), badRequest.address(), 0, 0, 0)
                        : LibIbverbs.callCritical(post, queue, entries.address(), badRequest.address()));
        if (errno != 0)
            throw new PostRejectedException(
                    (int) ((badRequest.get(JAVA_LONG, 0) - entries.address()) / stride), Math.abs(errno));
    }

    /** Ensures that no later post reaches the native queue, so that the queue can be destroyed. */
    final void detach() {
        BiasedLock.Ticket ticket = lock.lock();
        queue = 0;
        lock.unlock(ticket);
    }
}
