package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;

/** Gets and sets the processors on which the calling thread may run. */
public final class CpuAffinity {
    private static final int MASK_WORDS = 128;

    private CpuAffinity() {}

    public static BitSet get() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mask = arena.allocate(JAVA_LONG, MASK_WORDS);
            Syscall.SCHED_GETAFFINITY.call(0, mask.byteSize(), mask.address());
            return BitSet.valueOf(mask.toArray(JAVA_LONG));
        }
    }

    public static void set(BitSet processors) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mask = arena.allocateFrom(JAVA_LONG, processors.toLongArray());
            Syscall.SCHED_SETAFFINITY.call(0, mask.byteSize(), mask.address());
        }
    }
}
