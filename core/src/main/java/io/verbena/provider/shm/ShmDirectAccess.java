package io.verbena.provider.shm;

import io.verbena.base.QueuePairState;
import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.soft.Atomics;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.DirectAccess;
import io.verbena.provider.spi.RegionHandle;
import org.jspecify.annotations.Nullable;

/**
 * Accesses one remote region in the peer's mapped memory file. The region is looked up once, and each operation checks
 * only what can change afterwards. Each call holds the worker's lock, which keeps the local region and the peer's files
 * mapped.
 */
final class ShmDirectAccess implements DirectAccess {
    /** A series of copies of this size leaves the lock free too briefly for a sleeping thread to take it. */
    private static final long LONG_COPY_BYTES = 64 << 10;

    private final ReliableRequester requester;
    private final SoftQueuePair pair;
    private final BiasedLock lock;
    private final int domain;
    private final long remoteAddress;
    private final long remoteBytes;
    private final int remoteKey;
    private @Nullable MappedRange range;
    private long oldValue;

    ShmDirectAccess(ReliableRequester requester, long remoteAddress, long remoteBytes, int remoteKey) {
        this.requester = requester;
        this.pair = requester.pair;
        this.lock = requester.worker.lock;
        this.domain = pair.domain;
        this.remoteAddress = remoteAddress;
        this.remoteBytes = remoteBytes;
        this.remoteKey = remoteKey;
    }

    @Override
    public boolean tryRead(RegionHandle region, long address, long length, long remoteOffset) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            MappedRange source = rangeFor(remoteOffset, length);
            if (source == null || !mayCopy(region, address, length, AccessFlags.LOCAL_WRITE)) return false;
            RawMemory.copy(source.address() + remoteOffset, address, length);
            // The peer may reuse its memory once it revokes the key or ends its queue pair.
            return source.isGranted();
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public boolean tryWrite(RegionHandle region, long address, long length, long remoteOffset) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            MappedRange target = rangeFor(remoteOffset, length);
            if (target == null || !target.isWritable() || !mayCopy(region, address, length, AccessFlags.NONE))
                return false;
            RawMemory.copyLastByteLast(address, target.address() + remoteOffset, length);
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public boolean tryAtomic(int operation, long remoteOffset, long operand, long expected) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            MappedRange target = rangeFor(remoteOffset, Long.BYTES);
            if (target == null || !target.isWritable() || !Atomics.isAligned(target.address() + remoteOffset))
                return false;
            oldValue = Atomics.apply(operation, RawMemory.all(), target.address() + remoteOffset, operand, expected);
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public long oldValue() {
        return oldValue;
    }

    /** Returns false for a bad local range, and for a copy so long that the send queue must make it in steps. */
    private boolean mayCopy(RegionHandle region, long address, long length, int rights) {
        if (length >= LONG_COPY_BYTES) {
            if (length > OneSidedFastPath.STEP_BYTES) return false;
            // A caller that never polls leaves the peer's requests to the service thread, which needs this lock.
            lock.yieldOnUnlock();
        }
        return ((SoftRegion) region).allows(domain, address, length, rights);
    }

    /** Returns the mapped region if these bytes lie in it and may be accessed now, or else null. */
    private @Nullable MappedRange rangeFor(long offset, long length) {
        if (pair.state() != QueuePairState.RTS || !SoftRegion.contains(0, remoteBytes, offset, length)) return null;
        MappedRange known = range;
        return known != null && known.isMapped(requester) && known.isGranted() ? known : lookUp();
    }

    private @Nullable MappedRange lookUp() {
        OneSidedFastPath path = requester.oneSidedFastPath();
        range = path == null ? null : path.map(remoteAddress, remoteKey, remoteBytes);
        return range;
    }
}
