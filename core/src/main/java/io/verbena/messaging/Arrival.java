package io.verbena.messaging;

import org.jspecify.annotations.Nullable;

/** A record that has come and cannot be consumed yet. Reusable. */
final class Arrival {
    /** For a whole message's bytes, since its frame's buffer must serve other peers meanwhile. */
    final Bytes copy = new Bytes();

    long header;
    long idHigh;
    long idLow;
    /** The large message that the record is part of. */
    @Nullable
    Transfer transfer;

    // Of a piece.
    long address;
    int key;
    int bytes;
    long position;
    boolean isBeingRead;
    boolean hasBeenRead;

    int kind() {
        return Wire.kind(header);
    }
}
