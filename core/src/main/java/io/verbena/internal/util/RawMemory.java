package io.verbena.internal.util;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * Unchecked access to memory by address, for the fast paths. The caller must have checked the same address and length,
 * and must keep them mapped. A provider does that with a worker's lock: a region or a channel is unmapped only under
 * that lock, and a peer's directory only after every worker has released its lock.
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
            // Copying two words, which may overlap, is faster than any loop.
            long last = length - Long.BYTES;
            long head = getLong(from);
            long tail = getLong(from + last);
            if (last > 0) setLong(to, head);
            setLong(to + last, tail);
        } else {
            MemoryCopies.copy(ALL, from, ALL, to, length);
        }
    }

    /** Works like {@link MemoryCopies#copyLastByteLast}. */
    public static void copyLastByteLast(long from, long to, long length) {
        if (length != Long.BYTES || (to & (Long.BYTES - 1)) != 0) {
            MemoryCopies.copyLastByteLast(ALL, from, ALL, to, length);
            return;
        }
        VarHandle.releaseFence();
        setLong(to, getLong(from));
    }
}
