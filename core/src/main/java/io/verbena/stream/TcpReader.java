package io.verbena.stream;

import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Reads a stream from TCP, framed or plain. It reads a little ahead, and the bulk of a long frame straight into its
 * target.
 */
final class TcpReader {
    private static final int READ_AHEAD_BYTES = 2048;

    /** The JDK reads into a heap buffer through a direct buffer of the same size, which it then keeps. */
    private static final int MAX_READ_BYTES = 256 << 10;

    /** This bound keeps a fast sender whose bytes are being dropped from holding the thread. */
    static final int DISCARDING_READS_PER_TURN = 32;

    private final boolean isFramed;
    private final ByteBuffer heapBuffer = ByteBuffer.allocate(READ_AHEAD_BYTES);
    private final ByteBuffer[] scatter = {heapBuffer, heapBuffer};
    private ByteBuffer readAheadBuffer = heapBuffer;

    /** The block that backs {@link #readAheadBuffer} while the user does not read. It is never compacted. */
    private @Nullable Block pooledBlock;

    private long frameLeft;
    private boolean isSkipping;
    private boolean hasEndMarker;
    private boolean hasReceipt;
    private boolean hasTcpEnded;

    /** Whether the last read emptied the kernel's buffer. */
    private boolean isDrained;

    /** @param unread what the handshake has read of a plain stream */
    TcpReader(boolean isFramed, byte[] unread) {
        this.isFramed = isFramed;
        this.frameLeft = isFramed ? 0 : Long.MAX_VALUE;
        readAheadBuffer.put(unread).flip();
    }

    int available() {
        return (int) Math.min(frameLeft, readAheadBuffer.remaining());
    }

    boolean hasEndMarker() {
        return hasEndMarker;
    }

    boolean hasReceipt() {
        return hasReceipt;
    }

    /** Notes that the peer is known, without a receipt, to have the whole stream. */
    void assumeReceipt() {
        hasReceipt = true;
    }

    boolean hasRoom() {
        return (pooledBlock == null ? readAheadBuffer.remaining() : readAheadBuffer.limit())
                < readAheadBuffer.capacity();
    }

    int capacity() {
        return readAheadBuffer.capacity();
    }

    /** Takes over a larger block, and reads ahead into it until the user has nearly caught up. */
    void moveTo(Block block) {
        replaceBuffer(block.segment().asByteBuffer());
        pooledBlock = block;
    }

    private void replaceBuffer(ByteBuffer next) {
        readAheadBuffer = next.clear().put(readAheadBuffer).flip();
        if (pooledBlock != null) pooledBlock.release();
        pooledBlock = null;
    }

    boolean hasTcpEnded() {
        return hasTcpEnded;
    }

    boolean hasInputEnded() {
        return isFramed ? hasEndMarker : hasTcpEnded;
    }

    /** Reads into the target. Its position covers the bytes read even if this method throws. */
    void read(Sockets.Channel tcp, ByteBuffer target) throws IOException {
        int begin = target.position();
        while (target.hasRemaining()) {
            if (available() > 0) copyTo(target);
            else if (hasTcpEnded || (isDrained && target.position() > begin)) return;
            else if (!readMore(tcp, target)) return;
        }
    }

    private boolean readMore(Sockets.Channel tcp, ByteBuffer target) throws IOException {
        boolean isLong = frameLeft > READ_AHEAD_BYTES && !isSkipping;
        return isLong ? readInto(tcp, target) : readAhead(tcp);
    }

    void copyTo(ByteBuffer target) {
        int length = Math.min(available(), target.remaining());
        target.put(target.position(), readAheadBuffer, readAheadBuffer.position(), length)
                .position(target.position() + length);
        skip(length);
    }

    MemorySegment peek() {
        return MemorySegment.ofBuffer(readAheadBuffer).asSlice(0, available()).asReadOnly();
    }

    /** Drops bytes that are {@link #available}. */
    void skip(int length) {
        readAheadBuffer.position(readAheadBuffer.position() + length);
        frameLeft -= length;
        findData();
    }

    /** Drops the data that has been read ahead. */
    void discard() {
        while (available() > 0) skip(available());
    }

    /**
     * Like {@link #discard}, and also drops up to that many reads from the socket. Returns whether it read anything.
     */
    boolean discardArrived(Sockets.Channel tcp, int maxReads) throws IOException {
        int reads = 0;
        for (discard(); reads < maxReads && !hasTcpEnded && readAhead(tcp); discard()) reads++;
        return reads > 0;
    }

    /** Returns whether bytes or the end of the connection have arrived. */
    boolean readAhead(Sockets.Channel tcp) throws IOException {
        if (pooledBlock == null) readAheadBuffer.compact().flip();
        int start = readAheadBuffer.position();
        readAheadBuffer.position(readAheadBuffer.limit()).limit(readAheadBuffer.capacity());
        long read;
        try {
            read = tcp.tryRead(readAheadBuffer);
            isDrained = readAheadBuffer.hasRemaining();
        } finally {
            readAheadBuffer.flip().position(start);
        }
        return onRead(read);
    }

    private boolean readInto(Sockets.Channel tcp, ByteBuffer target) throws IOException {
        int begin = target.position();
        int limit = target.limit();
        scatter[0] = target.limit(begin + (int) Math.min(Math.min(target.remaining(), MAX_READ_BYTES), frameLeft));
        readAheadBuffer.clear();
        long read;
        try {
            read = tcp.tryRead(scatter);
            isDrained = readAheadBuffer.hasRemaining();
        } finally {
            scatter[0] = readAheadBuffer.flip();
            target.limit(limit);
        }
        frameLeft -= target.position() - begin;
        return onRead(read);
    }

    private boolean onRead(long bytes) {
        hasTcpEnded = bytes < 0;
        findData();
        return bytes != 0;
    }

    private void findData() {
        skipToData();
        if (pooledBlock != null && readAheadBuffer.remaining() < READ_AHEAD_BYTES) replaceBuffer(heapBuffer);
    }

    /** Skips headers, and frames that are not data. */
    private void skipToData() {
        while (frameLeft == 0 || isSkipping) {
            int skipped = available();
            readAheadBuffer.position(readAheadBuffer.position() + skipped);
            frameLeft -= skipped;
            if (frameLeft > 0 || readAheadBuffer.remaining() < TcpFraming.HEADER_BYTES) return;
            int header = readAheadBuffer.getInt();
            hasEndMarker |= TcpFraming.kindOf(header) == TcpFraming.END;
            hasReceipt |= TcpFraming.kindOf(header) == TcpFraming.RECEIPT;
            isSkipping = hasEndMarker || TcpFraming.kindOf(header) != TcpFraming.DATA;
            frameLeft = TcpFraming.lengthOf(header);
        }
    }
}
