package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Stores copies of a flow's received records that cannot be consumed yet, oldest first, because other peers need the
 * receive buffers. The buffer always has room for the sender's window: the narrow window is in the connection's own
 * memory, and the wide window is granted only after a block has been reserved in the pool.
 */
final class DeferredRecordBuffer {
    /** The pool's smallest block size that holds the wide window. */
    private static final int BLOCK_BYTES = 320 << 10;

    private final BlockPool pool;
    private MemorySegment memory = MemorySegment.NULL;
    private MemorySegment readOnly = MemorySegment.NULL;
    private MemorySegment narrow = MemorySegment.NULL;
    private @Nullable Block block;
    private boolean isWide;
    private int head;
    private int tail;

    DeferredRecordBuffer(BlockPool pool) {
        this.pool = pool;
    }

    /**
     * Returns the memory that has the oldest record at {@link #head}. A {@link #remove}d record stays readable until
     * another method changes the buffer.
     */
    MemorySegment memory() {
        return readOnly;
    }

    int head() {
        return head;
    }

    /** Returns false if the sender has exceeded its window. Throws {@link RdmaException} if memory is refused. */
    boolean add(long header, MemorySegment frame, long offset) {
        int bytes = RecordFormat.recordBytes(header);
        if (tail - head + bytes > (isWide ? SendWindow.WIDE_BYTES : SendWindow.NARROW_BYTES)) return false;
        if (memory.byteSize() == 0) allocate();
        if (tail + bytes > memory.byteSize()) {
            MemorySegment.copy(memory, head, memory, 0, tail - head);
            tail -= head;
            head = 0;
        }
        MemorySegment.copy(frame, offset, memory, tail, bytes);
        // A peer on shared memory may have changed the header since it was checked.
        memory.set(RecordFormat.WORD, tail, header);
        tail += bytes;
        return true;
    }

    /** Overwrites a word of the record that was added last, which has this header. */
    void setInLast(long header, int offset, long word) {
        memory.set(RecordFormat.WORD, tail - (long) RecordFormat.recordBytes(header) + offset, word);
    }

    private void allocate() {
        if (!isWide) {
            if (narrow.byteSize() == 0) narrow = allocateNarrow();
            memory = narrow;
            readOnly = memory.asReadOnly();
            return;
        }
        block = pool.tryLease(BLOCK_BYTES);
        if (block == null) throw new IllegalStateException("The pool has no block for a reservation.");
        memory = block.segment();
        readOnly = block.readOnly;
    }

    private static MemorySegment allocateNarrow() {
        try {
            return Arena.ofAuto().allocate(SendWindow.NARROW_BYTES, Long.BYTES);
        } catch (OutOfMemoryError failure) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "No direct memory is left for a peer's waiting messages. Raise -XX:MaxDirectMemorySize, or lower maxPeers.",
                    failure);
        }
    }

    /** Returns how much memory the buffer holds now, in the pool and outside it. */
    long memoryBytes() {
        return narrow.byteSize() + (block == null ? 0 : BLOCK_BYTES);
    }

    void remove(int bytes) {
        head += bytes;
    }

    /** Returns the block to the pool if the buffer is empty. The reservation stays. */
    void trim() {
        if (head != tail) return;
        head = tail = 0;
        if (block != null) dropMemory();
    }

    private void dropMemory() {
        if (block != null) block.release();
        block = null;
        memory = readOnly = MemorySegment.NULL;
        head = tail = 0;
    }

    /**
     * Reserves memory for the wide window. Returns false unless the buffer is narrow and empty, and the pool has room.
     */
    boolean tryWiden() {
        if (isWide || head != tail || !pool.tryReserve(BLOCK_BYTES)) return false;
        dropMemory();
        isWide = true;
        return true;
    }

    /** Gives up the wide window's reservation. Returns false unless the buffer is wide and empty. */
    boolean tryNarrow() {
        if (!isWide || head != tail) return false;
        dropMemory();
        pool.unreserve(BLOCK_BYTES);
        isWide = false;
        return true;
    }

    void release() {
        dropMemory();
        narrow = MemorySegment.NULL;
        if (isWide) pool.unreserve(BLOCK_BYTES);
        isWide = false;
    }
}
