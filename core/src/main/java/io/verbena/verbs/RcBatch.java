package io.verbena.verbs;

import io.verbena.provider.spi.WorkOpcodes;

/** A {@link SendBatch} that also takes READs and atomics. {@link RcQueuePair} describes those operations. */
public final class RcBatch extends SendBatch {
    RcBatch(WorkQueue queue, int capacity) {
        super(queue, capacity);
    }

    public SendRequest read(long id, RemoteRegion remote, long remoteOffset) {
        return append(id, WorkOpcodes.READ, remote, remoteOffset);
    }

    /**
     * Appends a READ from a raw address and key, which needs no {@link RemoteRegion}. Only the peer checks the range.
     */
    public SendRequest read(long id, long remoteAddress, int remoteKey) {
        return append(id, WorkOpcodes.READ, remoteAddress, remoteKey, Long.MAX_VALUE);
    }

    /** Appends a fetch-and-add. The request already has its result buffer, so add no pieces. */
    public SendRequest fetchAndAdd(
            long id, Region region, long offset, RemoteRegion remote, long remoteOffset, long addend) {
        SendRequest atomic = atomic(id, WorkOpcodes.FETCH_AND_ADD, region, offset, remote, remoteOffset);
        atomic.request.operand = addend;
        return atomic;
    }

    /** Appends a compare-and-swap. The request already has its result buffer, so add no pieces. */
    public SendRequest compareAndSwap(
            long id, Region region, long offset, RemoteRegion remote, long remoteOffset, long expected, long update) {
        SendRequest atomic = atomic(id, WorkOpcodes.COMPARE_AND_SWAP, region, offset, remote, remoteOffset);
        atomic.request.expected = expected;
        atomic.request.operand = update;
        return atomic;
    }

    private SendRequest atomic(
            long id, int operation, Region region, long offset, RemoteRegion remote, long remoteOffset) {
        long address = remote.addressOf(remoteOffset, Long.BYTES);
        queue.addressOf(region, offset, Long.BYTES, 0); // Checks the buffer before the request is appended.
        return append(id, operation, address, remote.key(), Long.BYTES).add(region, offset, Long.BYTES);
    }
}
