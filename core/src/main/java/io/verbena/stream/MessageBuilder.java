package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendBatch;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.SendRequest;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * The message that is being gathered: pieces of the user's leases, and copies. Copies alone go inline from a scratch
 * block while they fit. Otherwise they lie in a block of the pool, which the message holds until it has been sent.
 */
final class MessageBuilder {
    private final StreamQueues.Seat seat;
    private final BlockPool staging;
    private final int maxBytes;
    private final int inlineBytes;
    private final Block scratch;
    private final ByteBuffer scratchView;
    private final Region scratchRegion;
    private final SendBatch batch;

    /** Null for a piece that is a copy. */
    private final @Nullable Block[] sources;

    private final long[] offsets;
    private final int[] lengths;
    private int pieces;
    private int bytes;
    private int copiedBytes;
    private boolean isInline = true;
    private @Nullable Block copies;

    /** For the next message's copies. */
    private @Nullable Block reserve;

    MessageBuilder(StreamQueues.Seat seat, BlockPool staging, Block scratch, int maxBytes) {
        int maxPieces = seat.pair.sizes().sendPieces();
        this.seat = seat;
        this.staging = staging;
        this.maxBytes = maxBytes;
        this.scratch = scratch;
        this.scratchView = scratch.view();
        this.scratchRegion = scratch.region(seat.adapter);
        this.inlineBytes = Math.min(seat.pair.sizes().inlineBytes(), scratchView.capacity());
        this.batch = seat.pair.newSendBatch(1);
        this.sources = new Block[maxPieces];
        this.offsets = new long[maxPieces];
        this.lengths = new int[maxPieces];
    }

    int bytes() {
        return bytes;
    }

    boolean isInline() {
        return isInline;
    }

    boolean hasRoomFor(boolean isCopy) {
        return bytes < maxBytes && (pieces < sources.length || (isCopy && endsInCopy()));
    }

    private boolean endsInCopy() {
        return pieces > 0 && sources[pieces - 1] == null;
    }

    /** Takes as much as fits. While the pool is full that is only what goes inline, which may be nothing. */
    int copy(ByteBuffer source) {
        int length = Math.min(source.remaining(), maxBytes - bytes);
        ByteBuffer target = scratchView;
        if (!isInline || copiedBytes + length > inlineBytes) {
            Block block = stage();
            if (block != null) target = block.view();
            else if (isInline && copiedBytes < inlineBytes) length = inlineBytes - copiedBytes;
            else return 0;
        }
        int position = source.position();
        target.put(copiedBytes, source, position, length);
        source.position(position + length);
        if (endsInCopy()) lengths[pieces - 1] += length;
        else addPiece(copiedBytes, length);
        copiedBytes += length;
        bytes += length;
        return length;
    }

    /** Likewise for bytes that stay where they are. */
    int share(Block block, long offset, long wanted) {
        var _ = block.region(seat.adapter); // If it cannot be registered, nothing has changed yet.
        if (copiedBytes > 0 && stage() == null) return 0;
        int length = (int) Math.min(wanted, maxBytes - bytes);
        isInline = false;
        sources[pieces] = block.retain();
        addPiece(offset, length);
        bytes += length;
        return length;
    }

    private void addPiece(long offset, int length) {
        offsets[pieces] = offset;
        lengths[pieces++] = length;
    }

    /** Moves the copies into a block of their own, if they are not there yet. */
    private @Nullable Block stage() {
        if (copies != null || !tryReserve()) return copies;
        Block block = Objects.requireNonNull(reserve);
        reserve = null;
        block.view().put(0, scratchView, 0, copiedBytes);
        isInline = false;
        copies = block;
        return block;
    }

    /** Makes sure that the next copy will find room. */
    boolean tryReserve() {
        if (reserve != null) return true;
        Block block = staging.tryLease(maxBytes);
        if (block == null) return false;
        try {
            var _ = block.region(seat.adapter);
        } catch (RdmaException failure) {
            block.release();
            throw failure;
        }
        reserve = block;
        return true;
    }

    void dropReserve() {
        if (reserve == null) return;
        reserve.release();
        reserve = null;
    }

    /** The send queue has room. The blocks that the message needs until it has ended go to {@code held}. */
    void post(long id, int immediate, SendFlags flags, Queue<Block> held) {
        if (isInline) {
            seat.pair.trySendWithImmediate(
                    id, scratchRegion, scratch.offset(), bytes, immediate, flags.and(SendFlags.INLINE));
        } else {
            postPieces(id, immediate, flags);
            handOver(held);
        }
        pieces = 0;
        bytes = 0;
        copiedBytes = 0;
    }

    private void postPieces(long id, int immediate, SendFlags flags) {
        if (pieces == 1) {
            seat.pair.trySendWithImmediate(
                    id, blockOf(0).region(seat.adapter), blockOf(0).offset() + offsets[0], bytes, immediate, flags);
            return;
        }
        SendRequest request = batch.send(id).immediate(immediate).flags(flags);
        for (int piece = 0; piece < pieces; piece++) {
            Block block = blockOf(piece);
            request.add(block.region(seat.adapter), block.offset() + offsets[piece], lengths[piece]);
        }
        batch.tryPost();
    }

    private Block blockOf(int piece) {
        Block source = sources[piece];
        return source != null ? source : Objects.requireNonNull(copies);
    }

    void handOver(Queue<Block> held) {
        for (int piece = 0; piece < pieces; piece++) {
            Block source = sources[piece];
            if (source != null) held.add(source);
            sources[piece] = null;
        }
        if (copies != null) held.add(copies);
        copies = null;
        isInline = true;
    }
}
