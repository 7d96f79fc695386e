package io.verbena.stream;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Reads a stream from TCP, framed or plain. It reads a little ahead, and the bulk of a long frame straight into its target. */
final class TcpReader {
    private static final int AHEAD_BYTES = 2048;

    /** The JDK reads into a heap buffer by way of a direct one of the same size, which it keeps. */
    private static final int MAX_READ_BYTES = 256 << 10;

    /** So that a fast sender whose bytes are dropped cannot hold the thread. */
    static final int DISCARDING_READS_PER_TURN = 32;

    private final boolean isFramed;
    private final ByteBuffer own = ByteBuffer.allocate(AHEAD_BYTES);
    private final ByteBuffer[] scatter = {own, own};
    private ByteBuffer ahead = own;

    /** The block in which {@link #ahead} lies while the user does not read. It is only appended to. */
    private @Nullable Block held;

    private long frameLeft;
    private boolean isSkipping;
    private boolean hasMarker;
    private boolean hasReceipt;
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

    boolean hasReceipt() {
        return hasReceipt;
    }

    /** The peer is known by other means to have the whole stream. */
    void assumeReceipt() {
        hasReceipt = true;
    }

    boolean hasRoom() {
        return (held == null ? ahead.remaining() : ahead.limit()) < ahead.capacity();
    }

    int capacity() {
        return ahead.capacity();
    }

    /** Reads ahead into this larger block, which it takes over, until the user has nearly caught up. */
    void moveTo(Block block) {
        replaceBuffer(block.segment().asByteBuffer());
        held = block;
    }

    private void replaceBuffer(ByteBuffer next) {
        ahead = next.clear().put(ahead).flip();
        if (held != null) held.release();
        held = null;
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

    /** Drops what the system has received too, in at most that many reads. Returns whether there was anything. */
    boolean discardArrived(Sockets.Channel line, int maxReads) throws IOException {
        int reads = 0;
        for (discard(); reads < maxReads && !hasLineEnded && readAhead(line); discard()) reads++;
        return reads > 0;
    }

    /** Returns whether anything came, the end included. */
    boolean readAhead(Sockets.Channel line) throws IOException {
        if (held == null) ahead.compact().flip();
        int start = ahead.position();
        ahead.position(ahead.limit()).limit(ahead.capacity());
        long read;
        try {
            read = line.tryRead(ahead);
            isDrained = ahead.hasRemaining();
        } finally {
            ahead.flip().position(start);
        }
        return onRead(read);
    }

    private boolean readInto(Sockets.Channel line, ByteBuffer target) throws IOException {
        int begin = target.position();
        int limit = target.limit();
        scatter[0] = target.limit(begin + (int) Math.min(Math.min(target.remaining(), MAX_READ_BYTES), frameLeft));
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

    private void findData() {
        skipToData();
        if (held != null && ahead.remaining() < AHEAD_BYTES) replaceBuffer(own);
    }

    /** Passes over headers, and over all that is not data. */
    private void skipToData() {
        while (frameLeft == 0 || isSkipping) {
            int skipped = available();
            ahead.position(ahead.position() + skipped);
            frameLeft -= skipped;
            if (frameLeft > 0 || ahead.remaining() < TcpFraming.HEADER_BYTES) return;
            int header = ahead.getInt();
            hasMarker |= TcpFraming.kindOf(header) == TcpFraming.END;
            hasReceipt |= TcpFraming.kindOf(header) == TcpFraming.RECEIPT;
            isSkipping = hasMarker || TcpFraming.kindOf(header) != TcpFraming.DATA;
            frameLeft = TcpFraming.lengthOf(header);
        }
    }
}
