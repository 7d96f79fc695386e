package io.verbena.stream;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a stream on RDMA. It holds frames where they have arrived, until their bytes have been read.
 */
final class StreamReceiver {
    private final ContextState contextState;
    private final FrameChannel channel;
    private final int blockBytes;
    private final int copyThreshold;
    private final int depth;
    private final Runnable onCreditEarned;

    // The frames with unread bytes, and their lengths, as a ring.
    private final FrameChannel.HeldFrame[] frames;
    private final int[] lengths;
    private int first;
    private int count;

    /** How much of the first frame has been read. */
    private int start;

    private long available;

    /** @param onCreditEarned runs whenever a frame has been released */
    StreamReceiver(
            ContextState contextState,
            StreamOptions options,
            FrameChannel channel,
            int depth,
            Runnable onCreditEarned) {
        this.channel = channel;
        this.contextState = contextState;
        this.blockBytes = options.blockBytes();
        this.copyThreshold = options.copyThreshold();
        this.depth = depth;
        this.onCreditEarned = onCreditEarned;
        this.frames = new FrameChannel.HeldFrame[PowersOfTwo.atLeast(depth)];
        this.lengths = new int[frames.length];
    }

    /**
     * Keeps the frame that is being delivered until it has been read. A small frame is copied behind the previous frame
     * instead, and so is any frame that fits there while the reader is behind. A writer is thus held back by its bytes,
     * as on a socket, and not by the number of its writes.
     */
    @SuppressWarnings("ReferenceEquality")
    void add(MemorySegment memory, long offset, int length) {
        available += length;
        if (count > 0 && (length < copyThreshold || count > depth / 2)) {
            int last = indexOf(count - 1);
            if (length <= blockBytes - lengths[last]) {
                frames[last].put(lengths[last], memory, offset, length);
                lengths[last] += length;
                onCreditEarned.run();
                return;
            }
        }
        FrameChannel.HeldFrame frame = channel.holdFrame();
        int index = indexOf(count++);
        if (frames[index] != frame) frames[index] = frame; // The test spares the collector's write barrier.
        lengths[index] = length;
    }

    private int indexOf(int place) {
        return (first + place) & (frames.length - 1);
    }

    long available() {
        return available;
    }

    int read(ByteBuffer target) {
        int begin = target.position();
        int position = begin;
        for (int limit = target.limit(); count > 0 && position < limit; ) {
            int index = indexOf(0);
            int length = Math.min(lengths[index] - start, limit - position);
            frames[index].get(start, target, position, length);
            position += length;
            available -= length;
            start += length;
            if (start == lengths[index]) releaseFirst();
        }
        target.position(position);
        return position - begin;
    }

    MemorySegment peek() {
        return frames[indexOf(0)].slice(start, lengths[indexOf(0)] - start);
    }

    void skip(long bytes) {
        available -= bytes;
        for (long left = bytes; left > 0; ) {
            int length = (int) Math.min(lengths[indexOf(0)] - start, left);
            left -= length;
            start += length;
            if (start == lengths[indexOf(0)]) releaseFirst();
        }
    }

    /**
     * Hands out the rest of the first frame in its block, unless that is small, or the channel cannot spare the block.
     */
    @Nullable
    Lease take() {
        int length = count == 0 ? 0 : lengths[indexOf(0)] - start;
        Block block = length == 0 || length < copyThreshold ? null : frames[indexOf(0)].tryDetach();
        if (block == null) return null;
        Lease lease = InternalAccess.newLease(contextState, block, start, length);
        available -= length;
        removeFirst();
        return lease;
    }

    void discard() {
        available = 0;
        while (count > 0) releaseFirst();
    }

    private void releaseFirst() {
        frames[indexOf(0)].release();
        removeFirst();
    }

    private void removeFirst() {
        first++;
        count--;
        start = 0;
        onCreditEarned.run();
    }
}
