package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The writing half of a {@link SocketConnection}. An upgrade pauses it at a known byte of the TCP stream. */
final class ConnectionOutput {
    /** After this time a write goes on by TCP, which cancels the attempt to upgrade. */
    static final long MAX_PAUSE_NANOS = MILLISECONDS.toNanos(100);

    /** Programs count on a socket to take a small write whole, so even in non-blocking mode such a write waits out a pause. */
    private static final int MAX_SMALL_WRITE_BYTES = 8 << 10;

    /** A long blocking write goes to TCP in pieces, between which an upgrade can pause it. */
    private static final int TCP_PIECE_BYTES = 256 << 10;

    /** A sleeping reader is woken this far into a long write, so that both ends copy at once. */
    private static final int FLUSH_BYTES = 32 << 10;

    private enum State {
        OPEN,
        PAUSED,
        /** The client has sent its marker. Only the server's next bytes on TCP tell where the client's must go. */
        MARKER_SENT
    }

    private final SocketConnection connection;
    private final Spinner spinner;
    private final BooleanSupplier pollLink = this::pollLink;

    /** The program's writers take turns by this lock, which also guards the two buffers. */
    private final ReentrantLock lock = new ReentrantLock();

    private final ByteBuffer doorbell = ByteBuffer.allocate(1);
    private final ByteBuffer[] single = {doorbell};

    // The monitor guards changes of the rest, because a blocked writer holds the lock for any time.
    private volatile State state = State.OPEN;
    private volatile long pausedUntil;
    private volatile boolean isShut;
    private long tcpBytes;
    private boolean isWritingTcp;

    /** Whether the peer's count of bytes may differ from {@link #tcpBytes}, so that no upgrade is possible. */
    private boolean isCountUncertain;

    ConnectionOutput(SocketConnection connection, Spinner spinner) {
        this.spinner = spinner;
        this.connection = connection;
    }

    int write(ByteBuffer source) throws IOException {
        lock.lock();
        try {
            single[0] = source;
            return (int) writeLocked(single, 0, 1);
        } finally {
            single[0] = doorbell; // The program's buffer must not be kept alive.
            lock.unlock();
        }
    }

    long write(ByteBuffer[] sources, int offset, int length) throws IOException {
        lock.lock();
        try {
            return writeLocked(sources, offset, length);
        } finally {
            lock.unlock();
        }
    }

    private long writeLocked(ByteBuffer[] sources, int offset, int length) throws IOException {
        connection.checkOpen();
        long wanted = 0;
        for (int i = offset; i < offset + length; i++) wanted += sources[i].remaining();
        connection.onTcpTraffic(wanted);
        boolean isBlocking = connection.tcp.isBlocking();
        long written = 0;
        while (true) {
            connection.tcp.checkInterrupt(false);
            if (isShut || connection.isClosed()) throw new AsynchronousCloseException();
            if (wanted == 0) return 0;
            Link link = connection.link();
            if (link != null) {
                link.checkPeerReads();
                written += writeLink(link, sources, offset, length);
            } else if (tryBeginTcpWrite(isBlocking || wanted <= MAX_SMALL_WRITE_BYTES)) {
                written += writeTcp(sources, offset, length, isBlocking);
            } else if (connection.link() != null) {
                continue;
            }
            if (written == wanted || !isBlocking) return written;
            awaitRoom(link);
        }
    }

    private long writeLink(Link link, ByteBuffer[] sources, int offset, int length) throws IOException {
        long written = 0;
        long flushed = 0;
        for (int i = offset; i < offset + length; ) {
            int taken = sources[i].hasRemaining() ? link.write(sources[i]) : 0;
            written += taken;
            if (!sources[i].hasRemaining()) i++;
            else if (taken == 0) break;
            if (written - flushed < FLUSH_BYTES) continue;
            flush(link);
            flushed = written;
        }
        if (written > flushed) flush(link);
        connection.counters.upgradedBytes.add(written);
        return written;
    }

    private void flush(Link link) throws IOException {
        if (!link.flush()) return;
        try {
            connection.tcp.write(doorbell.clear());
            connection.counters.doorbells.increment();
        } catch (InterruptedIOException | ClosedChannelException own) {
            throw own;
        } catch (IOException failure) {
            // A peer that has gone needs no doorbell, and the link tells the next write.
            if (connection.tcp.socket.isClosed()) throw failure;
        }
    }

    private void awaitRoom(@Nullable Link link) throws IOException {
        if (link == null) {
            connection.waiters.await(
                    () -> state != State.MARKER_SENT || isShut || connection.isClosed(),
                    Long.MAX_VALUE,
                    connection.tcp);
        } else if (!spinner.spinUntil(pollLink)) {
            link.requestWriteWakeUp();
            connection.waiters.await(() -> link.isWritable() || isShut, Long.MAX_VALUE, connection.tcp);
        }
    }

    private boolean pollLink() {
        Link link = Objects.requireNonNull(connection.link());
        link.poll();
        return link.isWritable();
    }

    private synchronized boolean tryBeginTcpWrite(boolean mayWait) {
        if (mayWait) awaitEndOfPause();
        if (state == State.PAUSED && !isHeldBack()) state = State.OPEN;
        isWritingTcp = state == State.OPEN && connection.link() == null;
        return isWritingTcp;
    }

