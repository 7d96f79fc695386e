package io.verbena.provider.shm;

import io.verbena.provider.soft.RawMemory;

/** The reading end of a {@link RingLayout}, and a view of the record that {@link #peek} found. */
final class RingReader {
    private final long start;
    private final long consumedWord;
    private long position;
    private long published;
    private long record;
    private int header;

    RingReader(long start, long consumedWord) {
        this.start = start;
        this.consumedWord = consumedWord;
        this.record = start;
    }

    long position() {
        return position;
    }

    boolean peek() {
        long word = SharedWords.acquire(record);
        if ((int) (word >>> 32) != RingLayout.stampOf(position)) return false;
        header = (int) word;
        return true;
    }

    /** Whether the payload lies within the ring. Ask before using it. Nothing else about the record is checked here. */
    boolean fits() {
        return payloadLength() <= RingLayout.MAX_PAYLOAD;
    }

    int operation() {
        return header >>> 24;
    }

    /** Whether the record has all of these flags. */
    boolean has(int flags) {
        return (header >>> 16 & flags) == flags;
    }

    int payloadLength() {
        return header & 0xFFFF;
    }

    long payloadAddress() {
        return record + RingLayout.payloadOffset(header >>> 16);
    }

    /** One of the header's words. The writer can change it, so read it once. */
    long word(long field) {
        return RawMemory.getLong(record + field);
    }

    void advance() {
        long next = position + RingLayout.recordBytes(header >>> 16, payloadLength());
        position = next;
        record = start + (next & (RingLayout.CAPACITY - 1));
        // Within a batch of large records, the writer should not have to wait for the batch's end.
        if (next - published >= RingLayout.MAX_PAYLOAD) publish();
    }

    /** Tells the writer that all before the current record is done with. */
    void publish() {
        published = position;
        SharedWords.release(consumedWord, position);
    }
}
