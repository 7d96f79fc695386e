package io.verbena.verbs;

import io.verbena.base.Opcode;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.ReceiveQueueHandle;
import io.verbena.provider.spi.WorkRequest;
import java.util.function.Supplier;

/** Posts receives to a queue pair's own receive queue or to a shared receive queue. */
final class ReceiveQueue extends WorkQueue {
    private final RequestTagTable tagTable;
    private final ReceiveQueueHandle handle;
    private final Supplier<OutstandingRequests> newOutstanding;
    private OutstandingRequests outstanding;

    ReceiveQueue(
            Device device,
            OpenResources.Entry owner,
            ReceiveQueueHandle handle,
            int maxPieces,
            Supplier<OutstandingRequests> newOutstanding) {
        OutstandingRequests first = newOutstanding.get();
        super(device, owner, first.depth, maxPieces);
        this.tagTable = device.tagTable;
        this.handle = handle;
        this.newOutstanding = newOutstanding;
        this.outstanding = first;
    }

    boolean hasRetired() {
        return outstanding.hasRetired();
    }

    int room() {
        return outstanding.room();
    }

    boolean tryReceive(long id, Region region, long offset, long length) {
        checkPostable();
        long address = addressOf(region, offset, length, 0);
        OutstandingRequests current = outstanding;
        ReceiveQueueHandle queue = handle;
        if (!current.hasRoom(1)) return false;
        long tag = current.record(id, Opcode.RECEIVE, 0);
        try {
            queue.postReceive(tag, address, length, region.localKey);
        } catch (PostRejectedException rejection) {
            throw rejected(rejection, current, tag);
        }
        return true;
    }

    @Override
    boolean tryPost(WorkRequest[] requests, int count) {
        checkPostable();
        if (!outstanding.hasRoom(count)) return false;
        for (int i = 0; i < count; i++) requests[i].tag = outstanding.record(requests[i].tag, Opcode.RECEIVE, 0);
        try {
            handle.postReceives(requests, count);
        } catch (PostRejectedException rejection) {
            throw rejected(rejection, outstanding, tagsOf(requests, count));
        }
        return true;
    }

    /** Forgets every outstanding request, so that their completions are dropped. */
    void reset() {
        close();
        outstanding = newOutstanding.get();
    }

    void close() {
        tagTable.close(outstanding);
    }
}
