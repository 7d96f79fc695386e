package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.base.Status;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Places messages in a queue pair's receives, one at a time. Guarded by the receive worker's lock. */
public final class ReceiveFiller {
    /** The bytes that the start of each UD receive reserves for the Global Route Header. */
    public static final int DATAGRAM_HEADER_BYTES = 40;

    final ReceiveWaiters.Waiter waiter;

    final boolean waitsForReceives;

    private final SoftQueuePair pair;
    private final RegionTable regions;
    private final SoftReceiveQueue receives;
    private final SoftCompletionQueue completions;
    private final WorkRequest claimed;
    private final int domain;
    private final int number;
    private @Nullable SoftRegion lastRegion;
    private boolean hasClaimed;
    private boolean hasReportedLastWqe;

    ReceiveFiller(SoftQueuePair pair, RegionTable regions, SoftReceiveQueue receives, SoftCompletionQueue completions) {
        this.pair = pair;
        this.number = pair.number();
        this.domain = receives.domain;
        this.regions = regions;
        this.receives = receives;
        this.completions = completions;
        this.claimed = new WorkRequest(receives.maxPieces);
        this.waiter = new ReceiveWaiters.Waiter(pair::onReceivePosted);
        this.waitsForReceives = pair.waitsForReceives();
    }

    /**
     * The fast path for a whole message that fits the first piece of the next receive: claims, fills and completes that
     * receive. Returns false, having done nothing, in any other case.
     *
     * @param source the address of the message, which the caller keeps valid
     */
    public boolean tryReceiveFast(long source, long length, int flags, int immediate, boolean solicited) {
        return !hasClaimed
                && receives.fillOldest(this, source, WorkCompletion.message(length, immediate), flags, solicited);
    }

    boolean fill(long tag, long address, long keyAndLength, long source, long message, int flags, boolean solicited) {
        long length = message >>> 32;
        long room = keyAndLength & 0xFFFF_FFFFL;
        int key = (int) (keyAndLength >>> 32);
        SoftCompletionQueue queue = completions;
        if (length > room || !queue.hasRoom()) return false;
        if (length > 0) {
            SoftRegion region = lastRegion;
            if (region == null || region.key != key || !region.allows(domain, address, room, AccessFlags.LOCAL_WRITE)) {
                lastRegion = region = regions.find(key, domain, address, room, AccessFlags.LOCAL_WRITE);
                if (region == null) return false;
            }
            RawMemory.copy(source, address, length);
        }
        queue.addWithRoom(tag, WorkCompletion.outcome(number, flags, 0), message, 0, solicited);
        return true;
    }

    /** Claims the next receive, unless a dropped message has left one claimed. Returns false if none is posted. */
    public boolean claim() {
        if (!hasClaimed) hasClaimed = receives.claim(this, claimed);
        return hasClaimed;
    }

    /** Works like {@link #claim}, but leaves a receive that is too small in its queue, which other pairs may share. */
    public boolean claimIfFits(long bytes) {
        return (hasClaimed || receives.oldestCapacity() >= bytes) && claim() && capacity() >= bytes;
    }

    /** Gives up the wait that a failed {@link #claim} began. */
    public void stopWaiting() {
        receives.removeWaiter(this);
    }

    /** Whether the receives come from a shared receive queue. */
    public boolean isShared() {
        return receives instanceof SoftSharedReceiveQueue;
    }

    /** Returns how many more messages would find a receive. */
    public int available() {
        return receives.count() + (hasClaimed ? 1 : 0);
    }

    public long capacity() {
        return claimed.pieces.totalBytes();
    }

    /** Copies to {@code position} in the claimed receive, which must have room. Returns false on a bad local key. */
    public boolean place(long position, MemorySegment source, long offset, long length) {
        return regions.scatter(claimed.pieces, domain, position, source, offset, length);
    }

    /** Completes the claimed receive with {@link WorkCompletion} flags. Returns false on an overrun. */
    public boolean complete(int flags, long length, int immediate, boolean solicited) {
        return finish(0, flags, length, immediate, 0, solicited);
    }

    /** The {@code length} counts only the payload, without the Global Route Header. */
    public void completeDatagram(
            int flags,
            long length,
            int immediate,
            boolean solicited,
            int sourceQueuePair,
            int sourceLid,
            int serviceLevel) {
        long source = WorkCompletion.source(sourceQueuePair, sourceLid, serviceLevel);
        finish(
                0,
                flags | WorkCompletion.GLOBAL_ROUTE_HEADER,
                DATAGRAM_HEADER_BYTES + length,
                immediate,
                source,
                solicited);
    }

    /** Fails the claimed receive and the queue pair. */
    public void fail(Status status) {
        pair.enterError(null);
        finish(status.code(), 0, 0, 0, 0, false);
    }

    private boolean finish(int status, int flags, long length, int immediate, long source, boolean solicited) {
        hasClaimed = false;
        long outcome = WorkCompletion.outcome(number, flags, status);
        if (completions.add(claimed.tag, outcome, WorkCompletion.message(length, immediate), source, solicited))
            return true;
        pair.enterError(EventType.QP_FATAL);
        return false;
    }

    /** Flushes the receives of a queue pair in ERROR, and returns how many. A shared queue keeps unclaimed receives. */
    public int flush() {
        int flushed = 0;
        boolean shared = isShared();
        for (; hasClaimed || (!shared && receives.count() > 0 && claim()); flushed++) fail(Status.WR_FLUSH_ERR);
        if (shared && !hasReportedLastWqe) {
            stopWaiting();
            pair.raise(EventType.QP_LAST_WQE_REACHED);
        }
        hasReportedLastWqe = true;
        return flushed;
    }

    /** Discards the queue pair's receives. A claimed shared receive is flushed, so that the user gets it back. */
    void reset() {
        if (!isShared()) receives.clear();
        else if (hasClaimed && !pair.losesUnflushedReceive())
            completions.add(claimed.tag, WorkCompletion.outcome(number, 0, Status.WR_FLUSH_ERR.code()), 0, 0, false);
        stopWaiting();
        hasClaimed = false;
        hasReportedLastWqe = false;
    }
}
