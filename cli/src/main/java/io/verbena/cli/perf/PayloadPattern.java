package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.BIG_ENDIAN;

import io.verbena.cli.support.CommandFailure;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/**
 * Writes and checks the contents of messages. Each message ends with its sequence number, lowest byte last, so that its
 * last byte differs from that of the previous message. With {@code verify}, the bytes before the number hold a pattern
 * that depends on the number and the position.
 */
record PayloadPattern(long size, boolean verify) {
    private static final ValueLayout.OfLong WORD = JAVA_LONG_UNALIGNED.withOrder(BIG_ENDIAN);

    void write(MemorySegment memory, long offset, long sequence) {
        if (size >= Long.BYTES) memory.set(WORD, offset + size - Long.BYTES, sequence);
        if (size < Long.BYTES || verify) writeBody(memory, offset, sequence);
    }

    void check(MemorySegment memory, long offset, long sequence) {
        if (size >= Long.BYTES && memory.get(WORD, offset + size - Long.BYTES) != sequence)
            throw damaged(sequence, size - Long.BYTES);
        if (size < Long.BYTES || verify) checkBody(memory, offset, sequence);
    }

    private void writeBody(MemorySegment memory, long offset, long sequence) {
        for (long i = 0; i < wordBytes(); i += Long.BYTES) memory.set(WORD, offset + i, pattern(sequence, i));
        for (long i = wordBytes(); i < bodyBytes(); i++) memory.set(JAVA_BYTE, offset + i, tailByte(sequence, i));
    }

    private void checkBody(MemorySegment memory, long offset, long sequence) {
        for (long i = 0; i < wordBytes(); i += Long.BYTES) {
            if (memory.get(WORD, offset + i) != pattern(sequence, i)) throw damaged(sequence, i);
        }
        for (long i = wordBytes(); i < bodyBytes(); i++) {
            if (memory.get(JAVA_BYTE, offset + i) != tailByte(sequence, i)) throw damaged(sequence, i);
        }
    }

    private long bodyBytes() {
        return size < Long.BYTES ? size : size - Long.BYTES;
    }

    private long wordBytes() {
        return bodyBytes() & -Long.BYTES;
    }

    private byte tailByte(long sequence, long position) {
        return (byte)
                (size < Long.BYTES ? sequence >>> (8 * (size - 1 - position)) : pattern(sequence, position) >>> 56);
    }

    private static long pattern(long sequence, long position) {
        return (sequence * 0x1_0000_0001L + position + 1) * 0x9E37_79B9_7F4A_7C15L;
    }

    private static CommandFailure damaged(long sequence, long position) {
        return new CommandFailure(
                "Message %d is missing, out of order or damaged near byte %d. The device or Verbena is at fault; please report it."
                        .formatted(sequence, position));
    }
}
