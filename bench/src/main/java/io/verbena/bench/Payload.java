package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import org.agrona.DirectBuffer;
import org.agrona.MutableDirectBuffer;

/**
 * The work that a sender and a receiver do on a message. The sender writes the sequence number into every cache line,
 * and the receiver checks every cache line, so that the whole message has to move between the cores. The first line is
 * handled before the loop, because the compiled loop's set-up costs as much as sending a small message.
 */
final class Payload {
    private static final int LINE_BYTES = 64;
    private static final VarHandle ARRAY_WORD =
            MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.nativeOrder());

    private Payload() {}

    static void write(MemorySegment memory, long offset, int size, long sequence) {
        memory.set(JAVA_LONG_UNALIGNED, offset, sequence);
        for (int at = LINE_BYTES; at <= size - Long.BYTES; at += LINE_BYTES)
            memory.set(JAVA_LONG_UNALIGNED, offset + at, sequence);
    }

    static void check(MemorySegment memory, long offset, int size, long sequence) {
        check(memory.get(JAVA_LONG_UNALIGNED, offset), sequence);
        for (int at = LINE_BYTES; at <= size - Long.BYTES; at += LINE_BYTES)
            check(memory.get(JAVA_LONG_UNALIGNED, offset + at), sequence);
    }

    static void write(byte[] bytes, long sequence) {
        ARRAY_WORD.set(bytes, 0, sequence);
        for (int at = LINE_BYTES; at <= bytes.length - Long.BYTES; at += LINE_BYTES)
            ARRAY_WORD.set(bytes, at, sequence);
    }

    static void check(byte[] bytes, long sequence) {
        check((long) ARRAY_WORD.get(bytes, 0), sequence);
        for (int at = LINE_BYTES; at <= bytes.length - Long.BYTES; at += LINE_BYTES)
            check((long) ARRAY_WORD.get(bytes, at), sequence);
    }

    static void write(MutableDirectBuffer buffer, int offset, int size, long sequence) {
        buffer.putLong(offset, sequence);
        for (int at = LINE_BYTES; at <= size - Long.BYTES; at += LINE_BYTES) buffer.putLong(offset + at, sequence);
    }

    static void check(DirectBuffer buffer, int offset, int size, long sequence) {
        check(buffer.getLong(offset), sequence);
        for (int at = LINE_BYTES; at <= size - Long.BYTES; at += LINE_BYTES)
            check(buffer.getLong(offset + at), sequence);
    }

    private static void check(long word, long sequence) {
        if (word != sequence)
            throw new IllegalStateException("Message " + sequence + " is missing or damaged: it holds " + word + ".");
    }
}
