package io.verbena.provider.tcp;

import io.verbena.provider.spi.ByteStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Reads a queue pair's connection, and hands each frame's header and payload to the {@link FrameExecutor}. A large
 * payload is read straight into registered memory. While a request finds no receive, nothing behind it is executed, and
 * TCP pushes back on the peer.
 */
final class FrameReader {
    /** The end of a large payload goes through the buffer, so that a WRITE can store its last byte last. */
    private static final int TAIL_BYTES = 64;

    /** A large frame is often followed by another, of which little more than the header should reach the buffer. */
    private static final int BYTES_AFTER_DIRECT_READ = TAIL_BYTES + 256;

    private static final int MIN_DIRECT_BYTES = 4096;

    private enum State {
        BETWEEN_FRAMES,
        AWAITING_RECEIVE,
        IN_PAYLOAD
    }

    final FrameExecutor executor;

    /** Whether any byte has come since the last check for silence. */
    boolean hasHeard;

    private final TcpQueuePair pair;
    private final FrameHeader header = new FrameHeader();
    private final ByteBuffer[] targets = new ByteBuffer[2];
    private @Nullable SocketBuffer buffer;
    private State state = State.BETWEEN_FRAMES;
    private long placed;

    FrameReader(TcpQueuePair pair, FrameTransmitter transmitter) {
        this.pair = pair;
        this.executor = new FrameExecutor(pair, transmitter, header);
    }

    boolean isAwaitingReceive() {
        return state == State.AWAITING_RECEIVE;
    }

    /**
     * An RC queue pair reads ahead while it waits for a receive, to notice a peer that has given the request up. On UC
     * the peer has counted the request as sent, and may close.
     */
    boolean wantsBytes() {
        return !isAwaitingReceive() || (pair.isReliable && (buffer == null || buffer.size() < SocketBuffer.CAPACITY));
    }

    boolean isInFrame() {
        return state != State.BETWEEN_FRAMES || buffer != null;
    }

    /** Makes at most one system call, and executes the frames that are whole. Returns whether anything has moved. */
    boolean receive(ByteStream stream) throws IOException {
        SocketBuffer pending = buffer != null ? buffer : pair.worker.buffers.take();
        buffer = pending;
        try {
            boolean wasWaiting = isAwaitingReceive();
            long read = wantsBytes() ? read(stream, pending) : 0;
            if (read < 0) throw new EOFException();
            if (read == 0 && !wasWaiting) return false;
            hasHeard |= read > 0;
            pair.counters.bytesReceived.addAndGet(read);
            execute(pending);
            if (isAwaitingReceive() && !wasWaiting) pair.counters.receiveWaits.incrementAndGet();
            return read > 0 || !isAwaitingReceive();
        } finally {
            if (pending.size() == 0) release();
        }
    }

    private long read(ByteStream stream, SocketBuffer pending) throws IOException {
        pending.compact();
        long beforeTail = header.payloadBytes() - placed - TAIL_BYTES;
        boolean isDirect = state == State.IN_PAYLOAD && pending.size() == 0 && beforeTail >= MIN_DIRECT_BYTES;
        ByteBuffer view =
                isDirect ? executor.viewOfTarget(placed, Math.min(beforeTail, SocketBuffer.MAX_DIRECT_BYTES)) : null;
        ByteBuffer window = pending.window(pending.end, view == null ? SocketBuffer.CAPACITY : BYTES_AFTER_DIRECT_READ);
        long read;
        if (view == null) {
            read = stream.tryRead(window);
        } else {
            targets[0] = view;
            targets[1] = window;
            read = stream.tryRead(targets);
            placed += view.position();
        }
        pending.end = window.position();
        return read;
    }

    private void execute(SocketBuffer pending) {
        while (pair.isWorking()) {
            if (state == State.BETWEEN_FRAMES && !readHeader(pending)) return;
            if (state == State.AWAITING_RECEIVE && !executor.tryBegin()) return;
            state = State.IN_PAYLOAD;
            long left = header.payloadBytes() - placed;
            if (left > pending.size()) {
                // A small payload is placed in one piece, so that an aligned word in it is never torn.
                boolean isLarge = header.payloadBytes() > SocketBuffer.MAX_COPIED_PAYLOAD;
                if (isLarge && left > TAIL_BYTES) place(pending, (int) Math.min(pending.size(), left - TAIL_BYTES));
                return;
            }
            place(pending, (int) left);
            state = State.BETWEEN_FRAMES;
            if (pair.isWorking()) executor.finish();
        }
    }

    private boolean readHeader(SocketBuffer pending) {
        if (pending.size() == 0) return false;
        int bytes = FrameHeader.bytesOf(pending.bytes.get(pending.start));
        if (bytes == 0) pair.onBadFrame();
        if (bytes == 0 || pending.size() < bytes) return false;
        header.read(pending);
        placed = 0;
        state = State.AWAITING_RECEIVE;
        executor.onHeader();
        return pair.isWorking();
    }

    private void place(SocketBuffer pending, int bytes) {
        if (bytes > 0) executor.place(placed, pending.segment, pending.start, bytes);
        pending.start += bytes;
        placed += bytes;
    }

    /** Closing a socket with unread bytes resets it, which could destroy this end's last acknowledgement. */
    void discardUnread(ByteStream stream) throws IOException {
        SocketBuffer scratch = buffer != null ? buffer : pair.worker.buffers.take();
        buffer = scratch;
        var _ = stream.tryRead(scratch.window(0, SocketBuffer.CAPACITY));
    }

    void release() {
        if (buffer == null) return;
        buffer.start = buffer.end = 0;
        pair.worker.buffers.put(buffer);
        buffer = null;
    }
}
