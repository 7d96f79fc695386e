package io.verbena.messaging;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Copies received bytes into native memory that the garbage collector frees. Registering such memory with the collector
 * costs as much as a round trip, so small copies share a page, which is freed with the last of them. Thread-safe.
 */
final class NativeCopier {
    private static final int PAGE_BYTES = 4096;
    private static final int MAX_SHARED_BYTES = PAGE_BYTES / 8;

    private MemorySegment page = MemorySegment.NULL;
    private long used;

    /** The copy is aligned to 8. */
    MemorySegment copyOf(MemorySegment bytes) {
        long size = bytes.byteSize();
        boolean isShared = size > 0 && size <= MAX_SHARED_BYTES;
        return (isShared ? slice(size) : Arena.ofAuto().allocate(size, Long.BYTES)).copyFrom(bytes);
    }

    private synchronized MemorySegment slice(long size) {
        if (used + size > page.byteSize()) {
            page = Arena.ofAuto().allocate(PAGE_BYTES, Long.BYTES);
            used = 0;
        }
        MemorySegment slice = page.asSlice(used, size);
        used += (size + Long.BYTES - 1) & -Long.BYTES;
        return slice;
    }
}
