package io.verbena.verbs;

import io.verbena.base.Opcode;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.ReceiveHandle;
import io.verbena.provider.spi.WorkRequest;
import java.util.function.Supplier;

/** A receive queue: a queue pair's own, or a shared one. */
final class ReceiveQueue extends WorkQueue {
    private final RequestTags ledgers;
    private final ReceiveHandle handle;
    private final Supplier<OutstandingRequests> newLedger;
    private OutstandingRequests ledger;

    ReceiveQueue(
            Device device,
            OpenResources.Entry owner,
            ReceiveHandle handle,
            int maxPieces,
            Supplier<OutstandingRequests> newLedger) {
        OutstandingRequests first = newLedger.get();
        super(device, owner, first.depth, maxPieces);
        this.ledgers = device.ledgers;
        this.handle = handle;
        this.newLedger = newLedger;
        this.ledger = first;
    }

    int room() {
        return ledger.room();
    }

    boolean tryReceive(long id, Region region, long offset, long length) {
        checkPostable();
        long address = addressOf(region, offset, length, 0);
        OutstandingRequests current = ledger;
        ReceiveHandle queue = handle;
        if (!current.hasRoom(1)) return false;
        long tag = current.record(id, Opcode.RECEIVE, 0);
        try {
            queue.postReceive(tag, address, length, region.localKey);
        } catch (PostRejectedException refusal) {
            throw refused(refusal, current, tag);
        }
        return true;
    }

    @Override
    boolean tryPost(WorkRequest[] requests, int count) {
        checkPostable();
        if (!ledger.hasRoom(count)) return false;
        for (int i = 0; i < count; i++) requests[i].tag = ledger.record(requests[i].tag, Opcode.RECEIVE, 0);
        try {
            handle.postReceives(requests, count);
        } catch (PostRejectedException refusal) {
            throw refused(refusal, ledger, tagsOf(requests, count));
        }
        return true;
    }

    /** Forgets every request, so that none of them completes any more. */
    void reset() {
        close();
        ledger = newLedger.get();
    }

    void close() {
        ledgers.close(ledger);
    }
}
