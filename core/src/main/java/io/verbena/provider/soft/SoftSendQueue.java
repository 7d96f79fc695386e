package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.base.QueueSizes;
import io.verbena.base.Status;
import io.verbena.internal.util.MemoryCopies;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkCompletion;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The send requests that have not completed. A request is identified by a sequence number, which counts every request
 * ever posted. Guarded by the lock of the send completion queue's worker.
 */
public final class SoftSendQueue {
    /** A request flag that only this class uses: the request's data has been copied to the inline store. */
    private static final int INLINE_STORED = 1 << 8;

    private final SoftQueuePair pair;
    private final RegionTable regions;
    private final SoftCompletionQueue completions;
    private final WorkRequest[] entries;
    /** Holds two words for each request: the tag, and {@code mark << 1 | isSignaled}. */
    private final long[] tagsAndMarks;

    private final int mask;
    private final int domain;
    private final int inlineBytes;
    private MemorySegment inlineStore = MemorySegment.NULL;
    private long oldest;
    private long end;

    SoftSendQueue(
            SoftQueuePair pair, RegionTable regions, int domain, QueueSizes sizes, SoftCompletionQueue completions) {
        this.pair = pair;
        this.regions = regions;
        this.domain = domain;
        this.completions = completions;
        this.inlineBytes = sizes.inlineBytes();
        this.entries = WorkRequest.array(PowersOfTwo.atLeast(sizes.sendDepth()), sizes.sendPieces());
        this.tagsAndMarks = new long[2 * entries.length];
        this.mask = entries.length - 1;
    }

    /** Returns the sequence number of the oldest request. */
    public long oldest() {
        return oldest;
    }

    /** Returns the sequence number that the next request will get. */
    public long end() {
        return end;
    }

    public boolean isEmpty() {
        return oldest == end;
    }

    private int slotOf(long sequence) {
        return (int) sequence & mask;
    }

    /** The result is meaningless for a request that {@link #addStarted} added. */
    public WorkRequest get(long sequence) {
        return entries[slotOf(sequence)];
    }

    void add(WorkRequest request) {
        get(end).copyFrom(request);
        addStarted(request.tag, request.flags, 0);
    }

    /** Adds a request that the provider has already started, and keeps only its tag, signal flag and {@link #mark}. */
    public void addStarted(long tag, int flags, long mark) {
        long[] words = tagsAndMarks;
        int at = 2 * slotOf(end++);
        words[at] = tag;
        words[at + 1] = mark << 1 | ((flags & WorkRequest.SIGNALED) != 0 ? 1 : 0);
    }

    /** Completes a request that finished without entering the queue. The queue must be empty, to keep the order. */
    public void completeUnqueued(long tag, int flags) {
        if ((flags & WorkRequest.SIGNALED) != 0) addCompletion(tag, 0, 0);
    }

    /** Returns the 63-bit value that the provider keeps with a request, such as the ring position that completes it. */
    public long mark(long sequence) {
        return tagsAndMarks[2 * slotOf(sequence) + 1] >> 1;
    }

    public void setMark(long sequence, long mark) {
        int at = 2 * slotOf(sequence) + 1;
        tagsAndMarks[at] = mark << 1 | (tagsAndMarks[at] & 1);
    }

    /** Copies the data of inline requests from {@code first} on, because the user may now reuse the buffers. */
    void storeInlineData(long first) {
        for (long sequence = Math.max(first, oldest); sequence < end; sequence++) {
            WorkRequest request = get(sequence);
            if (!request.has(WorkRequest.INLINE) || request.pieces.totalBytes() == 0) continue;
            if (inlineStore.byteSize() == 0) inlineStore = Arena.ofAuto().allocate((long) entries.length * inlineBytes);
            if (gather(sequence, 0, inlineStore, storeOffset(sequence), request.pieces.totalBytes()))
                request.flags |= INLINE_STORED;
        }
    }

    private long storeOffset(long sequence) {
        return (long) slotOf(sequence) * inlineBytes;
    }

