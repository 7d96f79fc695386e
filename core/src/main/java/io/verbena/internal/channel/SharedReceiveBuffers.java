package io.verbena.internal.channel;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.verbs.Region;
import io.verbena.verbs.SharedReceiveQueue;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * A shared receive queue and its buffers, which are added in slabs. A receive's id is negative, so that its completion can be
 * told from all others, and the buffer posted again, even after its queue pair has gone.
 */
public final class SharedReceiveBuffers {
    private static final int OFFSET_BITS = 40;

    public final SharedReceiveQueue queue;

    private final Adapter adapter;
    private final int bufferBytes;
    private Region[] slabs = {};
    private MemorySegment[] readOnly = {};
    private int buffers;

    SharedReceiveBuffers(Adapter adapter, int depth, int bufferBytes) {
        this.adapter = adapter;
        this.bufferBytes = bufferBytes;
        this.queue = adapter.pin(() -> adapter.domain.newSharedReceiveQueue(depth, 1));
    }

    /** Returns how many buffers have been added. */
    public int buffers() {
        return buffers;
    }

    /** Allocates and posts that many more buffers. Throws {@link RdmaException} if the device refuses the memory. */
    public void addBuffers(int count) {
        Region slab = adapter.allocate((long) count * bufferBytes, Access.LOCAL_WRITE);
        int index = slabs.length;
        slabs = Arrays.copyOf(slabs, index + 1);
        readOnly = Arrays.copyOf(readOnly, index + 1);
        slabs[index] = slab;
        readOnly[index] = slab.segment().asReadOnly();
        for (long buffer = 0; buffer < count; buffer++) post(~((long) index << OFFSET_BITS | buffer * bufferBytes));
        buffers += count;
    }

    /** Returns the slab in which the receive with this id lies. */
    public MemorySegment memoryOf(long id) {
        return readOnly[(int) (~id >>> OFFSET_BITS)];
    }

    public static long offsetOf(long id) {
        return ~id & ((1L << OFFSET_BITS) - 1);
    }

    void post(long id) {
        queue.tryReceive(id, slabs[(int) (~id >>> OFFSET_BITS)], offsetOf(id), bufferBytes);
    }

    void close() {
        queue.close();
        for (Region slab : slabs) slab.close();
    }
}
