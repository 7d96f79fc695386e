package io.verbena.sockets;

import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * The program's bytes that come by TCP. For an upgrade it counts them, reads ahead of the program, and takes the peer's
 * marker out from among them. Thread-safe.
 */
final class TcpInput {
    private static final int READ_AHEAD_PIECE_BYTES = 128 << 10;

    /** Hears what follows the bytes that the peer had written when it paused. */
    interface MarkerListener {
        byte[] expectedMarker();

        /**
         * Runs on any thread, and only its first call counts. Without the marker, the peer has gone on by TCP, or the
         * connection has ended.
         */
        void onNextBytes(boolean isMarker);
    }

    /** Whoever reads from the socket, the read-ahead or the link holds this lock. */
    final ReentrantLock lock = new ReentrantLock();

    /** Its monitor is held while another thread than the program's reader moves bytes into it, so that a count misses none. */
    final ReadAhead readAhead;

    private final SocketConnection connection;
    private final TcpSocket tcp;

    /** Whether a read that was not the program's has met the end of the stream, or {@link #failure}. */
    private volatile boolean hasEnded;

    private @Nullable IOException failure;

    // The monitor guards changes of these, because a blocked reader holds the lock for any time.
    private volatile long receivedBytes;
    private volatile @Nullable MarkerListener markerListener;
    private volatile boolean isShut;

    TcpInput(SocketConnection connection) {
        this.connection = connection;
        this.tcp = connection.tcp;
        this.readAhead = new ReadAhead(connection.counters.readAheadBytes);
    }

    /**
     * Reads from the socket, under the lock. Returns 0, also in blocking mode, if what it has read was checked for the marker
     * and so is not in the target.
     */
    int read(ByteBuffer target, int timeoutMillis) throws IOException {
        if (failure != null) throw failure;
        int read;
        try {
            read = tcp.read(target, timeoutMillis);
        } catch (SocketTimeoutException timeout) {
            throw timeout;
        } catch (IOException thrown) {
            resolve(false);
            throw thrown;
        }
        if (read < 0) resolve(false);
        if (read <= 0 || tryCount(read)) return read;
        int begin = target.position() - read;
        ByteBuffer next = ByteBuffer.allocate(Math.max(read, UpgradeKeys.MARKER_BYTES));
        checkForMarker(next.put(target.slice(begin, read)));
        target.position(begin);
        return 0;
    }

    /** Counts bytes as the program's, unless they may be the marker. */
    private synchronized boolean tryCount(int bytes) {
        if (markerListener != null) return false;
        count(bytes);
        return true;
    }

    private synchronized void count(int bytes) {
        receivedBytes += bytes;
        connection.counters.tcpBytes.add(bytes);
    }

    /**
     * The peer sends its marker in one write, and only when all of its earlier bytes have been read. So the marker comes
     * in a segment of its own, and fewer bytes than that are the program's.
     *
     * @param next holds the bytes before its position
     */
    private void checkForMarker(ByteBuffer next) {
        if (next.hasRemaining()) readNow(next);
        next.flip();
        MarkerListener listener = markerListener;
        int length = UpgradeKeys.MARKER_BYTES;
        boolean isMarker = listener != null
                && next.remaining() >= length
                && next.slice(0, length).equals(ByteBuffer.wrap(listener.expectedMarker()));
        if (isMarker) next.position(length);
        addReadAhead(next);
        resolve(isMarker);
    }

    private void resolve(boolean isMarker) {
        MarkerListener listener = markerListener;
        if (listener == null) return;
        listener.onNextBytes(isMarker);
        try {
            synchronized (this) {
                if (listener.equals(markerListener)) markerListener = null;
                if (isShut) shutDownSocket();
            }
        } catch (IOException _) {
            // The connection has ended, so no read can wait on it.
        }
    }

    private void readNow(ByteBuffer target) {
        try {
            if (!hasEnded && tcp.readNow(target) < 0) hasEnded = true;
        } catch (IOException thrown) {
            failure = thrown;
            hasEnded = true;
        }
    }

    private void addReadAhead(ByteBuffer bytes) {
        if (!bytes.hasRemaining()) return;
        count(bytes.remaining());
        readAhead.add(bytes);
        connection.waiters.signal();
    }

    /** Reads ahead if there is room, and returns whether this many bytes have been received. */
    boolean tryReceive(long bytes) {
        if (receivedBytes < bytes) {
            runUnlessReading(() -> {
                while (receivedBytes < bytes && tryReadAhead(bytes - receivedBytes)) {}
            });
        }
        return receivedBytes >= bytes;
    }

    private void runUnlessReading(Runnable action) {
        synchronized (readAhead) {
            if (!lock.tryLock()) return;
            try {
                action.run();
            } finally {
                lock.unlock();
            }
        }
    }

    private boolean tryReadAhead(long missingBytes) {
        if (!readAhead.hasRoomFor(missingBytes) || connection.isClosed()) return false;
        ByteBuffer next = ByteBuffer.allocate((int) Math.min(missingBytes, READ_AHEAD_PIECE_BYTES));
        readNow(next);
        boolean hasRead = next.position() > 0;
        addReadAhead(next.flip());
        return hasRead;
    }

    /** Has the next bytes checked for the marker. Returns false unless exactly this many have been received. */
    synchronized boolean tryExpectMarker(long bytes, MarkerListener listener) {
        if (receivedBytes != bytes || markerListener != null || isShut || hasEnded || connection.isClosed())
            return false;
        markerListener = listener;
        return true;
    }

    /** This holds from before the marker can be in the socket until the connection has moved, or is sure not to. */
    boolean expectsMarker() {
        return markerListener != null;
    }

    /** Call this only once the marker is sure not to come. */
    void cancelMarker(MarkerListener listener) {
        if (listener.equals(markerListener)) resolve(false);
    }

    /** Looks for the marker, unless the program is reading and so does that itself. */
    void pollMarker() {
        runUnlessReading(() -> {
            if (markerListener == null) return;
            ByteBuffer next = ByteBuffer.allocate(UpgradeKeys.MARKER_BYTES);
            readNow(next);
            if (next.position() > 0 || hasEnded) checkForMarker(next);
        });
    }

    /** Returns how many of the program's bytes are in the read-ahead and in the socket, unless the connection has moved by now. */
    int available() throws IOException {
        synchronized (readAhead) {
            int inSocket = tcp.available();
            if (inSocket == 0 || !expectsMarker()) return readAhead.size() + inSocket;
            pollMarker();
            return readAhead.size() + (expectsMarker() ? 0 : tcp.available());
        }
    }

    boolean hasEnded() {
        return hasEnded;
    }

    boolean isShut() {
        return isShut;
    }

    /** A marker that is expected must still be read, so the socket is then shut down later. */
    synchronized void shutdown() throws IOException {
        isShut = true;
        if (markerListener == null) shutDownSocket();
    }

    private void shutDownSocket() throws IOException {
        if (!tcp.socket.isInputShutdown()) tcp.socket.shutdownInput();
    }

    /** The socket has been closed, so no reader holds the lock for long. */
    void onClosed() {
        resolve(false);
        if (readAhead.size() == 0) return;
        lock.lock();
        try {
            readAhead.clear();
        } finally {
            lock.unlock();
        }
    }
}
