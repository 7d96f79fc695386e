package io.verbena.verbs;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;

/** Validates requests and posts them to a queue pair's send queue. */
final class SendQueue extends WorkQueue {
    private final WorkRequest[] single = WorkRequest.array(1, 1);
    private final Device device;
    private final QueuePairHandle handle;
    private final int inlineBytes;
    private final boolean hasAtomics;
    private final long maxReadPieces;
    private OutstandingRequests.Ordered outstanding;
    private boolean allowsReads;

    SendQueue(Device device, OpenResources.Entry owner, QueuePairHandle handle, int depth, int maxPieces) {
        super(device, owner, depth, maxPieces);
        this.device = device;
        this.handle = handle;
        this.inlineBytes = handle.sizes().inlineBytes();
        this.maxReadPieces = device.limit(Limit.READ_PIECES);
        this.hasAtomics = device.supports(Capability.ATOMICS);
        this.outstanding = device.tagTable.openOrdered(depth);
    }

    boolean hasRetired() {
        return outstanding.hasRetired();
    }

    int room() {
        return outstanding.room();
    }

    void allowReads(boolean allowed) {
        allowsReads = allowed;
    }

    /**
     * Posts a request with one buffer to the connected peer. {@code operand} is the immediate or the atomic operand.
     */
    boolean tryPost(
            long id,
            int operation,
            SendFlags flags,
            Region region,
            long offset,
            long length,
            long remoteAddress,
            int remoteKey,
            long operand,
            long expected) {
        checkPostable();
        long address = addressOf(region, offset, length, 0);
        int bits = flags.bits;
        check(operation, bits, length);
        OutstandingRequests.Ordered current = outstanding;
        QueuePairHandle queue = handle;
        if (!current.hasRoom(1)) return false;
        long tag = current.record(id, opcodeOf(operation), length);
        if (queue.trySendOnFastPath(
                tag, operation, bits, region.handle, address, length, remoteAddress, remoteKey, operand, expected))
            return true;
        WorkRequest request = single[0];
        request.tag = tag;
        request.operation = operation;
        request.flags = bits;
        request.remoteAddress = remoteAddress;
        request.remoteKey = remoteKey;
        request.immediate = (int) operand;
        request.operand = operand;
        request.expected = expected;
        request.pieces.clear();
        if (length > 0) request.pieces.add(address, length, region.localKey);
        post(single, 1);
        return true;
    }

    /** Posts a bind or an invalidation. {@link WorkRequest} says what each field means for them. */
    boolean tryPostLocal(
            long id, int operation, SendFlags flags, int key, int newKey, long address, long length, int rights) {
        if ((flags.bits & WorkRequest.INLINE) != 0)
            throw new IllegalArgumentException("A bind or an invalidation sends no data, so it cannot be INLINE.");
        WorkRequest request = single[0];
        request.tag = id;
        request.operation = operation;
        request.flags = flags.bits;
        request.immediate = key;
        request.remoteKey = newKey;
        request.remoteAddress = address;
        request.operand = length;
        request.expected = rights;
        request.pieces.clear();
        return tryPost(single, 1);
    }

    @Override
    boolean tryPost(WorkRequest[] requests, int count) {
        checkPostable();
        for (int i = 0; i < count; i++) {
            WorkRequest request = requests[i];
            check(request.operation, request.flags, request.pieces.totalBytes());
            if (request.operation == WorkOpcodes.READ && request.pieces.count() > maxReadPieces)
                device.checkLimit("A READ's pieces", request.pieces.count(), 0, Limit.READ_PIECES);
        }
        if (!outstanding.hasRoom(count)) return false;
        for (int i = 0; i < count; i++) {
            WorkRequest request = requests[i];
            boolean isInvalidation = request.operation == WorkOpcodes.INVALIDATE_WINDOW;
            long lengthOrKey = isInvalidation ? Integer.toUnsignedLong(request.immediate) : request.pieces.totalBytes();
            request.tag = outstanding.record(request.tag, opcodeOf(request.operation), lengthOrKey);
        }
        post(requests, count);
        return true;
    }

    private void post(WorkRequest[] requests, int count) {
        try {
            handle.postSends(requests, count);
        } catch (PostRejectedException rejection) {
            throw rejected(rejection, outstanding, tagsOf(requests, count));
        }
    }

    private void check(int operation, int flags, long length) {
        boolean isInline = (flags & WorkRequest.INLINE) != 0;
        if (WorkOpcodes.isReadOrAtomic(operation)) {
            if (isInline || !allowsReads || !hasAtomics) checkReadOrAtomic(operation, isInline);
        } else if (isInline && length > inlineBytes) {
            throw new IllegalArgumentException(
                    "This queue pair takes %d bytes inline, not %d. Leave the flag out, or ask for more inlineBytes."
                            .formatted(inlineBytes, length));
        }
    }

    private void checkReadOrAtomic(int operation, boolean isInline) {
        if (isInline) throw new IllegalArgumentException("A READ or an atomic sends no data, so it cannot be INLINE.");
        if (!allowsReads) {
            throw new IllegalStateException("The read depth is 0, so a READ or an atomic would never start. Connect"
                    + " with a read depth of at least 1 at both ends.");
        }
        if (WorkOpcodes.isAtomic(operation)) device.require(Capability.ATOMICS);
    }

    private static Opcode opcodeOf(int operation) {
        return switch (operation) {
            case WorkOpcodes.SEND, WorkOpcodes.SEND_WITH_IMMEDIATE, WorkOpcodes.SEND_WITH_INVALIDATE -> Opcode.SEND;
            case WorkOpcodes.BIND_WINDOW -> Opcode.BIND_WINDOW;
            case WorkOpcodes.INVALIDATE_WINDOW -> Opcode.INVALIDATE_WINDOW;
            case WorkOpcodes.READ -> Opcode.READ;
            case WorkOpcodes.COMPARE_AND_SWAP -> Opcode.COMPARE_AND_SWAP;
            case WorkOpcodes.FETCH_AND_ADD -> Opcode.FETCH_AND_ADD;
            default -> Opcode.WRITE;
        };
    }

    /** Forgets every outstanding request, so that their completions are dropped. */
    void reset() {
        close();
        outstanding = device.tagTable.openOrdered(depth);
    }

    void close() {
        device.tagTable.close(outstanding);
    }
}
