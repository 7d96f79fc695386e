package io.verbena.verbs;

import io.verbena.provider.spi.WorkOpcodes;

/** Every kind of request, for an RC queue pair. See {@link RcQueuePair} for what each does. */
public final class RcBatch extends SendBatch {
    RcBatch(WorkQueue queue, int capacity) {
        super(queue, capacity);
    }

    public SendRequest read(long id, RemoteRegion remote, long remoteOffset) {
        return append(id, WorkOpcodes.READ, remote, remoteOffset);
    }

    /** For an address and a key that arrive with each message. Only the peer checks the range. */
    public SendRequest read(long id, long remoteAddress, int remoteKey) {
        return append(id, WorkOpcodes.READ, remoteAddress, remoteKey, Long.MAX_VALUE);
    }

    /** The request is complete as it is, and takes no further piece. */
    public SendRequest fetchAndAdd(
            long id, Region region, long offset, RemoteRegion remote, long remoteOffset, long addend) {
        SendRequest atomic = atomic(id, WorkOpcodes.FETCH_AND_ADD, region, offset, remote, remoteOffset);
        atomic.request.operand = addend;
        return atomic;
    }

    /** The request is complete as it is, and takes no further piece. */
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
        queue.addressOf(region, offset, Long.BYTES, 0); // Throws before a request without its buffer is appended.
        return append(id, operation, address, remote.key(), Long.BYTES).add(region, offset, Long.BYTES);
    }
}
