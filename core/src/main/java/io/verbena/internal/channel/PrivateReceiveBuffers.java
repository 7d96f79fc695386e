package io.verbena.internal.channel;

import io.verbena.base.Opcode;
import io.verbena.internal.pool.Block;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The receive buffers of one queue pair. Each is a block of the pool, and is either posted or held by the listener. */
final class PrivateReceiveBuffers {
    private final VerbsFrameChannel channel;
    private final ReceiveBlocks blocks;
    private final Slot[] slots;
    private int current;

    /** Uses the first {@code count} of the blocks. */
    PrivateReceiveBuffers(VerbsFrameChannel channel, ReceiveBlocks blocks, int count) {
        this.channel = channel;
        this.blocks = blocks;
        this.slots = new Slot[count];
        Arrays.setAll(slots, Slot::new);
    }

    void postAll() {
        for (Slot slot : slots) slot.release();
    }

    void deliver(Completion completion, FrameChannel.Listener listener) {
        current = (int) completion.id();
        Slot slot = slots[current];
        slot.isDelivering = true;
        if (completion.opcode() != Opcode.RECEIVE) listener.onUnknownRequest();
        else if (channel.iwarp != null) channel.iwarp.deliver(completion, blocks.get(current).readOnly, listener);
        else listener.onFrame(blocks.get(current).readOnly, 0, (int) completion.length(), completion.immediate());
        if (slot.isDelivering && !blocks.isClosed()) slot.release();
    }

    FrameChannel.HeldFrame holdCurrent() {
        Slot slot = slots[current];
        slot.isDelivering = false;
        slot.isHeld = true;
        return slot;
    }

    /** The queue pair has closed. The blocks that are held go back as they are released. */
    void close() {
        blocks.close();
        for (Slot slot : slots) {
            if (!slot.isHeld) slot.release();
        }
    }

    private final class Slot implements FrameChannel.HeldFrame {
        private final int index;
        private boolean isDelivering;
        private boolean isHeld;

        Slot(int index) {
            this.index = index;
        }

        @Override
        public void get(int offset, ByteBuffer target, int position, int length) {
            target.put(position, blocks.get(index).view(), offset, length);
        }

        @Override
        public MemorySegment slice(int offset, int length) {
            return blocks.get(index).readOnly.asSlice(offset, length);
        }

        @Override
        public void put(int offset, MemorySegment source, long sourceOffset, int length) {
            MemorySegment.copy(source, sourceOffset, blocks.get(index).segment(), offset, length);
        }

        @Override
        public void release() {
            isHeld = false;
            if (blocks.isClosed()) {
                blocks.free(index);
            } else {
                Block block = blocks.get(index);
                Region region = block.region(channel.adapter());
                if (channel.iwarp == null) channel.pair.tryReceive(index, region, block.offset(), blocks.blockBytes);
                else channel.iwarp.postReceive(index, region, block.offset(), blocks.blockBytes);
            }
        }

        @Override
        public @Nullable Block tryDetach() {
            Block detached = blocks.tryDetach(index);
            if (detached != null) release();
            return detached;
        }
    }
}
