package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.ByteSizes;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.transport.Lease;
import io.verbena.verbs.Region;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A stream's receive blocks. Each has a slot, and is either posted or holds unread bytes. */
final class StreamReceiver {
    private final StreamQueues.Seat seat;
    private final ContextState contextState;
    private final int blockBytes;
    private final int copyThreshold;
    private final Runnable onCreditEarned;
    private final @Nullable Block[] blocks;
    private final ByteBuffer[] views;
    private final Region[] regions;
    private final int[] ends;

    /** The slots with unread bytes, as a ring. */
    private final int[] unread;

    private int first;
    private int count;

    /** How much of the first has been read. */
    private int start;

    private long available;
    private long reservedBytes;
    private boolean isConnected = true;

    /** @param onCreditEarned runs whenever the receive of a message with data has been posted again */
    StreamReceiver(StreamQueues.Seat seat, ContextState contextState, StreamOptions options, Runnable onCreditEarned) {
        int depth = seat.pair.sizes().receiveDepth();
        this.seat = seat;
        this.contextState = contextState;
        this.blockBytes = options.blockBytes();
        this.copyThreshold = options.copyThreshold();
        this.onCreditEarned = onCreditEarned;
        this.blocks = new Block[depth];
        this.views = new ByteBuffer[depth];
        this.regions = new Region[depth];
        this.ends = new int[depth];
        this.unread = new int[PowersOfTwo.atLeast(depth)];
    }

    /** Throws {@link RdmaException} if the pool has too little room. */
    void postAll() {
        long bytes = (long) blocks.length * blockBytes;
        if (!contextState.arrivals.tryReserve(bytes)) throw poolIsFull();
        reservedBytes = bytes;
        for (int slot = 0; slot < blocks.length; slot++) {
            if (!renew(slot)) throw poolIsFull();
            post(slot);
        }
    }

    private RdmaException poolIsFull() {
        return new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "the pool has no room for %d blocks of %s; raise poolBytes (VERBENA_POOL_BYTES)"
                        .formatted(blocks.length, ByteSizes.format(blockBytes)));
    }

    /** Puts a new block in the slot, if the pool has one. */
    private boolean renew(int slot) {
        // No reservation covers the blocks that readers have taken, so they too must leave room for messages.
        if (contextState.arrivals.leasedBytes() + blockBytes > contextState.arrivals.capacity() / 4 * 3) return false;
        Block block = contextState.arrivals.tryLease(blockBytes);
        if (block == null) return false;
        try {
            regions[slot] = block.region(seat.adapter);
        } catch (RdmaException failure) {
            block.release();
            throw failure;
        }
        blocks[slot] = block;
        views[slot] = block.view();
        return true;
    }

    void post(int slot) {
        seat.pair.tryReceive(seat.idOf(slot), regions[slot], blockIn(slot).offset(), blockBytes);
    }

    private Block blockIn(int slot) {
        return Objects.requireNonNull(blocks[slot]);
    }

    /**
     * A small message joins the one before it and frees its block at once. So does any that fits while the reader is
     * behind. A writer is thus held back by bytes, as on a socket, and not by how often it writes.
     */
    void add(int slot, int length) {
        available += length;
        if (count > 0 && (length < copyThreshold || count > blocks.length / 2)) {
            int last = unreadAt(count - 1);
            if (length <= blockBytes - ends[last]) {
                views[last].put(ends[last], views[slot], 0, length);
                ends[last] += length;
                recycle(slot);
                return;
            }
        }
        ends[slot] = length;
        unread[(first + count++) & (unread.length - 1)] = slot;
    }

    private int unreadAt(int place) {
        return unread[(first + place) & (unread.length - 1)];
    }

    long available() {
        return available;
    }

    int read(ByteBuffer target) {
        int begin = target.position();
        int position = begin;
        for (int limit = target.limit(); count > 0 && position < limit; ) {
            int slot = unreadAt(0);
            int length = Math.min(ends[slot] - start, limit - position);
            target.put(position, views[slot], start, length);
            position += length;
            available -= length;
            start += length;
            if (start == ends[slot]) recycle(removeFirst());
        }
        target.position(position);
        return position - begin;
    }

    /** Hands out the rest of the first block, unless that is small, or there is none to post in its place. */
    @Nullable
    Lease take() {
        if (count == 0) return null;
        int slot = unreadAt(0);
        int length = ends[slot] - start;
        Block block = blockIn(slot);
        if (length < copyThreshold || !tryReplace(slot)) return null;
        Lease lease = InternalAccess.newLease(contextState, block, start, length);
        available -= length;
        recycle(removeFirst());
        return lease;
    }

    private boolean tryReplace(int slot) {
        if (!isConnected) {
            blocks[slot] = null;
            return true;
        }
        try {
            return renew(slot);
        } catch (RdmaException _) {
            return false; // The bytes can still be copied.
        }
    }

    void discard() {
        available = 0;
        while (count > 0) recycle(removeFirst());
    }

    private int removeFirst() {
        int slot = unreadAt(0);
        first++;
        count--;
        start = 0;
        return slot;
    }

    private void recycle(int slot) {
        if (!isConnected) {
            release(slot);
            return;
        }
        post(slot);
        onCreditEarned.run();
    }

    private void release(int slot) {
        Block block = blocks[slot];
        blocks[slot] = null;
        if (block != null) block.release();
    }

    /** The queue pair has closed. The blocks with unread bytes go back as they are read. */
    void disconnect() {
        isConnected = false;
        contextState.arrivals.unreserve(reservedBytes);
        reservedBytes = 0;
        var kept = new BitSet();
        for (int place = 0; place < count; place++) kept.set(unreadAt(place));
        for (int slot = kept.nextClearBit(0); slot < blocks.length; slot = kept.nextClearBit(slot + 1)) release(slot);
    }
}
