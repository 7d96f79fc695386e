package io.verbena.messaging;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A record that has come and cannot be consumed yet, or a run of small messages that lie in the {@link DeferredRecordBuffer}. Reusable. */
final class DeferredRecord {
    long header;
    /** The large message that the record is part of. */
    @Nullable
    InboundLargeMessage large;

    // Of a run of small messages: how many are left, and the number of the next among the flow's messages.
    int messages;
    long number;

    // Of a piece or of data. The address and the key may also be a guard's.
    long address;
    int key;
    int bytes;
    long position;
    boolean isBeingRead;
    boolean hasBeenRead;

    /** Takes the address and the key from a record's body, and returns the length that follows them. */
    int readAddress(MemorySegment memory, long body) {
        long bytesAndKey = memory.get(Records.WORD, body + Long.BYTES);
        address = memory.get(Records.WORD, body);
        key = (int) bytesAndKey;
        return (int) (bytesAndKey >>> 32);
    }

    int kind() {
        return Records.kind(header);
    }
}
