package io.verbena.provider.shm;

import io.verbena.provider.soft.RawMemory;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/**
 * Ordered access to the 64-bit words that two processes share, by address. A channel is unmapped only under the lock of
 * the worker that uses it, and a peer's directory only after every worker has let go of it.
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

    /** Reads a word and, unless it is zero, makes it zero with a full fence. Reading alone leaves its line shared. */
    static long take(long address) {
        return acquire(address) == 0 ? 0 : (long) WORD.getAndSet(RawMemory.all(), address, 0L);
    }

    static void setBits(long address, long bits) {
        long _ = (long) WORD.getAndBitwiseOr(RawMemory.all(), address, bits);
        VarHandle.fullFence();
    }
}
