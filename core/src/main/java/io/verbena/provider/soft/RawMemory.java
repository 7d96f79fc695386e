package io.verbena.provider.soft;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * Memory by address, as a NIC sees it, for the short cuts of the data path. Nothing is checked here. The caller holds a
 * worker's lock and, under it, has just checked these very values against a live region or a mapped ring.
 */
public final class RawMemory {
    private static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private RawMemory() {}

    public static MemorySegment all() {
        return ALL;
    }

    public static long getLong(long address) {
        return ALL.get(JAVA_LONG_UNALIGNED, address);
    }

    public static void setLong(long address, long value) {
        ALL.set(JAVA_LONG_UNALIGNED, address, value);
    }

    public static void copy(long from, long to, long length) {
        if (length >= Long.BYTES && length <= 2 * Long.BYTES) {
            // Two words, which may overlap, beat any loop.
            long last = length - Long.BYTES;
            long head = getLong(from);
            long tail = getLong(from + last);
            if (last > 0) setLong(to, head);
            setLong(to + last, tail);
        } else {
            MemoryCopies.copy(ALL, from, ALL, to, length);
        }
    }

    /** As {@link MemoryCopies#copyLastByteLast}. */
    public static void copyLastByteLast(long from, long to, long length) {
        if (length != Long.BYTES || (to & (Long.BYTES - 1)) != 0) {
            MemoryCopies.copyLastByteLast(ALL, from, ALL, to, length);
            return;
        }
        VarHandle.releaseFence();
        setLong(to, getLong(from));
    }
}
