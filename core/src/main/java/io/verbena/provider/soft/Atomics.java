package io.verbena.provider.soft;

import io.verbena.provider.spi.WorkOpcodes;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/** Runs RDMA atomics as CPU atomics, so that they are also atomic against the target process's own threads. */
public final class Atomics {
    private static final VarHandle WORD = ValueLayout.JAVA_LONG.varHandle();

    private Atomics() {}

    public static boolean isAligned(long address) {
        return (address & (Long.BYTES - 1)) == 0;
    }

    /** Returns the old value. */
    public static long apply(int operation, MemorySegment memory, long offset, long operand, long expected) {
        return operation == WorkOpcodes.FETCH_AND_ADD
                ? (long) WORD.getAndAdd(memory, offset, operand)
                : (long) WORD.compareAndExchange(memory, offset, expected, operand);
    }
}
