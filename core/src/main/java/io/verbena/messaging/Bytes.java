package io.verbena.messaging;

import io.verbena.spi.Powers;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Room for a copy of a small message, which grows when it must. It is native, so it behaves as a frame's bytes do. */
final class Bytes {
    private MemorySegment memory = MemorySegment.NULL;

    private MemorySegment readOnly = MemorySegment.NULL;

    MemorySegment readOnly() {
        return readOnly;
    }

    MemorySegment atLeast(int bytes) {
        if (bytes > memory.byteSize()) {
            memory = Arena.ofAuto().allocate(Math.max(64, Powers.atLeast(bytes)), Long.BYTES);
            readOnly = memory.asReadOnly();
        }
        return memory;
    }
}
