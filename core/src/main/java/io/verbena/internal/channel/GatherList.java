package io.verbena.internal.channel;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.SendBatch;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.SendRequest;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The pieces of a frame that the device gathers: parts of shared blocks, and runs of the frame's copied bytes. */
final class GatherList {
    private final RcQueuePair pair;
    private final Adapter adapter;
    private final SendBatch batch;

    /** Null for a piece that has been copied. */
    private final @Nullable Block[] blocks;

    private final long[] offsets;
    private final int[] lengths;
    private int size;

    GatherList(RcQueuePair pair, Adapter adapter, int maxPieces) {
        this.pair = pair;
        this.adapter = adapter;
        this.batch = pair.newSendBatch(1);
        this.blocks = new Block[maxPieces];
        this.offsets = new long[blocks.length];
        this.lengths = new int[blocks.length];
    }

    int size() {
        return size;
    }

    @Nullable
    Block sharedBlock(int piece) {
        return blocks[piece];
    }

    boolean hasRoomForCopy() {
        return size < blocks.length || endsInCopy();
    }

    private boolean endsInCopy() {
        return size > 0 && blocks[size - 1] == null;
    }

    void addCopy(int offset, int bytes) {
        if (endsInCopy()) lengths[size - 1] += bytes;
        else add(offset, bytes);
    }

    /** Takes a share of the block, unless the list is full. */
    boolean tryAdd(Block block, long offset, int bytes) {
        if (size == blocks.length) return false;
        blocks[size] = block.retain();
        add(offset, bytes);
        return true;
    }

    private void add(long offset, int bytes) {
        offsets[size] = offset;
        lengths[size++] = bytes;
    }

    /** Posts the frame and empties the list. The caller has taken over the shares. */
    void post(long id, int tag, SendFlags flags, @Nullable Block copies) {
        if (size == 1) {
            Block block = blockOf(0, copies);
            blocks[--size] = null;
            pair.trySendWithImmediate(id, block.region(adapter), block.offset() + offsets[0], lengths[0], tag, flags);
        } else {
            moveTo(batch.send(id).immediate(tag).flags(flags), copies);
            batch.tryPost();
        }
    }

    /** Adds the pieces to the request, and empties the list. The caller has taken over the shares. */
    void moveTo(SendRequest request, @Nullable Block copies) {
        try {
            for (int piece = 0; piece < size; piece++) {
                Block block = blockOf(piece, copies);
                request.add(block.region(adapter), block.offset() + offsets[piece], lengths[piece]);
            }
        } finally {
            while (size > 0) blocks[--size] = null;
        }
    }

    private Block blockOf(int piece, @Nullable Block copies) {
        Block shared = blocks[piece];
        return shared != null ? shared : Objects.requireNonNull(copies);
    }

    void releaseAll() {
        while (size > 0) {
            Block shared = blocks[--size];
            blocks[size] = null;
            if (shared != null) shared.release();
        }
    }
}
