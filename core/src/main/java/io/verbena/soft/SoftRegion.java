package io.verbena.soft;

import java.lang.foreign.MemorySegment;

/** A registration. One key serves as both its local and its remote key. */
public record SoftRegion(int key, int domain, int rights, MemorySegment segment, long address, long size) {
    public long offsetOf(long byteAddress) {
        return byteAddress - address;
    }

    /** Whether a range lies within another. It holds for any values, also those that wrap around. */
    public static boolean contains(long start, long size, long address, long length) {
        long offset = address - start;
        return (offset | length | size) >= 0 && length <= size - offset;
    }
}
