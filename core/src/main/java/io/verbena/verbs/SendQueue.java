package io.verbena.verbs;

import io.verbena.base.Capability;
import io.verbena.base.Opcode;
import io.verbena.spi.Operation;
import io.verbena.spi.QueuePairHandle;
import io.verbena.spi.WorkRequest;

/** The send queue of a queue pair. */
final class SendQueue extends WorkQueue {
    private final Device device;
    private final QueuePairHandle handle;
    private final int inlineBytes;
    private final boolean hasAtomics;
    private Ledger.Ordered ledger;
    private boolean mayFetch;

    SendQueue(Device device, Inventory.Entry owner, QueuePairHandle handle, int depth, int maxPieces) {
        super(device, owner, depth, maxPieces);
        this.device = device;
        this.handle = handle;
        this.inlineBytes = handle.sizes().inlineBytes();
        this.hasAtomics = device.supports(Capability.ATOMICS);
        this.ledger = device.ledgers.openOrdered(depth);
    }

    int room() {
        return ledger.room();
    }

    void allowFetching(boolean allowed) {
        mayFetch = allowed;
    }

    /** Posts the request from {@link #prepareSingle}. */
    boolean tryPostSingle(int operation, SendFlags flags) {
        WorkRequest request = single[0];
        request.operation = operation;
        request.flags = flags.bits;
        checkPostable();
        check(request);
        if (!ledger.hasRoom(1)) return false;
        record(request);
        handle.postSends(single, 1);
        return true;
    }

    @Override
    boolean tryPost(WorkRequest[] requests, int count) {
        checkPostable();
        for (int i = 0; i < count; i++) check(requests[i]);
        if (!ledger.hasRoom(count)) return false;
        for (int i = 0; i < count; i++) record(requests[i]);
        handle.postSends(requests, count);
        return true;
    }

    private void check(WorkRequest request) {
        if (Operation.fetches(request.operation)) checkFetch(request);
        else if (request.has(WorkRequest.INLINE) && request.pieces.totalBytes() > inlineBytes) {
            throw new IllegalArgumentException(
                    "This queue pair takes %d bytes inline, not %d. Leave the flag out, or ask for more inlineBytes."
                            .formatted(inlineBytes, request.pieces.totalBytes()));
        }
    }

    private void checkFetch(WorkRequest request) {
        if (request.has(WorkRequest.INLINE)) {
            throw new IllegalArgumentException("A READ or an atomic sends no data, so it cannot be INLINE.");
        }
        if (!mayFetch) {
            throw new IllegalStateException("The read depth is 0, so a READ or an atomic would never start. Connect"
                    + " with a read depth of at least 1 at both ends.");
        }
        if (!hasAtomics && Operation.isAtomic(request.operation)) device.require(Capability.ATOMICS);
    }

    private void record(WorkRequest request) {
        Opcode opcode = switch (request.operation) {
            case Operation.SEND, Operation.SEND_WITH_IMMEDIATE -> Opcode.SEND;
            case Operation.READ -> Opcode.READ;
            case Operation.COMPARE_AND_SWAP -> Opcode.COMPARE_AND_SWAP;
            case Operation.FETCH_AND_ADD -> Opcode.FETCH_AND_ADD;
            default -> Opcode.WRITE;
        };
        request.tag = ledger.record(request.tag, opcode, request.pieces.totalBytes());
    }

    /** Forgets every request, so that none of them completes any more. */
    void reset() {
        close();
        ledger = device.ledgers.openOrdered(depth);
    }

    void close() {
        device.ledgers.close(ledger);
    }
}
