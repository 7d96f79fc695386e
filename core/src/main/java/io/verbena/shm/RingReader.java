package io.verbena.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** The reading end of a {@link Ring}, and a view of the record that {@link #peek} found. */
final class RingReader {
    final MemorySegment memory;

    private final long start;
    private final long consumedWord;
    private long position;
    private long published;
    private long offset;
    private int header;

    RingReader(MemorySegment memory, long start, long consumedWord) {
        this.memory = memory;
        this.start = start;
        this.consumedWord = consumedWord;
        this.offset = start;
    }

    long position() {
        return position;
    }

    boolean peek() {
        long word = Words.acquire(memory, offset);
        header = (int) word;
        return (int) (word >>> 32) == Ring.stampOf(position);
    }

    /** Whether the payload lies within the ring. Nothing else about the record has been checked. */
    boolean fits() {
        return payloadLength() <= Ring.MAX_PAYLOAD;
    }

    int operation() {
        return header >>> 24;
    }

    boolean has(int flag) {
        return (header >>> 16 & flag) != 0;
    }

    int payloadLength() {
        return header & 0xFFFF;
    }

    /** In {@link #memory}. */
    long payloadOffset() {
        return offset + Ring.payloadOffset(header >>> 16);
    }

    /** One of the header's words. The writer can change it, so read it once. */
    long word(long field) {
        return memory.get(JAVA_LONG_UNALIGNED, offset + field);
    }

    void advance() {
        position += Ring.recordBytes(header >>> 16, payloadLength());
        offset = start + (position & (Ring.CAPACITY - 1));
        // Within a batch of large records, the writer should not have to wait for the batch's end.
        if (position - published >= Ring.MAX_PAYLOAD) publish();
    }

    /** Tells the writer that all before the current record is done with. */
    void publish() {
        published = position;
        Words.release(memory, consumedWord, position);
    }
}
