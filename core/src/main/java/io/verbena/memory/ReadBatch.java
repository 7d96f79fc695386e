package io.verbena.memory;

import java.lang.foreign.MemorySegment;

/**
 * Any number of reads from one node, which end as one operation. The batch may be changed as soon as the lane has
 * accepted it. It allocates nothing once it has grown. One thread at a time.
 */
public final class ReadBatch {
    private static final int NO_NODE = -1;

    final RemoteRangeList pieces = new RemoteRangeList();
    private int node = NO_NODE;

    /** An empty batch. */
    public ReadBatch() {}

    /** Reads from the {@link GlobalAddress} {@code source}. An empty read is skipped. */
    public ReadBatch add(MemorySegment target, long offset, long length, long source) {
        if (node != NO_NODE && node != GlobalAddress.node(source)) {
            throw new IllegalArgumentException("This batch reads from node %d, not %s. Make one for each node."
                    .formatted(node, GlobalAddress.format(source)));
        }
        pieces.add(target, offset, length, GlobalAddress.offset(source));
        node = GlobalAddress.node(source);
        return this;
    }

    /** Whether nothing has been added. Such a batch has no node, and cannot be read. */
    public boolean isEmpty() {
        return node == NO_NODE;
    }

    int node() {
        if (isEmpty()) throw new IllegalArgumentException("This batch is empty. Add a read, or skip it.");
        return node;
    }

    public ReadBatch clear() {
        pieces.clear();
        node = NO_NODE;
        return this;
    }
}
