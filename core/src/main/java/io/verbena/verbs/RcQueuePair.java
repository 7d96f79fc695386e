package io.verbena.verbs;

import io.verbena.base.Capability;
import io.verbena.base.QueuePairType;
import io.verbena.provider.spi.WorkOpcodes;

/**
 * A reliable connection (RC) to one peer. Requests run exactly once and in order, and a successful completion means
 * that the peer's device has done the work. After a failure the queue pair is in ERROR, and all later requests are
 * flushed.
 *
 * <p>An atomic operation works on eight bytes, in the peer's byte order, at a remote address that is a multiple of 8.
 * The operation stores the old remote value in the eight bytes of {@code region} at {@code offset}.
 */
public final class RcQueuePair extends ConnectedQueuePair {
    RcQueuePair(Dependencies dependencies) {
        super(QueuePairType.RC, dependencies);
    }

    /** Posts an RDMA READ, which copies bytes from {@code remote} into {@code region}. The peer gets no completion. */
    public boolean tryRead(long id, Region region, long offset, long length, RemoteRegion remote, long remoteOffset) {
        return tryRead(id, region, offset, length, remote, remoteOffset, SendFlags.SIGNALED);
    }

    public boolean tryRead(
            long id, Region region, long offset, long length, RemoteRegion remote, long remoteOffset, SendFlags flags) {
        long target = remote.addressOf(remoteOffset, length);
        return sends.tryPost(id, WorkOpcodes.READ, flags, region, offset, length, target, remote.key(), 0, 0);
    }

    /**
     * Posts a SEND that also invalidates the peer's {@link MemoryWindow} with this key, after the requests before it have run.
     * The peer reads the key from {@link Completion#invalidatedKey}. Any other key fails the connection.
     */
    public boolean trySendWithInvalidate(
            long id, Region region, long offset, long length, int remoteKey, SendFlags flags) {
        domain().device.require(Capability.MEMORY_WINDOWS);
        return sends.tryPost(id, WorkOpcodes.SEND_WITH_INVALIDATE, flags, region, offset, length, 0, 0, remoteKey, 0);
    }

    /** Posts an atomic operation that adds {@code addend} to the remote value. */
    public boolean tryFetchAndAdd(
            long id, Region region, long offset, RemoteRegion remote, long remoteOffset, long addend) {
        return tryFetchAndAdd(id, region, offset, remote, remoteOffset, addend, SendFlags.SIGNALED);
    }

    public boolean tryFetchAndAdd(
            long id, Region region, long offset, RemoteRegion remote, long remoteOffset, long addend, SendFlags flags) {
        long target = remote.addressOf(remoteOffset, Long.BYTES);
        return sends.tryPost(
                id, WorkOpcodes.FETCH_AND_ADD, flags, region, offset, Long.BYTES, target, remote.key(), addend, 0);
    }

    /** Posts an atomic operation that sets the remote value to {@code update} if it equals {@code expected}. */
    public boolean tryCompareAndSwap(
            long id, Region region, long offset, RemoteRegion remote, long remoteOffset, long expected, long update) {
        return tryCompareAndSwap(id, region, offset, remote, remoteOffset, expected, update, SendFlags.SIGNALED);
    }

    public boolean tryCompareAndSwap(
            long id,
            Region region,
            long offset,
            RemoteRegion remote,
            long remoteOffset,
            long expected,
            long update,
            SendFlags flags) {
        long target = remote.addressOf(remoteOffset, Long.BYTES);
        return sends.tryPost(
                id,
                WorkOpcodes.COMPARE_AND_SWAP,
                flags,
                region,
                offset,
                Long.BYTES,
                target,
                remote.key(),
                update,
                expected);
    }

    @Override
    public RcBatch newSendBatch(int capacity) {
        return new RcBatch(sends, capacity);
    }
}
