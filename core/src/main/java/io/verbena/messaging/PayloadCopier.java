package io.verbena.messaging;

import io.verbena.internal.linux.RingCopies;
import java.lang.foreign.MemorySegment;

/** Copies a message's bytes in the way that suits their target. */
enum PayloadCopier {
    PLAIN,
    RING;

    void copy(MemorySegment source, long from, MemorySegment target, long to, long length) {
        if (this == RING) RingCopies.copy(source, from, target, to, length);
        else MemorySegment.copy(source, from, target, to, length);
    }
}
