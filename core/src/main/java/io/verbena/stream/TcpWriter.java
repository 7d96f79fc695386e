package io.verbena.stream;

import io.verbena.site.Sockets;
import io.verbena.spi.Powers;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * Writes a stream to TCP, framed or plain. Small pieces are gathered, and large ones go straight from their source. What
 * the system does not take of a frame is kept, so that the marker can always follow.
 */
final class TcpWriter {
    private static final int GATHER_BYTES = 4096;
    private static final int MOST_FRAME_BYTES = 256 << 10;

    private final boolean isFramed;
    private final ByteBuffer[] gather = new ByteBuffer[2];
    private ByteBuffer pending = ByteBuffer.allocate(0);

    /** The system's buffer was full at the last attempt. */
    private boolean isBlocked;

    TcpWriter(boolean isFramed) {
        this.isFramed = isFramed;
    }

    boolean isBlocked() {
        return isBlocked;
    }

    int append(Sockets.Channel line, ByteBuffer source) throws IOException {
        int begin = source.position();
        while (source.hasRemaining() && (!isBlocked || flush(line))) {
            int length = Math.min(source.remaining(), MOST_FRAME_BYTES);
            if (isFramed) makeRoom(Frames.HEADER_BYTES).putInt(Frames.header(Frames.DATA, length));
            int limit = source.limit();
            source.limit(source.position() + length);
            try {
                if (pending.position() + length > GATHER_BYTES) writeWith(line, source);
                makeRoom(source.remaining()).put(source);
            } finally {
                source.limit(limit);
            }
        }
        return source.position() - begin;
    }

    private void writeWith(Sockets.Channel line, ByteBuffer source) throws IOException {
        gather[0] = pending.flip();
        gather[1] = source;
        try {
            isBlocked = !line.tryWrite(gather);
        } finally {
            gather[1] = pending.compact();
        }
    }

    private ByteBuffer makeRoom(int bytes) {
        if (pending.remaining() < bytes)
            pending = ByteBuffer.allocate(Powers.atLeast(pending.position() + bytes))
                    .put(pending.flip());
        return pending;
    }

    void appendMarker() {
        if (isFramed) makeRoom(Frames.HEADER_BYTES).putInt(Frames.header(Frames.END, 0));
    }

    /** Returns whether the system has everything. */
    boolean flush(Sockets.Channel line) throws IOException {
        if (pending.position() == 0) return true;
        try {
            isBlocked = !line.tryWrite(pending.flip());
        } finally {
            pending.compact();
        }
        return !isBlocked;
    }

    /** Gives back the room that a stall has taken. */
    void shrink() {
        if (pending.position() == 0 && pending.capacity() > GATHER_BYTES) pending = ByteBuffer.allocate(0);
    }
}
