package io.verbena.shm;

import java.lang.foreign.MemorySegment;

/** The writing end of a {@link Ring}: reserve, fill, commit. Until the commit the reader sees nothing. */
final class RingWriter {
    final MemorySegment memory;

    private final long start;
    private final long consumedWord;
    private long position;
    private long consumed;
    private long payloadEnd = -Ring.CAPACITY;

    RingWriter(MemorySegment memory, long start, long consumedWord) {
        this.memory = memory;
        this.start = start;
        this.consumedWord = consumedWord;
    }

    long position() {
        return position;
    }

    long consumed() {
        return consumed;
    }

    /** Asks how far the reader has come. Returns false, and ignores the answer, if it cannot be true. */
    boolean refreshConsumed() {
        long claimed = Words.acquire(memory, consumedWord);
        if (claimed < consumed || claimed > position) return false;
        consumed = claimed;
        return true;
    }

    /** Returns the offset of the next record in {@link #memory}, or -1 if the ring has no room for it. */
    long reserve(int flags, int payloadLength) {
        // The slot after the record must be free too: the commit may have to clear it.
        long needed = position + Ring.recordBytes(flags, payloadLength) + Ring.SLOT - Ring.CAPACITY;
        if (needed > consumed && (!refreshConsumed() || needed > consumed)) return -1;
        return offsetOf(position);
    }

    void commit(int operation, int flags, int payloadLength) {
        long next = position + Ring.recordBytes(flags, payloadLength);
        if (next - position > Ring.SLOT) payloadEnd = next;
        // Payload from the last lap could pass for a stamp. Old stamps cannot, so a run of small records skips this.
        if (next - Ring.CAPACITY < payloadEnd) Words.release(memory, offsetOf(next), (long) ~Ring.stampOf(next) << 32);
        Words.release(memory, offsetOf(position), Ring.header(position, operation, flags, payloadLength));
        position = next;
    }

    private long offsetOf(long ringPosition) {
        return start + (ringPosition & (Ring.CAPACITY - 1));
    }
}
