package io.verbena.internal.util;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Copies between memory segments without stalling the garbage collector, and in order where a WRITE needs that. */
public final class MemoryCopies {
    /** A safepoint has to wait for a copy to end, so a long copy is made in steps of this size. */
    private static final long STEP_BYTES = 4 << 20;

    private MemoryCopies() {}

    public static void copy(MemorySegment source, long from, MemorySegment target, long to, long length) {
        for (long done = 0; done < length; done += STEP_BYTES) {
            MemorySegment.copy(source, from + done, target, to + done, Math.min(STEP_BYTES, length - done));
        }
    }

    /** Copies the end of a WRITE. The last byte becomes visible last, because a program may be polling that byte. */
    public static void copyLastByteLast(MemorySegment source, long from, MemorySegment target, long to, long length) {
        boolean endsWithWord = length >= Long.BYTES && ((target.address() + to + length) & (Long.BYTES - 1)) == 0;
        long body = length - (endsWithWord ? Long.BYTES : 1);
        if (body > 0) copy(source, from, target, to, body);
        VarHandle.releaseFence();
        if (endsWithWord) target.set(JAVA_LONG_UNALIGNED, to + body, source.get(JAVA_LONG_UNALIGNED, from + body));
        else if (length > 0) target.set(JAVA_BYTE, to + body, source.get(JAVA_BYTE, from + body));
    }
}
