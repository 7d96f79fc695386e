package io.verbena.messaging;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A received record that cannot be consumed yet, or a run of eager messages that wait in the
 * {@link DeferredRecordBuffer}. Instances are pooled.
 */
final class DeferredRecord {
    long header;
    /** The large message that the record is part of. */
    @Nullable
    InboundLargeMessage large;

    // For a run of eager messages: how many are left, and the next message's number in the flow.
    int messages;
    long number;

    // For a CHUNK or DATA record. In an END record, the address and key are those of the validity word.
    long address;
    int key;
    int bytes;
    long position;
    boolean isBeingRead;
    boolean hasBeenRead;
    boolean isInvalidated;

    /** Reads the address and the key from a record's body, and returns the length that follows them. */
    int readAddress(MemorySegment memory, long body) {
        long bytesAndKey = memory.get(RecordFormat.WORD, body + Long.BYTES);
        address = memory.get(RecordFormat.WORD, body);
        key = (int) bytesAndKey;
        return (int) (bytesAndKey >>> 32);
    }

    int kind() {
        return RecordFormat.kind(header);
    }

    /** Returns whether this is an END record that names a {@link LeaseValidityWord}. */
    boolean hasValidityWord() {
        return kind() == RecordFormat.END && RecordFormat.bodyBytes(header) >= RecordFormat.END_BODY_BYTES;
    }
}
