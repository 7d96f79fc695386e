package io.verbena.provider.spi;

import java.lang.foreign.MemorySegment;

/**
 * Two areas of memory that the ends of a connected queue pair share, and that the queue pair itself does not use. Both
 * start as zeros. They stay mapped until {@code release} has run, even if the queue pair closes or the peer dies.
 * After that the segments throw, but their addresses stay harmless to access for as long as this object is reachable.
 *
 * @param own the area that this end writes
 * @param peers the area that the peer writes
 */
public record SharedAreas(MemorySegment own, MemorySegment peers, Runnable release) {
    /** The size of each area. Only the pages in use cost memory. */
    public static final long BYTES = 1152 << 10;
}
