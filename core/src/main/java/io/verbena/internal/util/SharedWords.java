package io.verbena.internal.util;

import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/**
 * Ordered access, by address, to the 64-bit words that two processes share. It is as unchecked as {@link RawMemory}.
 */
public final class SharedWords {
    private static final VarHandle WORD = ValueLayout.JAVA_LONG.varHandle().withInvokeExactBehavior();

    private SharedWords() {}

    public static long acquire(long address) {
        return (long) WORD.getAcquire(RawMemory.all(), address);
    }

    public static void release(long address, long value) {
        WORD.setRelease(RawMemory.all(), address, value);
    }

    /** Returns a word and clears it with a full fence. A zero word is only read, which keeps its cache line shared. */
    public static long take(long address) {
        return acquire(address) == 0 ? 0 : (long) WORD.getAndSet(RawMemory.all(), address, 0L);
    }

    public static void setBits(long address, long bits) {
        long _ = (long) WORD.getAndBitwiseOr(RawMemory.all(), address, bits);
        VarHandle.fullFence();
    }
}
