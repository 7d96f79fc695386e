package io.verbena.provider.shm;

import io.verbena.internal.util.RawMemory;
import io.verbena.internal.util.SharedWords;

/** The writing end of a {@link RingLayout}: reserve, fill, commit. The reader sees nothing until the commit. */
final class RingWriter {
    private final long start;
    private final long consumedWord;
    private long position;
    private long consumed;
    private long payloadEnd = -RingLayout.CAPACITY;

    RingWriter(long start, long consumedWord) {
        this.start = start;
        this.consumedWord = consumedWord;
    }

    long position() {
        return position;
    }

    long consumed() {
        return consumed;
    }

    /** Reads the reader's position. Returns false, and ignores the position, if it is impossible. */
    boolean refreshConsumed() {
        long claimed = SharedWords.acquire(consumedWord);
        if (claimed < consumed || claimed > position) return false;
        consumed = claimed;
        return true;
    }

    /** Returns the address of the next record, or 0 if the ring has no room for it. */
    long reserve(int flags, int payloadLength) {
        if (payloadLength < 0 || payloadLength > RingLayout.MAX_PAYLOAD) return 0;
        // The slot after the record must be free too, because the commit may have to clear it.
        long needed = position + RingLayout.recordBytes(flags, payloadLength) + RingLayout.SLOT - RingLayout.CAPACITY;
        if (needed > consumed && (!refreshConsumed() || needed > consumed)) return 0;
        return addressOf(position);
    }

    /** Returns the position after the record. */
    long commit(int operation, int flags, int payloadLength, int immediate, long total) {
        long current = position;
        long record = addressOf(current);
        long next = current + RingLayout.recordBytes(flags, payloadLength);
        if (next - current > RingLayout.SLOT) payloadEnd = next;
        // Clear the next slot if it holds payload from the previous lap, which could look like a valid stamp. An old
        // stamp cannot, so a run of small records skips this store.
        if (next - RingLayout.CAPACITY < payloadEnd)
            RawMemory.setLong(addressOf(next), (long) ~RingLayout.stampOf(next) << 32);
        position = next;
        RawMemory.setLong(record + RingLayout.IMMEDIATE_AND_TOTAL, (long) immediate << 32 | total);
        SharedWords.release(record, RingLayout.header(current, operation, flags, payloadLength));
        return next;
    }

    private long addressOf(long ringPosition) {
        return start + (ringPosition & (RingLayout.CAPACITY - 1));
    }
}
