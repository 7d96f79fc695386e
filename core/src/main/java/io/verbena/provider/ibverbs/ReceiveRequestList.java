package io.verbena.provider.ibverbs;

import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.spi.ReceiveQueueHandle;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;

/** Builds and posts {@code ibv_recv_wr} lists, for a queue pair or a shared receive queue. */
final class ReceiveRequestList extends WorkRequestList implements ReceiveQueueHandle {
    ReceiveRequestList(MemorySegment post, long queue, int maxPieces) {
        super(post, queue, StructLayouts.ReceiveWr.SIZE, maxPieces, 0);
    }

    @Override
    public void postReceives(WorkRequest[] requests, int count) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!prepare(count)) return;
            for (int i = 0; i < count; i++) begin(i, count, requests[i].tag, requests[i].pieces);
            post();
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public void postReceive(long tag, long address, long length, int key) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!prepare(1)) return;
            setPiece(begin(0, 1, tag, length == 0 ? 0 : 1), 0, address, length, key);
            post();
        } finally {
            lock.unlock(ticket);
        }
    }
}
