package io.verbena.provider.shm;

import io.verbena.base.QueuePairState;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.soft.Atomics;
import io.verbena.provider.soft.RawMemory;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.DirectAccess;
import io.verbena.provider.spi.RegionHandle;
import io.verbena.provider.spi.WorkOpcodes;
import org.jspecify.annotations.Nullable;

/**
 * Runs a {@link OneSidedFastPath} without the send queue. Each call holds the worker's lock, which keeps the local
 * region and the peer's files mapped.
 */
final class ShmDirectAccess implements DirectAccess {
    /** A series of copies of this size leaves the lock free too briefly for a sleeping thread to take it. */
    private static final long LONG_COPY_BYTES = 64 << 10;

    private final ReliableRequester requester;
    private final SoftQueuePair pair;
    private final BiasedLock lock;
    private long oldValue;

    ShmDirectAccess(ReliableRequester requester) {
        this.requester = requester;
        this.pair = requester.pair;
        this.lock = requester.worker.lock;
    }

    @Override
    public boolean tryRead(RegionHandle region, long address, long length, long remoteAddress, int remoteKey) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            OneSidedFastPath path = pathFor(region, address, length, AccessFlags.LOCAL_WRITE);
            if (path == null) return false;
            long source = path.locate(WorkOpcodes.READ, remoteAddress, remoteKey, length);
            return source != 0 && path.read(source, address, remoteKey, length);
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public boolean tryWrite(RegionHandle region, long address, long length, long remoteAddress, int remoteKey) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            OneSidedFastPath path = pathFor(region, address, length, AccessFlags.NONE);
            long target = path == null ? 0 : path.locate(WorkOpcodes.WRITE, remoteAddress, remoteKey, length);
            if (target == 0) return false;
            RawMemory.copyLastByteLast(address, target, length);
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public boolean tryAtomic(int operation, long remoteAddress, int remoteKey, long operand, long expected) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            OneSidedFastPath path = path();
            long target = path == null ? 0 : path.locate(operation, remoteAddress, remoteKey, Long.BYTES);
            if (target == 0) return false;
            oldValue = Atomics.apply(operation, RawMemory.all(), target, operand, expected);
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public long oldValue() {
        return oldValue;
    }

    /** Returns null for a bad local range, and for a copy so long that the send queue must make it in steps. */
    private @Nullable OneSidedFastPath pathFor(RegionHandle region, long address, long length, int rights) {
        if (length > OneSidedFastPath.STEP_BYTES) return null;
        // A caller that never polls leaves the peer's requests to the service thread, which needs this lock.
        if (length >= LONG_COPY_BYTES) lock.yieldOnUnlock();
        return ((SoftRegion) region).allows(pair.domain, address, length, rights) ? path() : null;
    }

    private @Nullable OneSidedFastPath path() {
        return pair.state() == QueuePairState.RTS ? requester.oneSidedFastPath() : null;
    }
}
