package io.verbena.sockets;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.net.SocketException;
import java.nio.ByteBuffer;

/**
 * One direction of a {@link RingLink}: a ring of bytes in memory that two processes have mapped. One process writes and
 * the other reads. A <em>position</em> counts the bytes since the upgrade. The peer can write anything here at any time,
 * so each of its words is checked before it is used.
 *
 * <p>A writer that finds the ring empty begins again at its first byte. So a ring is as large as TCP's buffers, but only
 * the pages that a backlog has needed take memory.
 */
final class ByteRing {
    static final int CAPACITY = 4 << 20;
    private static final int PAGE_BYTES = 4096;
    static final int HEADER_BYTES = 512;

    // The flags, with which the writer tells how it has ended.
    static final long ENDED = 1;
    static final long CLOSED = 2;
    static final long RESET = 4;

    // The header. Words that change at different times have two cache lines each, because processors prefetch in pairs.
    private static final long TAIL = 0;

    /** The position that lies at the ring's first byte. It changes only while the ring is empty. */
    private static final long ORIGIN = 8;

    private static final long FLAGS = 16;
    private static final long HEAD = 128;

    /** The reader sets this word before it sleeps, and the writer that clears it owes a doorbell. */
    private static final long DOORBELL_REQUEST = 256;

    /** Each piece is published by itself, so that the other end can go on while this one copies. */
    private static final int PIECE_BYTES = 32 << 10;

    private static final VarHandle WORD = JAVA_LONG.varHandle();

    private final MemorySegment header;

    private final ByteBuffer view;

    /** This end's own position: the tail at the writer, and the head at the reader. */
    private volatile long position;

    // The writer's state. It reads the head seldom, because that takes a cache line from the reader.
    private long origin;
    private volatile long knownHead;
    private int touchedBytes;
    private long positionAtLastSweep;

    ByteRing(MemorySegment header, MemorySegment bytes) {
        this.header = header;

        this.view = bytes.asByteBuffer();
    }

    private long get(long word) {
        return (long) WORD.getVolatile(header, word);
    }

    long flags() {
        return get(FLAGS);
    }

    void addFlags(long flags) {
        var _ = (long) WORD.getAndBitwiseOr(header, FLAGS, flags);
    }

    /** At the reader, returns how many bytes wait. The count is impossible if the peer has corrupted the ring. */
    long readableBytes() {
        long head = position;
        return get(TAIL) - head;
    }

    int read(ByteBuffer target) throws SocketException {
        int wanted = target.remaining();
        int read = 0;
        for (int readable; read < wanted && (readable = checked(readableBytes())) > 0; ) {
            long head = position;
            int offset = offsetOf(head, get(ORIGIN));
            int length = Math.min(Math.min(readable, wanted - read), Math.min(PIECE_BYTES, CAPACITY - offset));
            target.put(target.position(), view, offset, length).position(target.position() + length);
            position = head + length;
            WORD.setRelease(header, HEAD, head + length);
            read += length;
        }
        return read;
    }

    void requestDoorbell(boolean isWanted) {
        long word = isWanted ? 1 : 0;
        if (get(DOORBELL_REQUEST) != word) WORD.setVolatile(header, DOORBELL_REQUEST, word);
    }

    /** At the writer, returns how many bytes the peer has yet to read. */
    long unreadBytes() {
        long head = get(HEAD);
        return position - head;
    }

    /** At the writer, returns whether this many bytes fit. */
    boolean hasRoom(int length) {
        return position - knownHead <= CAPACITY - length || unreadBytes() <= CAPACITY - length;
    }

    /** Writes one piece, or what fits of it. */
    int write(ByteBuffer source) throws SocketException {
        long tail = position;
        int length = Math.min(source.remaining(), PIECE_BYTES);
        int offset = offsetOf(tail, origin);
        boolean entersPage = offset % PAGE_BYTES + length >= PAGE_BYTES;
        if (entersPage || tail - knownHead > CAPACITY - length) {
            int unread = checked(unreadBytes());
            knownHead = tail - unread;
            if (unread == 0) rewind();
            offset = offsetOf(tail, origin);
            length = Math.min(length, Math.min(CAPACITY - unread, CAPACITY - offset));
        }
        view.put(offset, source, source.position(), length);
        source.position(source.position() + length);
        touchedBytes = Math.max(touchedBytes, offset + length);
        position = tail + length;
        WORD.setRelease(header, TAIL, tail + length);
        return length;
    }

    private void rewind() {
        origin = position;
        WORD.setRelease(header, ORIGIN, origin);
    }

    /** At the writer, returns whether the reader has asked for a doorbell since the last call. */
    boolean takeDoorbellRequest() {
        VarHandle.fullFence(); // Either the reader sees the new tail, or this end sees the request.
        return get(DOORBELL_REQUEST) != 0 && (long) WORD.getAndSet(header, DOORBELL_REQUEST, 0L) != 0;
    }

    /** At the writer, returns whether the pages should be freed: more than one is in use, but not since the last sweep. */
    boolean sweep() {
        boolean isIdle = position == positionAtLastSweep;
        positionAtLastSweep = position;
        if (!isIdle || touchedBytes <= PAGE_BYTES || unreadBytes() != 0) return false;
        rewind();
        touchedBytes = 0;
        return true;
    }

    private static int offsetOf(long position, long origin) {
        return (int) (position - origin) & (CAPACITY - 1);
    }

    private static int checked(long byteCount) throws SocketException {
        if (byteCount < 0 || byteCount > CAPACITY)
            throw new SocketException("Connection reset: the peer has corrupted the memory that the two ends share.");
        return (int) byteCount;
    }
}
