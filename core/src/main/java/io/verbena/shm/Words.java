package io.verbena.shm;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/** Ordered access to the 64-bit words that two processes share. */
final class Words {
    private static final VarHandle WORD = ValueLayout.JAVA_LONG.varHandle().withInvokeExactBehavior();

    private Words() {}

    static long acquire(MemorySegment memory, long offset) {
        return (long) WORD.getAcquire(memory, offset);
    }

    static void release(MemorySegment memory, long offset, long value) {
        WORD.setRelease(memory, offset, value);
    }

    /** Reads a word and, unless it is zero, makes it zero with a full fence. Reading alone leaves its line shared. */
    static long take(MemorySegment memory, long offset) {
        return acquire(memory, offset) == 0 ? 0 : (long) WORD.getAndSet(memory, offset, 0L);
    }

    static void setBits(MemorySegment memory, long offset, long bits) {
        long _ = (long) WORD.getAndBitwiseOr(memory, offset, bits);
        VarHandle.fullFence();
    }
}
