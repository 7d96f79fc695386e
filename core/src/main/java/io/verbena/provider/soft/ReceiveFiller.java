package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.base.Status;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Fills a queue pair's receives, one at a time. Guarded by the lock of the receive completion queue's worker. */
public final class ReceiveFiller {
    /** The room for a network header at the start of each datagram's receive. */
    public static final int DATAGRAM_HEADER_BYTES = 40;

    final Runnable onReceivePosted;
    /** Guarded by the queue of receives. */
    boolean isWaiting;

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
        this.onReceivePosted = pair::onReceivePosted;
    }

    /**
     * The short cut for a whole message that fits the first piece of the next receive: claims, places and completes.
     * Returns false, having done nothing, in any other case.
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

    /** Takes the next receive unless one is held already, as it still is after a message that was dropped. */
    public boolean claim() {
        if (!hasClaimed) hasClaimed = receives.claim(this, claimed);
        return hasClaimed;
    }

    /** Like {@link #claim}, but leaves a receive that is too small in its queue, which other pairs may share. */
    public boolean claimIfFits(long bytes) {
        return (hasClaimed || receives.oldestCapacity() >= bytes) && claim() && capacity() >= bytes;
    }

    public long capacity() {
        return claimed.pieces.totalBytes();
    }

    /** Copies to {@code position} in the held receive, which has room. False if its memory may not be written. */
    public boolean place(long position, MemorySegment source, long offset, long length) {
        return regions.scatter(claimed.pieces, domain, position, source, offset, length);
    }

    /** Completes the held receive, with {@link WorkCompletion}'s flags. False if the completion queue has overrun. */
    public boolean complete(int flags, long length, int immediate, boolean solicited) {
        return finish(0, flags, length, immediate, 0, solicited);
    }

    /** The {@code length} is the payload's. */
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

    /** Fails the held receive, and with it the queue pair. */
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

    /** For a queue pair in ERROR. A shared queue keeps its receives for the other pairs. Returns the work done. */
    public int flush() {
        int flushed = 0;
        boolean shared = receives instanceof SoftSharedReceiveQueue;
        for (; hasClaimed || (!shared && receives.count() > 0 && claim()); flushed++) fail(Status.WR_FLUSH_ERR);
        if (shared && !hasReportedLastWqe) pair.raise(EventType.QP_LAST_WQE_REACHED);
        hasReportedLastWqe = true;
        return flushed;
    }

    /** Discards the queue pair's own receives. A shared one is the user's to get back, so it is flushed. */
    void reset() {
        if (!(receives instanceof SoftSharedReceiveQueue)) receives.clear();
        else if (hasClaimed)
            completions.add(claimed.tag, WorkCompletion.outcome(number, 0, Status.WR_FLUSH_ERR.code()), 0, 0, false);
        receives.removeWaiter(this);
        hasClaimed = false;
        hasReportedLastWqe = false;
    }
}
