package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Gives placement hints for a mapping whose pages are still untouched. The kernel may ignore a hint. */
public final class PagePlacement {
    private static final int MADV_HUGEPAGE = 14;
    private static final int MPOL_PREFERRED = 1;

    private PagePlacement() {}

    public static void preferHugePages(MemorySegment mapping) {
        Syscall.MADVISE.attempt(mapping.address(), mapping.byteSize(), MADV_HUGEPAGE);
    }

    public static void preferNode(MemorySegment mapping, int node) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mask = arena.allocate(JAVA_LONG, node / Long.SIZE + 1);
            mask.setAtIndex(JAVA_LONG, node / Long.SIZE, 1L << node);
            // The kernel reads one bit fewer than the mask size that it is given.
            Syscall.MBIND.attempt(
                    mapping.address(), mapping.byteSize(), MPOL_PREFERRED, mask.address(), 8 * mask.byteSize() + 1, 0);
        }
    }
}