    /** Copies a request's data, starting {@code skip} bytes in, to {@code target}. Returns false on a bad local key. */
    public boolean gather(long sequence, long skip, MemorySegment target, long offset, long length) {
        WorkRequest request = get(sequence);
        if (!request.has(INLINE_STORED))
            return regions.gather(request.pieces, domainOf(request), skip, target, offset, length);
        MemoryCopies.copy(inlineStore, storeOffset(sequence) + skip, target, offset, length);
        return true;
    }

    /** Copies all of a WRITE's data to its target. Returns false, having written nothing, on a bad local key. */
    public boolean gatherLastByteLast(long sequence, MemorySegment target, long offset) {
        WorkRequest request = get(sequence);
        long length = request.pieces.totalBytes();
        if (request.has(INLINE_STORED)) {
            MemoryCopies.copyLastByteLast(inlineStore, storeOffset(sequence), target, offset, length);
            return true;
        }
        int last = request.pieces.count() - 1;
        SoftRegion region = regions.find(request.pieces, last, domainOf(request), AccessFlags.NONE);
        if (region == null) return false;
        long lastLength = request.pieces.length(last);
        long before = length - lastLength;
        if (last > 0 && !(allows(request, AccessFlags.NONE) && gather(sequence, 0, target, offset, before)))
            return false;
        MemoryCopies.copyLastByteLast(
                region.segment, region.offsetOf(request.pieces.address(last)), target, offset + before, lastLength);
        return true;
    }

    /** Copies a response into a request's buffers, starting {@code skip} bytes in. Returns false on a bad local key. */
    public boolean scatter(WorkRequest request, long skip, MemorySegment source, long offset, long length) {
        return regions.scatter(request.pieces, domain, skip, source, offset, length);
    }

    /** Returns the status with which a request fails if this end cannot carry it out. */
    public Status localFailureOf(long sequence) {
        return WorkOpcodes.isLocal(get(sequence).operation) ? Status.MW_BIND_ERR : Status.LOC_PROT_ERR;
    }

    /** Whether {@link #gather} would find all of a request's data. */
    public boolean isReadable(long sequence) {
        return get(sequence).has(INLINE_STORED) || allows(get(sequence), AccessFlags.NONE);
    }

    /** Returns null unless the request has exactly one piece, whose region grants the rights. */
    public @Nullable SoftRegion singleRegionOf(WorkRequest request, int rights) {
        return request.pieces.count() == 1 ? regions.find(request.pieces, 0, domain, rights) : null;
    }

    private boolean allows(WorkRequest request, int rights) {
        return regions.allows(request.pieces, domainOf(request), rights);
    }

    private int domainOf(WorkRequest request) {
        return request.has(WorkRequest.INLINE) ? SoftRegion.ANY_DOMAIN : domain;
    }

    public void completeOldest() {
        completeUpToMark(Long.MAX_VALUE, oldest + 1);
    }

    /** Completes requests before {@code limit} with success, oldest first, and stops at a mark above {@code mark}. */
    public void completeUpToMark(long mark, long limit) {
        long[] words = tagsAndMarks;
        int slots = mask;
        long sequence = oldest;
        for (; sequence < limit; sequence++) {
            int at = 2 * ((int) sequence & slots);
            if (words[at + 1] >> 1 > mark) break;
            if ((words[at + 1] & 1) != 0) addCompletion(words[at], 0, 0);
        }
        oldest = sequence;
    }

    /** Put the queue pair in an error state first, so that a user who sees the completion also sees that state. */
    public void failOldest(Status status) {
        failOldest(status, 0);
    }

    public void failOldest(Status status, int vendorError) {
        addCompletion(tagsAndMarks[2 * slotOf(oldest++)], status.code(), vendorError);
    }

    /** Fails every request with {@code WR_FLUSH_ERR}, and returns how many there were. */
    public int flush() {
        int flushed = (int) (end - oldest);
        while (!isEmpty()) failOldest(Status.WR_FLUSH_ERR);
        return flushed;
    }

    private void addCompletion(long tag, int status, int vendorError) {
        if (!completions.add(tag, WorkCompletion.outcome(pair.number(), 0, status), 0, vendorError, false))
            pair.enterError(EventType.QP_FATAL);
    }

    void reset() {
        oldest = end;
    }
}
