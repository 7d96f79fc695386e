package io.verbena.sockets;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The bytes that an upgrade has taken out of a TCP socket before the program has read them. Any thread may ask for the
 * size, and the input's lock guards the rest.
 */
final class ReadAhead {
    /** Every connection may hold this much. */
    private static final int OWN_BYTES = 16 << 10;

    /** All connections share this limit for the rest, so that slow readers cannot fill the heap. */
    private static final long SHARED_BYTES =
            Math.min(64 << 20, Runtime.getRuntime().maxMemory() / 16);

    private final AtomicLong sharedBytes;
    private final AtomicInteger size = new AtomicInteger();
    private final Queue<ByteBuffer> pieces = new ArrayDeque<>(0);

    /** @param sharedBytes counts what all connections of the process hold */
    ReadAhead(AtomicLong sharedBytes) {
        this.sharedBytes = sharedBytes;
    }

    int size() {
        return size.get();
    }

    boolean hasRoomFor(long bytes) {
        return bytes <= OWN_BYTES - size() || bytes <= SHARED_BYTES - sharedBytes.get();
    }

    void add(ByteBuffer bytes) {
        // A buffer that is mostly empty would take more heap than is counted.
        boolean isSparse = bytes.remaining() < bytes.capacity() / 2;
        sharedBytes.addAndGet(bytes.remaining());
        size.addAndGet(bytes.remaining());
        pieces.add(isSparse ? ByteBuffer.allocate(bytes.remaining()).put(bytes).flip() : bytes);
    }

    int moveTo(ByteBuffer target) {
        int moved = 0;
        for (ByteBuffer piece; target.hasRemaining() && (piece = pieces.peek()) != null; ) {
            int length = Math.min(piece.remaining(), target.remaining());
            target.put(piece.slice(piece.position(), length));
            if (!piece.position(piece.position() + length).hasRemaining()) pieces.remove();
            moved += length;
        }
        sharedBytes.addAndGet(-moved);
        size.addAndGet(-moved);
        return moved;
    }

    void clear() {
        pieces.clear();
        sharedBytes.addAndGet(-size.getAndSet(0));
    }
}
