package io.verbena.internal.util;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;

/** Moves cache lines from another processor many at a time. Java has no prefetch, so each line is really accessed. */
public final class CacheLines {
    public static final int BYTES = 64;

    private CacheLines() {}

    /** Overwrites one byte of each line that begins within the range. */
    public static void takeForWriting(MemorySegment memory, int from, int to) {
        for (int at = (from + BYTES - 1) & -BYTES; at < to; at += BYTES) memory.set(JAVA_BYTE, at, (byte) 0);
    }

    /** Reads one byte of each line. Store the result, or the compiler drops the reads. */
    public static int takeForReading(MemorySegment memory, int from, int to) {
        int sum = 0;
        for (int at = from; at < to; at += BYTES) sum += memory.get(JAVA_BYTE, at);
        return sum;
    }
}
