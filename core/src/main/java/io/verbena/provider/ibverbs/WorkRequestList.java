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
 * A linked list of native requests, which one downcall posts. Each link has room for a request, its pieces and its
 * inline data. Send and receive requests begin alike. The list grows to the longest batch, and then stays.
 */
abstract sealed class WorkRequestList permits SendRequestList, ReceiveRequestList {
    final BiasedLock lock = new BiasedLock();
    final long requestBytes;
    final int maxPieces;
    MemorySegment links = MemorySegment.NULL;

    private final MemorySegment refused = Arena.ofAuto().allocate(JAVA_LONG);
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

    /** Makes room for the links. Returns false if the queue has been closed. Hold the lock from here to the post. */
    final boolean prepare(int count) {
        if (links.byteSize() < count * stride) links = Arena.ofAuto().allocate(PowersOfTwo.atLeast(count) * stride, 64);
        return queue != 0;
    }

    /** Returns the link's offset. */
    final long begin(int index, int count, long tag, int pieceCount) {
        long link = index * stride;
        links.set(JAVA_LONG, link + ReceiveWr.TAG, tag);
        links.set(JAVA_LONG, link + ReceiveWr.NEXT, index + 1 == count ? 0 : links.address() + link + stride);
        links.set(JAVA_LONG, link + ReceiveWr.PIECES, links.address() + link + requestBytes);
        links.set(JAVA_INT, link + ReceiveWr.PIECE_COUNT, pieceCount);
        return link;
    }

    final long begin(int index, int count, long tag, ScatterGatherList pieces) {
        int pieceCount = Math.min(pieces.count(), maxPieces);
        long link = begin(index, count, tag, pieceCount);
        for (int i = 0; i < pieceCount; i++) setPiece(link, i, pieces.address(i), pieces.length(i), pieces.key(i));
        return link;
    }

    final void setPiece(long link, int index, long address, long length, int key) {
        long piece = link + requestBytes + index * Sge.SIZE;
        links.set(JAVA_LONG, piece + Sge.ADDRESS, address);
        links.set(JAVA_INT, piece + Sge.LENGTH, (int) length);
        links.set(JAVA_INT, piece + Sge.KEY, key);
    }

    final void post() {
        refused.set(JAVA_LONG, 0, links.address());
        int errno = (int) LibIbverbs.callQuickly(post, queue, links.address(), refused.address());
        if (errno != 0)
            throw new PostRejectedException(
                    (int) ((refused.get(JAVA_LONG, 0) - links.address()) / stride), Math.abs(errno));
    }

    /** No post reaches the queue after this. */
    final void detach() {
        BiasedLock.Ticket ticket = lock.lock();
        queue = 0;
        lock.unlock(ticket);
    }
}
