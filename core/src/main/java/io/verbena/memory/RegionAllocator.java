package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.OptionChecks;

/**
 * Hands out a node's region from front to back, around its reserved range. It frees only by {@link #restore}.
 * Thread-safe.
 */
public final class RegionAllocator {
    private static final long CACHE_LINE = 64;

    private final int node;
    private final NodeOptions options;
    private long next;

    RegionAllocator(int node, NodeOptions options) {
        this.node = node;
        this.options = options;
        this.next = options.allocationStart();
    }

    /** Allocates with an alignment of 64 bytes. */
    public long allocate(long bytes) {
        return allocate(bytes, CACHE_LINE);
    }

    /**
     * Returns a {@link GlobalAddress} whose offset is a multiple of {@code alignment}, a power of two. The memory is
     * aligned alike, as far as the base offset and the region's first byte are.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} if the region has no room, in which case nothing is taken
     */
    public synchronized long allocate(long bytes, long alignment) {
        OptionChecks.check("The size", bytes, 0L, Long.MAX_VALUE);
        if (Long.bitCount(alignment) != 1 || alignment < 0)
            throw new IllegalArgumentException("The alignment must be a power of two, not " + alignment + ".");
        long start = aligned(next, alignment);
        long reservedEnd = options.reservedOffset() + options.reservedBytes();
        if (options.reservedBytes() > 0 && start < reservedEnd && bytes > options.reservedOffset() - start)
            start = aligned(reservedEnd, alignment);
        if (bytes > end() - start) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "Cannot allocate %d bytes: node %d's region is taken up to offset %d, and ends at %d. Restore a checkpoint, or raise regionBytes."
                            .formatted(bytes, node, next, end()));
        }
        next = start + bytes;
        return GlobalAddress.of(node, start);
    }

    private static long aligned(long offset, long alignment) {
        return (offset + alignment - 1) & -alignment;
    }

    private long end() {
        return options.baseOffset() + options.regionBytes();
    }

    /** The first offset that has not been allocated. It stays valid in a node that restarts with the same options. */
    public synchronized long checkpoint() {
        return next;
    }

    /** Resumes from a checkpoint: all memory before it counts as allocated, and all after it as free. */
    public synchronized void restore(long checkpoint) {
        next = OptionChecks.check("A checkpoint", checkpoint, options.allocationStart(), end());
    }
}
