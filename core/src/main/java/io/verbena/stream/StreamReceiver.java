package io.verbena.stream;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.transport.Lease;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The receiving half of a stream on RDMA. It holds frames where they have arrived, until their bytes have been read.
 */
final class StreamReceiver {
    private final ContextState contextState;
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
    StreamReceiver(ContextState contextState, StreamOptions options, int depth, Runnable onCreditEarned) {
        this.contextState = contextState;
        this.blockBytes = options.blockBytes();
        this.copyThreshold = options.copyThreshold();
        this.depth = depth;
        this.onCreditEarned = onCreditEarned;
        this.frames = new FrameChannel.HeldFrame[PowersOfTwo.atLeast(depth)];
        this.lengths = new int[frames.length];
    }

    /**
     * Keeps a frame until it has been read. A small frame is copied behind the previous frame and released at once, and
     * so is any frame that fits there while the reader is behind. A writer is thus held back by its bytes, as on a
     * socket, and not by the number of its writes.
     */
    @SuppressWarnings("ReferenceEquality")
    void add(FrameChannel.HeldFrame frame, int length) {
        available += length;
        if (count > 0 && (length < copyThreshold || count > depth / 2)) {
            int last = indexOf(count - 1);
            if (length <= blockBytes - lengths[last]) {
                frames[last].buffer().put(lengths[last], frame.buffer(), 0, length);
                lengths[last] += length;
                frame.release();
                onCreditEarned.run();
                return;
            }
        }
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
            target.put(position, frames[index].buffer(), start, length);
            position += length;
            available -= length;
            start += length;
            if (start == lengths[index]) releaseFirst();
        }
        target.position(position);
        return position - begin;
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