    private long writeTcp(ByteBuffer[] sources, int offset, int length, boolean isBlocking) throws IOException {
        long written = -1;
        try {
            written = length == 1
                    ? writePiece(sources[offset], isBlocking ? TCP_PIECE_BYTES : Integer.MAX_VALUE)
                    : connection.tcp.write(sources, offset, length);
            connection.counters.tcpBytes.add(written);
            return written;
        } finally {
            endTcpWrite(written);
        }
    }

    private int writePiece(ByteBuffer source, int maxBytes) throws IOException {
        if (source.remaining() <= maxBytes) return connection.tcp.write(source);
        int written = connection.tcp.write(source.slice(source.position(), maxBytes));
        source.position(source.position() + written);
        return written;
    }

    private synchronized void endTcpWrite(long written) {
        isWritingTcp = false;
        if (written < 0) isCountUncertain = true;
        else tcpBytes += written;
        if (state == State.PAUSED) notifyAll();
    }

    /** Returns whether an upgrade keeps writes from going to TCP just now. */
    boolean isHeldBack() {
        return state == State.MARKER_SENT || (state == State.PAUSED && pausedUntil - System.nanoTime() > 0);
    }

    /** Waits, for {@link #MAX_PAUSE_NANOS} at most, until an attempt to upgrade has its outcome. */
    void awaitEndOfPause() {
        if (state != State.OPEN) awaitWithinPause(() -> state == State.OPEN);
    }

    private synchronized void awaitWithinPause(BooleanSupplier condition) {
        boolean isInterrupted = false;
        for (long left; !condition.getAsBoolean() && (left = pausedUntil - System.nanoTime()) > 0; ) {
            try {
                NANOSECONDS.timedWait(this, left);
            } catch (InterruptedException _) {
                isInterrupted = true;
            }
        }
        if (isInterrupted) Thread.currentThread().interrupt();
    }

    /** Holds writes back until {@link #resume}, and returns how many bytes have gone to TCP. */
    long pause() throws UpgradeFailure, IOException {
        long bytes;
        synchronized (this) {
            if (isShut || connection.input.isShut()) throw new UpgradeFailure(TcpReason.CLOSED_EARLY);
            if (isCountUncertain || connection.tcp.socket.getOOBInline())
                throw new UpgradeFailure(TcpReason.URGENT_DATA);
            connection.tcp.forceNoDelay();
            pausedUntil = System.nanoTime() + MAX_PAUSE_NANOS;
            state = State.PAUSED;
            awaitWithinPause(() -> !isWritingTcp);
            if (isWritingTcp || isCountUncertain || state != State.PAUSED) throw new UpgradeFailure(TcpReason.BUSY);
            bytes = tcpBytes;
        }
        connection.waiters.signal();
        return bytes;
    }

    /** Sends the client's marker. Returns false if the program has cancelled the pause. */
    synchronized boolean trySendClientMarker(byte[] marker) throws IOException {
        if (state != State.PAUSED) return false;
        state = State.MARKER_SENT;
        sendMarker(marker);
        return true;
    }

    /** Sends the server's marker, and moves the connection. Returns false if the program has cancelled the pause. */
    synchronized boolean trySendServerMarker(byte[] marker, Link link) throws IOException {
        if (state != State.PAUSED) return false;
        sendMarker(marker);
        return tryMoveTo(link);
    }

    /** The peer has read all earlier bytes, so only their acknowledgement can be missing for the socket to have room. */
    private void sendMarker(byte[] marker) throws IOException {
        ByteBuffer bytes = ByteBuffer.wrap(marker);
        var wait = new PollingWait(SECONDS.toNanos(1));
        do {
            connection.tcp.write(bytes);
        } while (bytes.hasRemaining() && wait.pause());
        if (bytes.hasRemaining()) throw new SocketTimeoutException("the connection does not take the marker");
    }

    /** Returns false if the connection has closed. */
    synchronized boolean tryMoveTo(Link link) throws IOException {
        if (!connection.tryMoveTo(link)) return false;
        if (isShut) link.shutdownOutput();
        return true;
    }

    /** Lets writes go on: to the link if the connection has moved, and otherwise to TCP. */
    void resume() {
        synchronized (this) {
            if (connection.link() == null) connection.tcp.restoreNoDelay();
            state = State.OPEN;
            notifyAll();
        }
        connection.waiters.signal();
    }

    /**
     * A receiver drops urgent data unless it has set SO_OOBINLINE, and such a receiver takes no upgrade. So after the
     * upgrade, all that is left of this call is to find a peer that has gone, which is what programs use it for.
     */
    void sendUrgentData(int data) throws IOException {
        awaitEndOfPause();
        boolean isOnTcp;
        synchronized (this) {
            isOnTcp = state == State.OPEN && connection.link() == null;
            isCountUncertain |= isOnTcp;
        }
        Link link = connection.link();
        if (isOnTcp || isShut || connection.isClosed()) connection.tcp.socket.sendUrgentData(data);
        else if (link != null) link.checkPeerOpen();
    }

    boolean isShut() {
        return isShut;
    }

    /** TCP's end of the stream also wakes a reader that sleeps for a doorbell, so the link hears first. */
    void shutdown() throws IOException {
        awaitEndOfPause();
        connection.checkOpen();
        synchronized (this) {
            if (isShut) return;
            isShut = true;
            if (state == State.PAUSED) state = State.OPEN;
            Link link = connection.link();
            if (link != null) link.shutdownOutput();
        }
        try {
            connection.tcp.socket.shutdownOutput();
        } finally {
            connection.waiters.signal();
        }
    }
}
