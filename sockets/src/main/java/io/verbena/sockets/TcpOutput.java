package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;

/**
 * The program's bytes that go by TCP. An upgrade pauses them at a known count, and puts its marker behind them. The monitor
 * guards the state, and no write of the program holds it. Thread-safe.
 */
final class TcpOutput {
    /** After this time a write goes on by TCP, which cancels the attempt to upgrade. */
    static final long MAX_PAUSE_NANOS = MILLISECONDS.toNanos(100);

    /** A long blocking write goes in pieces, between which an upgrade can pause it. */
    private static final int PIECE_BYTES = 256 << 10;

    private enum State {
        OPEN,
        PAUSED,
        /** The client has sent its marker. Only the server's next bytes on TCP tell where the client's must go. */
        MARKER_SENT
    }

    private final SocketConnection connection;
    private final TcpSocket tcp;
    private volatile State state = State.OPEN;
    private volatile long pausedUntil;
    private volatile boolean isShut;
    private long writtenBytes;
    private boolean isWriting;

    /** Whether the peer's count of bytes may differ from {@link #writtenBytes}, so that no upgrade is possible. */
    private boolean isCountUncertain;

    TcpOutput(SocketConnection connection) {
        this.connection = connection;
        this.tcp = connection.tcp;
    }

    /** Returns 0 if an upgrade holds writes back, or has moved the connection. One thread at a time. */
    long write(ByteBuffer[] sources, int offset, int length, boolean waitsOutPause) throws IOException {
        if (!tryBeginWrite(waitsOutPause)) return 0;
        long written = -1;
        try {
            written = length == 1 ? writePiece(sources[offset]) : tcp.write(sources, offset, length);
            connection.counters.tcpBytes.add(written);
            return written;
        } finally {
            endWrite(written);
        }
    }

    private synchronized boolean tryBeginWrite(boolean waitsOutPause) {
        if (waitsOutPause) awaitEndOfPause();
        if (state == State.PAUSED && !isHeldBack()) state = State.OPEN;
        isWriting = state == State.OPEN && connection.link() == null;
        return isWriting;
    }

    private int writePiece(ByteBuffer source) throws IOException {
        if (source.remaining() <= PIECE_BYTES || !tcp.isBlocking()) return tcp.write(source);
        int written = tcp.write(source.slice(source.position(), PIECE_BYTES));
        source.position(source.position() + written);
        return written;
    }

    private synchronized void endWrite(long written) {
        isWriting = false;
        if (written < 0) isCountUncertain = true;
        else writtenBytes += written;
        if (state == State.PAUSED) notifyAll();
    }

    /** Returns whether an upgrade keeps writes from going to TCP just now. */
    boolean isHeldBack() {
        return awaitsServersAnswer() || (state == State.PAUSED && pausedUntil - System.nanoTime() > 0);
    }

    boolean awaitsServersAnswer() {
        return state == State.MARKER_SENT;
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

    /** Holds writes back until {@link #resume}, and returns how many bytes have been written. */
    synchronized long pause() throws UpgradeFailure, IOException {
        if (isShut || connection.tcpInput.isShut()) throw new UpgradeFailure(TcpReason.CLOSED_EARLY);
        if (isCountUncertain || tcp.socket.getOOBInline()) throw new UpgradeFailure(TcpReason.URGENT_DATA);
        tcp.forceNoDelay();
        pausedUntil = System.nanoTime() + MAX_PAUSE_NANOS;
        state = State.PAUSED;
        awaitWithinPause(() -> !isWriting);
        if (isWriting || isCountUncertain || state != State.PAUSED) throw new UpgradeFailure(TcpReason.BUSY);
        connection.waiters.signal();
        return writtenBytes;
    }

    /** Sends the client's marker. Returns false if the program has cancelled the pause. */
    synchronized boolean trySendClientMarker(byte[] marker) throws IOException {
        if (state != State.PAUSED) return false;
        state = State.MARKER_SENT;
        sendMarker(marker);
        return true;
    }

    /** Sends the server's marker, and moves the connection. Returns false if the program has cancelled the pause. */
    synchronized boolean trySendServerMarker(byte[] marker, ConnectionLink link) throws IOException {
        if (state != State.PAUSED) return false;
        sendMarker(marker);
        return tryMoveTo(link);
    }

    /** The peer has read all earlier bytes, so only their acknowledgement can be missing for the socket to have room. */
    private void sendMarker(byte[] marker) throws IOException {
        ByteBuffer bytes = ByteBuffer.wrap(marker);
        var wait = new PollingWait(SECONDS.toNanos(1));
        do {
            tcp.write(bytes);
        } while (bytes.hasRemaining() && wait.pause());
        if (bytes.hasRemaining()) throw new SocketTimeoutException("the connection does not take the marker");
    }

    /** Returns false if the connection has closed. */
    synchronized boolean tryMoveTo(ConnectionLink link) {
        return connection.tryMoveTo(link);
    }

    /** Lets writes go on: to the link if the connection has moved, and otherwise to TCP. */
    synchronized void resume() {
        if (connection.link() == null) tcp.restoreNoDelay();
        boolean isShutdownDue = isShut && awaitsServersAnswer();
        state = State.OPEN;
        try {
            if (isShutdownDue) sendEnd();
        } catch (IOException _) {
            // The connection has ended, which tells the peer as much.
        }
        notifyAll();
        connection.waiters.signal();
    }

    /** Returns whether the connection is on TCP, where it then stays, because a receiver may or may not count urgent data. */
    synchronized boolean tryBeginUrgentData() {
        awaitEndOfPause();
        boolean isOnTcp = state == State.OPEN && connection.link() == null;
        isCountUncertain |= isOnTcp;
        return isOnTcp;
    }

    boolean isShut() {
        return isShut;
    }

    /** A server that has moved would take TCP's end for the client's death, so the end waits for that server's answer. */
    synchronized void shutdown() throws IOException {
        awaitEndOfPause();
        connection.checkOpen();
        if (isShut) return;
        isShut = true;
        connection.waiters.signal();
        if (awaitsServersAnswer()) return;
        state = State.OPEN;
        sendEnd();
    }

    /** TCP's end of the stream also wakes a reader that sleeps for a doorbell, so the link hears first. */
    private void sendEnd() throws IOException {
        ConnectionLink link = connection.link();
        if (link != null) link.shutdownOutput();
        tcp.socket.shutdownOutput();
    }
}
