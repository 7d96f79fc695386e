package io.verbena.memory;

import java.lang.foreign.MemorySegment;

/**
 * A gather list: local pieces that one write stores one after another. The list may be changed as soon as the write has
 * been accepted, but the pieces' bytes not before the write has ended. The list allocates nothing once it has grown.
 * One thread at a time.
 */
public final class Gather {
    public static final int MAX_PIECES = 32;

    final RemoteRangeList pieces = new RemoteRangeList();

    /** An empty list. */
    public Gather() {}

    public Gather add(MemorySegment source) {
        return add(source, 0, source.byteSize());
    }

    /** An empty piece is skipped, and does not count. */
    public Gather add(MemorySegment source, long offset, long length) {
        if (length > 0 && pieces.count == MAX_PIECES) {
            throw new IllegalStateException(
                    "A gathered write has at most " + MAX_PIECES + " pieces. Make it two writes.");
        }
        pieces.add(source, offset, length, pieces.bytes);
        return this;
    }

    /** The total length of the pieces, in bytes. */
    public long size() {
        return pieces.bytes;
    }

    public Gather clear() {
        pieces.clear();
        return this;
    }
}
