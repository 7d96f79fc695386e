package io.verbena.stream;

import io.verbena.site.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Reads a stream from TCP, framed or plain. It reads a little ahead, and the bulk of a long frame straight into its target. */
final class TcpReader {
    private static final int AHEAD_BYTES = 2048;

    private final boolean isFramed;
    private final ByteBuffer ahead = ByteBuffer.allocate(AHEAD_BYTES);
    private final ByteBuffer[] scatter = {ahead, ahead};
    private long frameLeft;
    private boolean isSkipping;
    private boolean hasMarker;
    private boolean hasLineEnded;

    /** The last read emptied the system's buffer. */
    private boolean isDrained;

    /** @param unread what the handshake has read of a plain stream */
    TcpReader(boolean isFramed, byte[] unread) {
        this.isFramed = isFramed;
        this.frameLeft = isFramed ? 0 : Long.MAX_VALUE;
        ahead.put(unread).flip();
    }

    int available() {
        return (int) Math.min(frameLeft, ahead.remaining());
    }

    boolean hasMarker() {
        return hasMarker;
    }

    boolean hasLineEnded() {
        return hasLineEnded;
    }

    boolean hasInputEnded() {
        return isFramed ? hasMarker : hasLineEnded;
    }

    /** Moves the target's position, also when it then throws. */
    void read(Sockets.Channel line, ByteBuffer target) throws IOException {
        int begin = target.position();
        while (target.hasRemaining()) {
            if (available() > 0) copyTo(target);
            else if (hasLineEnded || (isDrained && target.position() > begin)) return;
            else if (!readMore(line, target)) return;
        }
    }

    private boolean readMore(Sockets.Channel line, ByteBuffer target) throws IOException {
        boolean isLong = frameLeft > AHEAD_BYTES && !isSkipping;
        return isLong ? readInto(line, target) : readAhead(line);
    }

    void copyTo(ByteBuffer target) {
        int length = Math.min(available(), target.remaining());
        target.put(target.position(), ahead, ahead.position(), length).position(target.position() + length);
        ahead.position(ahead.position() + length);
        frameLeft -= length;
        findData();
    }

    /** Drops the data that has been read ahead. */
    void discard() {
        for (int length = available(); length > 0; length = available()) {
            ahead.position(ahead.position() + length);
            frameLeft -= length;
            findData();
        }
    }

    /** Only while nothing is available. Returns whether anything came, the end included. */
    boolean readAhead(Sockets.Channel line) throws IOException {
        ahead.compact();
        long read;
        try {
            read = line.tryRead(ahead);
            isDrained = ahead.hasRemaining();
        } finally {
            ahead.flip();
        }
        return onRead(read);
    }

    private boolean readInto(Sockets.Channel line, ByteBuffer target) throws IOException {
        int begin = target.position();
        int limit = target.limit();
        scatter[0] = target.limit(begin + (int) Math.min(target.remaining(), frameLeft));
        ahead.clear();
        long read;
        try {
            read = line.tryRead(scatter);
            isDrained = ahead.hasRemaining();
        } finally {
            scatter[0] = ahead.flip();
            target.limit(limit);
        }
        frameLeft -= target.position() - begin;
        return onRead(read);
    }

    private boolean onRead(long bytes) {
        hasLineEnded = bytes < 0;
        findData();
        return bytes != 0;
    }

    /** Passes over headers, and over all that is not data. */
    private void findData() {
        while (frameLeft == 0 || isSkipping) {
            int skipped = available();
            ahead.position(ahead.position() + skipped);
            frameLeft -= skipped;
            if (frameLeft > 0 || ahead.remaining() < Frames.HEADER_BYTES) return;
            int header = ahead.getInt();
            hasMarker |= Frames.kindOf(header) == Frames.END;
            isSkipping = hasMarker || Frames.kindOf(header) != Frames.DATA;
            frameLeft = Frames.lengthOf(header);
        }
    }
}
