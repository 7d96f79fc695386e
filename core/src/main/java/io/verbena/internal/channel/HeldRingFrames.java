package io.verbena.internal.channel;

import io.verbena.internal.pool.Block;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The frames of a {@link RingFrameChannel} that its listener holds, oldest first. A frame is read where it lies in the
 * ring. Each also has a block of the pool, to which it moves if the reader falls behind, so that a slow reader does not
 * keep the ring full.
 */
final class HeldRingFrames {
    private final ReceiveBlocks blocks;
    private final Frame[] frames;
    private MemorySegment ring = MemorySegment.NULL;
    private ByteBuffer ringView = ByteBuffer.allocate(0);
    private Runnable onRingFreed = () -> {};

    /** The index of the next frame to be held. */
    private int next;

    private int held;

    /** How many of the held frames, which are the newest ones, still lie in the ring. */
    private int inRing;

    private boolean isClosed;

    /** Uses the blocks from {@code firstBlock} on. */
    HeldRingFrames(ReceiveBlocks blocks, int firstBlock) {
        this.blocks = blocks;
        this.frames = new Frame[blocks.count() - firstBlock];
        Arrays.setAll(frames, index -> new Frame(firstBlock + index));
    }

    void attach(MemorySegment area, Runnable onFreed) {
        ring = area;
        ringView = area.asByteBuffer();
        onRingFreed = onFreed;
    }

    /** Notes the frame that the listener is about to see. Returns false if the peer has sent more than can be held. */
    boolean offer(long position, long offset, int length) {
        if (length == 0) return true;
        if (held == frames.length || length > blocks.blockBytes) return false;
        Frame frame = frames[next];
        frame.position = position;
        frame.offsetInRing = (int) offset;
        frame.length = length;
        return true;
    }

    FrameChannel.HeldFrame holdOffered() {
        Frame frame = frames[next];
        frame.isHeld = frame.isInRing = true;
        next = next + 1 == frames.length ? 0 : next + 1;
        held++;
        inRing++;
        return frame;
    }

    /** Returns the position of the oldest frame that still lies in the ring, or {@code otherwise}. */
    long firstInRing(long otherwise) {
        return inRing == 0 ? otherwise : oldestInRing().position;
    }

    private Frame oldestInRing() {
        return frames[next >= inRing ? next - inRing : next - inRing + frames.length];
    }

    void moveOutOfRing() {
        if (inRing == 0) return;
        while (inRing > 0) oldestInRing().moveToBlock();
        onRingFreed.run();
    }

    /** Call this before the ring is unmapped. The blocks of held frames go back as those are released. */
    void close() {
        if (isClosed) return;
        moveOutOfRing();
        isClosed = true;
        for (Frame frame : frames) {
            if (!frame.isHeld) blocks.free(frame.block);
        }
    }

    private final class Frame implements FrameChannel.HeldFrame {
        private final int block;
        private long position;
        private int offsetInRing;
        private int length;
        private boolean isHeld;
        private boolean isInRing;

        Frame(int block) {
            this.block = block;
        }

        void moveToBlock() {
            MemorySegment.copy(ring, offsetInRing, blocks.get(block).segment(), 0, length);
            isInRing = false;
            inRing--;
        }

        @Override
        public void get(int offset, ByteBuffer target, int targetPosition, int bytes) {
            if (isInRing) target.put(targetPosition, ringView, offsetInRing + offset, bytes);
            else target.put(targetPosition, blocks.get(block).view(), offset, bytes);
        }

        @Override
        public MemorySegment slice(int offset, int bytes) {
            return (isInRing ? ring : blocks.get(block).readOnly)
                    .asSlice(isInRing ? offsetInRing + offset : offset, bytes);
        }

        @Override
        public void put(int offset, MemorySegment source, long sourceOffset, int bytes) {
            // The source may be the frame that is being delivered, so the ring is not released here.
            while (inRing > 0) oldestInRing().moveToBlock();
            MemorySegment.copy(source, sourceOffset, blocks.get(block).segment(), offset, bytes);
        }

        @Override
        public void release() {
            isHeld = false;
            held--;
            if (isClosed) blocks.free(block);
            if (!isInRing) return;
            isInRing = false;
            inRing--;
            onRingFreed.run();
        }

        @Override
        public @Nullable Block tryDetach() {
            Block detached = blocks.tryDetach(block);
            if (detached == null) return null;
            if (isInRing) MemorySegment.copy(ring, offsetInRing, detached.segment(), 0, length);
            release();
            return detached;
        }
    }
}
