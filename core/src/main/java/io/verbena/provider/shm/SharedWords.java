package io.verbena.provider.shm;

import io.verbena.provider.soft.RawMemory;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/**
 * Ordered access, by address, to the 64-bit words that two processes share. The addresses stay valid because a channel
 * is unmapped only under its worker's lock, and a peer's directory only after every worker has released its lock.
 */
final class SharedWords {
    private static final VarHandle WORD = ValueLayout.JAVA_LONG.varHandle().withInvokeExactBehavior();

    private SharedWords() {}

    static long acquire(long address) {
        return (long) WORD.getAcquire(RawMemory.all(), address);
    }

    static void release(long address, long value) {
        WORD.setRelease(RawMemory.all(), address, value);
    }

    /** Returns a word and clears it with a full fence. A zero word is only read, which keeps its cache line shared. */
    static long take(long address) {
        return acquire(address) == 0 ? 0 : (long) WORD.getAndSet(RawMemory.all(), address, 0L);
    }

    static void setBits(long address, long bits) {
        long _ = (long) WORD.getAndBitwiseOr(RawMemory.all(), address, bits);
        VarHandle.fullFence();
    }
}
