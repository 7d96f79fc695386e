package io.verbena.multirail;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.verbs.Region;
import io.verbena.verbs.SharedReceiveQueue;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * The shared receive queue of one device, and its buffers, which grow by slabs as traffic asks. A receive's id is its
 * buffer's offset in the row of all slabs.
 */
final class ReceiveBuffers {
    private static final int SLAB_BITS = 21;
    private static final int BUFFERS_PER_SLAB = (1 << SLAB_BITS) / MultirailProtocol.MAX_FRAGMENT_BYTES;

    final SharedReceiveQueue queue;

    private final Adapter adapter;
    private final QueueMemoryBudget memory;
    private final List<Region> slabs = new ArrayList<>();
    private final MemorySegment[] segments;
    private int posted;

    /** How many receives have completed since the completion queues were last empty. */
    private int backlog;

    /** Throws {@link RdmaException} if the device or the pool lacks the room. */
    ReceiveBuffers(Adapter adapter, QueueMemoryBudget memory, int depth) {
        this.adapter = adapter;
        this.memory = memory;
        this.segments = new MemorySegment[Math.ceilDiv(depth, BUFFERS_PER_SLAB)];
        this.queue = adapter.domain.newSharedReceiveQueue(depth, 1);
        try {
            memory.add(nextSlabBytes());
            addSlab();
        } catch (RuntimeException failure) {
            close();
            throw failure;
        }
    }

    private long nextSlabBytes() {
        return (long) Math.min(BUFFERS_PER_SLAB, queue.depth() - posted) * MultirailProtocol.MAX_FRAGMENT_BYTES;
    }

    /** The caller has counted the slab's memory. */
    private void addSlab() {
        long bytes = nextSlabBytes();
        long start = (long) slabs.size() << SLAB_BITS;
        try {
            slabs.add(adapter.domain.allocate(bytes, Access.LOCAL_WRITE));
        } catch (RdmaException failure) {
            memory.remove(bytes);
            throw failure;
        }
        segments[slabs.size() - 1] = slabs.getLast().segment();
        for (long offset = 0; offset < bytes; offset += MultirailProtocol.MAX_FRAGMENT_BYTES, posted++)
            post(start + offset);
    }

    MemorySegment segmentOf(long id) {
        return segments[(int) (id >>> SLAB_BITS)];
    }

    static long offsetOf(long id) {
        return id & ((1 << SLAB_BITS) - 1);
    }

    private void post(long id) {
        queue.tryReceive(id, slabs.get((int) (id >>> SLAB_BITS)), offsetOf(id), MultirailProtocol.MAX_FRAGMENT_BYTES);
    }

    /** Posts a buffer again. UC drops what finds no buffer, so a backlog of a quarter of the buffers adds a slab. */
    void repost(long id) {
        post(id);
        if (++backlog > posted / 4) grow();
    }

    void onDrained() {
        backlog = 0;
    }

    private void grow() {
        backlog = 0;
        try {
            if (posted < queue.depth() && memory.tryAddOptional(nextSlabBytes())) addSlab();
        } catch (RdmaException _) {
            // With fewer buffers a burst loses chunks, which are sent again.
        }
    }

    void close() {
        queue.close();
        slabs.forEach(Region::close);
    }
}
