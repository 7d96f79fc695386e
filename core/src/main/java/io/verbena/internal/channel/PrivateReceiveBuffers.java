package io.verbena.internal.channel;

import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.util.ByteSizes;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Region;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The receive buffers of one queue pair. Each is a block of the pool, and is either posted or held by the listener. */
final class PrivateReceiveBuffers {
    private final VerbsFrameChannel channel;
    private final BlockPool pool;
    private final int blockBytes;
    private final Slot[] slots;
    private int current;
    private long reservedBytes;
    private boolean isClosed;

    PrivateReceiveBuffers(VerbsFrameChannel channel, int blockBytes) {
        this.channel = channel;
        this.pool = channel.queues.contextState.arrivals;
        this.blockBytes = blockBytes;
        this.slots = new Slot[channel.sizes().receiveDepth()];
        Arrays.setAll(slots, Slot::new);
    }

    void postAll() {
        long bytes = (long) slots.length * blockBytes;
        if (!pool.tryReserve(bytes)) throw poolIsFull();
        reservedBytes = bytes;
        for (Slot slot : slots) {
            if (!slot.tryFill()) throw poolIsFull();
            slot.post();
        }
    }

    private RdmaException poolIsFull() {
        return new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "the pool has no room for %d blocks of %s; raise poolBytes (VERBENA_POOL_BYTES)"
                        .formatted(slots.length, ByteSizes.format(blockBytes)));
    }

    void deliver(Completion completion, FrameChannel.Listener listener) {
        current = (int) completion.id();
        Slot slot = slots[current];
        slot.isDelivering = true;
        if (completion.opcode() != Opcode.RECEIVE) listener.onUnknownRequest();
        else listener.onFrame(slot.block().readOnly, 0, (int) completion.length(), completion.immediate());
        if (slot.isDelivering && !isClosed) slot.release();
    }

    FrameChannel.HeldFrame holdCurrent() {
        Slot slot = slots[current];
        slot.isDelivering = false;
        slot.isHeld = true;
        return slot;
    }

    /** The queue pair has closed. The blocks that are held go back as they are released. */
    void close() {
        isClosed = true;
        pool.unreserve(reservedBytes);
        reservedBytes = 0;
        for (Slot slot : slots) {
            if (!slot.isHeld) slot.release();
        }
    }

    private final class Slot implements FrameChannel.HeldFrame {
        private final int index;
        private @Nullable Block block;
        private @Nullable Region region;
        private boolean isDelivering;
        private boolean isHeld;

        Slot(int index) {
            this.index = index;
        }

        Block block() {
            return Objects.requireNonNull(block);
        }

        /** Puts a new block here, if the pool has one. */
        boolean tryFill() {
            // No reservation covers the blocks that have been detached, so they too must leave room for messages.
            if (pool.leasedBytes() + blockBytes > pool.capacity() / 4 * 3) return false;
            Block fresh = pool.tryLease(blockBytes);
            if (fresh == null) return false;
            try {
                region = fresh.region(channel.adapter());
            } catch (RdmaException failure) {
                fresh.release();
                throw failure;
            }
            block = fresh;
            return true;
        }

        void post() {
            channel.pair.tryReceive(index, Objects.requireNonNull(region), block().offset(), blockBytes);
        }

        @Override
        public ByteBuffer buffer() {
            return block().view();
        }

        @Override
        public void release() {
            isHeld = false;
            if (!isClosed) {
                post();
            } else if (block != null) {
                block.release();
                block = null;
            }
        }

        @Override
        public @Nullable Block tryDetach() {
            Block detached = block;
            try {
                if (isClosed) block = null;
                else if (!tryFill()) return null;
            } catch (RdmaException _) {
                return null; // The bytes can still be copied.
            }
            release();
            return detached;
        }
    }
}
