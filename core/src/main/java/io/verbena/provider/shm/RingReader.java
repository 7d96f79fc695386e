package io.verbena.provider.shm;

import io.verbena.internal.util.RawMemory;
import io.verbena.internal.util.SharedWords;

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

    /** Whether the payload lies within the ring. Check this before using the payload. Nothing else is validated. */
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

    /** Returns a word of the header. The writer can change the word at any time, so read it only once. */
    long word(long field) {
        return RawMemory.getLong(record + field);
    }

    void advance() {
        long next = position + RingLayout.recordBytes(header >>> 16, payloadLength());
        position = next;
        record = start + (next & (RingLayout.CAPACITY - 1));
        // Publish within a batch of large records too, so that the writer need not wait for the end of the batch.
        if (next - published >= RingLayout.MAX_PAYLOAD) publish();
    }

    /** Tells the writer that everything before the current record has been consumed. */
    void publish() {
        published = position;
        SharedWords.release(consumedWord, position);
    }
}
