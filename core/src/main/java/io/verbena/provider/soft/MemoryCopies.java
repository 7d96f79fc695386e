package io.verbena.provider.soft;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Moves bytes between segments. */
public final class MemoryCopies {
    /** The collector has to wait for a copy to end, so a long one is made in steps. */
    private static final long STEP_BYTES = 4 << 20;

    private MemoryCopies() {}

    public static void copy(MemorySegment source, long from, MemorySegment target, long to, long length) {
        for (long done = 0; done < length; done += STEP_BYTES) {
            MemorySegment.copy(source, from + done, target, to + done, Math.min(STEP_BYTES, length - done));
        }
    }

    /** For the end of a WRITE, whose last byte a program may be watching: that byte becomes visible last. */
    public static void copyLastByteLast(MemorySegment source, long from, MemorySegment target, long to, long length) {
        boolean endsWithWord = length >= Long.BYTES && ((target.address() + to + length) & (Long.BYTES - 1)) == 0;
        long body = length - (endsWithWord ? Long.BYTES : 1);
        if (body > 0) copy(source, from, target, to, body);
        VarHandle.releaseFence();
        if (endsWithWord) target.set(JAVA_LONG_UNALIGNED, to + body, source.get(JAVA_LONG_UNALIGNED, from + body));
        else if (length > 0) target.set(JAVA_BYTE, to + body, source.get(JAVA_BYTE, from + body));
    }
}
