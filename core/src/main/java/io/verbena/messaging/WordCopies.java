package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * Copies a message of one or two words as {@code memcpy} does: its first word and its last, which may overlap. The
 * JDK's copy of an unknown length costs several times as much.
 */
final class WordCopies {
    private static final VarHandle ARRAY_WORD = MethodHandles.byteArrayViewVarHandle(
                    long[].class, ByteOrder.nativeOrder())
            .withInvokeExactBehavior();

    private WordCopies() {}

    static boolean fits(long length) {
        return length >= Long.BYTES && length <= 2 * Long.BYTES;
    }

    static long wordAt(byte[] source, int offset) {
        return (long) ARRAY_WORD.get(source, offset);
    }

    static void copy(MemorySegment source, long from, byte[] target) {
        int last = target.length - Long.BYTES;
        ARRAY_WORD.set(target, 0, source.get(JAVA_LONG_UNALIGNED, from));
        ARRAY_WORD.set(target, last, source.get(JAVA_LONG_UNALIGNED, from + last));
    }
}
