package io.verbena.provider.tcp;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Bytes on their way to or from a socket, from {@link #start} to {@link #end}. A connection borrows a buffer from its
 * worker only while it has such bytes, so an idle connection holds none.
 */
final class SocketBuffer {
    static final int CAPACITY = 64 << 10;

    /** A larger payload goes between the socket and registered memory directly, which takes a system call of its own. */
    static final int MAX_COPIED_PAYLOAD = 16 << 10;

    /** The most that one system call is given of such a payload. */
    static final int MAX_DIRECT_BYTES = 4 << 20;

    final ByteBuffer bytes = ByteBuffer.allocateDirect(CAPACITY).order(ByteOrder.LITTLE_ENDIAN);
    final MemorySegment segment = MemorySegment.ofBuffer(bytes);
    int start;
    int end;
    private final ByteBuffer window = bytes.duplicate();

    int size() {
        return end - start;
    }

    int room() {
        return CAPACITY - end;
    }

    /** Returns a view for a system call, which is valid until the next call of this method. */
    ByteBuffer window(int from, int to) {
        return window.limit(to).position(from);
    }

    void compact() {
        if (start < end && start > 0) bytes.put(0, bytes, start, size());
        end -= start;
        start = 0;
    }
}
