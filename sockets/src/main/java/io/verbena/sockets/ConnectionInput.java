package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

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

/**
 * The reading half of a {@link SocketConnection}. During an upgrade it counts the bytes that come by TCP, reads ahead of
 * the program, and takes the peer's marker out of the stream.
 */
final class ConnectionInput {
    private static final int READ_AHEAD_PIECE_BYTES = 128 << 10;

    private static final int MAX_DOORBELLS = 64;

    /** Hears what follows the bytes that the peer had written when it paused. */
    interface MarkerListener {
        byte[] expectedMarker();

        /** Runs on any thread, and only its first call counts. Without the marker, the peer has gone on by TCP, or the connection has ended. */
        void onNextBytes(boolean isMarker);
    }

    private final SocketConnection connection;
    private final Spinner spinner;
    private final BooleanSupplier pollLink = this::pollLink;

    /** Whoever reads from TCP or the link holds this lock, which also guards the buffers. */
    private final ReentrantLock lock = new ReentrantLock();

    private final ReadAhead readAhead;
    private final ByteBuffer doorbells = ByteBuffer.allocate(MAX_DOORBELLS);

    /** Whether a read that was not the program's has met the end of the TCP stream, or {@link #tcpFailure}. */
    private volatile boolean hasTcpEnded;

    private @Nullable IOException tcpFailure;
    private volatile boolean isShut;

    // The monitor guards changes of these two, because a blocked reader holds the lock for any time.
    private volatile long tcpBytes;
    private volatile @Nullable MarkerListener markerListener;

    ConnectionInput(SocketConnection connection, ReadAhead readAhead, Spinner spinner) {
        this.spinner = spinner;
        this.readAhead = readAhead;
        this.connection = connection;
    }

    /** A timeout other than 0 needs a target on the heap. */
    int read(ByteBuffer target, int timeoutMillis) throws IOException {
        int read;
        lock.lock();
        try {
            connection.checkOpen();
            read = readLocked(target, timeoutMillis);
        } finally {
            lock.unlock();
        }
        if (read > 0) connection.onTcpTraffic(read);
        return read;
    }

    /** Waits only for the first byte. */
    long read(ByteBuffer[] targets, int offset, int length) throws IOException {
        lock.lock();
        try {
            connection.checkOpen();
            long total = 0;
            for (int i = offset; i < offset + length && (total == 0 || available() > 0); i++) {
                int read = read(targets[i], 0);
                if (read < 0) return total > 0 ? total : -1;
                total += read;
                if (targets[i].hasRemaining()) break;
            }
            return total;
        } finally {
            lock.unlock();
        }
    }

    private int readLocked(ByteBuffer target, int timeoutMillis) throws IOException {
        TcpSocket tcp = connection.tcp;
        long start = timeoutMillis == 0 ? 0 : System.nanoTime();
        for (boolean isFirstTry = true; ; isFirstTry = false) {
            tcp.checkInterrupt(false);
            if (connection.isClosed()) throw new AsynchronousCloseException();
            if (isShut) return -1;
            if (!target.hasRemaining()) return 0;
            if (readAhead.size() > 0) {
                int taken = readAhead.moveTo(target);
                return target.hasRemaining() && available() > 0 ? taken + Math.max(0, readLocked(target, 0)) : taken;
            }
            Link link = connection.link();
            if (link == null) {
                int read = readTcp(target, isFirstTry ? timeoutMillis : millisLeft(start, timeoutMillis));
                if (read != 0 || (!tcp.isBlocking() && !isReadable())) return read;
                continue;
            }
            int read = link.read(target);
            if (read > 0) connection.counters.upgradedBytes.add(read);
            if (read != 0 || !tcp.isBlocking()) return read;
            if (!spinner.spinUntil(pollLink)) sleep(link, millisLeft(start, timeoutMillis));
        }
    }

    private static int millisLeft(long start, int timeoutMillis) throws SocketTimeoutException {
        if (timeoutMillis == 0) return 0;
        long left = timeoutMillis - NANOSECONDS.toMillis(System.nanoTime() - start);
        if (left <= 0) throw new SocketTimeoutException("Read timed out");
        return (int) left;
    }

    private boolean pollLink() {
        Objects.requireNonNull(connection.link()).poll();
        return isReadable();
    }

    private void sleep(Link link, int timeoutMillis) throws IOException {
        link.requestReadWakeUp();
        if (!link.usesDoorbells()) {
            long nanos = timeoutMillis == 0 ? Long.MAX_VALUE : MILLISECONDS.toNanos(timeoutMillis);
            connection.waiters.await(this::isReadable, nanos, connection.tcp);
        } else if (isReadable()) {
            link.cancelReadWakeUp();
        } else {
            receiveDoorbells(link, timeoutMillis);
        }
    }

    private void receiveDoorbells(Link link, int timeoutMillis) throws IOException {

        try {
            if (connection.tcp.read(doorbells.clear(), timeoutMillis) < 0 && !isShut) link.onTcpEnded();
        } catch (InterruptedIOException | ClosedChannelException own) {
            throw own;
        } catch (IOException failure) {
            if (connection.isClosed() || connection.tcp.socket.isClosed()) throw failure;
            link.onTcpEnded();
        }
    }

    /** Returns 0, also in blocking mode, if what it has read was checked for the marker and so is not in the target. */
    private int readTcp(ByteBuffer target, int timeoutMillis) throws IOException {
        if (tcpFailure != null) throw tcpFailure;
        int read;
        try {
            read = connection.tcp.read(target, timeoutMillis);
        } catch (SocketTimeoutException timeout) {
            throw timeout;
        } catch (IOException failure) {
            resolve(false);
            throw failure;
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
        tcpBytes += bytes;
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
                if (isShut) shutDownTcp();
            }
        } catch (IOException _) {
            // The connection has ended, so no read can wait on it.
        }
    }

    private void readNow(ByteBuffer target) {
        try {
            if (!hasTcpEnded && connection.tcp.readNow(target) < 0) hasTcpEnded = true;
        } catch (IOException failure) {
            tcpFailure = failure;
            hasTcpEnded = true;
        }
    }

    private void addReadAhead(ByteBuffer bytes) {
        if (!bytes.hasRemaining()) return;
        count(bytes.remaining());
        readAhead.add(bytes);
        connection.waiters.signal();
    }

    /** Reads ahead if that helps, and returns whether this many bytes have come by TCP. */
    boolean tryReceive(long bytes) {
        if (tcpBytes < bytes && lock.tryLock()) {
            try {
                for (long missing;
                        (missing = bytes - tcpBytes) > 0 && readAhead.hasRoomFor(missing) && !connection.isClosed(); ) {
                    ByteBuffer next = ByteBuffer.allocate((int) Math.min(missing, READ_AHEAD_PIECE_BYTES));
                    readNow(next);
                    if (next.position() == 0) break;
                    addReadAhead(next.flip());
                }
            } finally {
                lock.unlock();
            }
        }
        return tcpBytes >= bytes;
    }

    /** Has the next bytes checked for the marker. Returns false unless exactly this many have come so far. */
    synchronized boolean tryExpectMarker(long bytes, MarkerListener listener) {
        if (tcpBytes != bytes || markerListener != null || isShut || hasTcpEnded || connection.isClosed()) return false;
        markerListener = listener;
        return true;
    }

    /** Call this only once the marker is sure not to come. */
    void cancelMarker(MarkerListener listener) {
        if (listener.equals(markerListener)) resolve(false);
    }

    /** Returns whether bytes wait in the TCP socket. */
    boolean hasMoreOnTcp() throws IOException {
        return connection.tcp.available() > 0;
    }

    /**
     * Takes the marker or the doorbells out of the TCP socket, unless the program is reading and so does that itself.
     * Returns whether either is expected there. Only a selector calls this after the upgrade.
     */
    boolean tryReceiveSignals() {
        if (markerListener == null && connection.link() == null) return false;
        if (!lock.tryLock()) return true;
        try {
            Link link = connection.link();
            if (link == null) receiveMarker();
            else if (link.usesDoorbells() && !connection.tcp.isBlocking()) receiveDoorbells(link, 0);
        } catch (IOException _) {
            // The channel has been closed, which cancels its keys.
        } finally {
            lock.unlock();
        }
        // Another selector may be asleep, and wait for the same doorbell.
        if (connection.waiters.hasSeveralKeys()) connection.waiters.signal();
        return true;
    }

    /** Looks for the marker, unless the program is reading and so does that itself. */
    void pollMarker() {
        if (!lock.tryLock()) return;
        try {
            receiveMarker();
        } finally {
            lock.unlock();
        }
    }

    private void receiveMarker() {
        if (markerListener == null) return;
        ByteBuffer next = ByteBuffer.allocate(UpgradeKeys.MARKER_BYTES);
        readNow(next);
        if (next.position() > 0 || hasTcpEnded) checkForMarker(next);
    }

    /** Returns whether a read would end at once for a reason that the TCP socket may not show. */
    boolean isReadable() {
        Link link = connection.link();
        return (link != null ? link.isReadable() : hasTcpEnded) || readAhead.size() > 0 || isShut;
    }

    /** Returns how many unread bytes are outside the TCP socket. */
    int bufferedBytes() {
        Link link = connection.link();
        return readAhead.size() + (link == null ? 0 : link.available());
    }

    int available() throws IOException {
        connection.checkOpen();
        if (isShut) return 0;
        // Bytes move from the socket to the buffer, so this order counts none of them twice.
        int buffered = bufferedBytes();
        if (connection.link() != null) return buffered;
        int inSocket = connection.tcp.available();
        // A marker is expected from before it can be in the socket until the connection has moved or it has been taken
        // out.
        if (markerListener == null && connection.link() == null) return buffered + inSocket;
        if (inSocket > 0) pollMarker();
        return bufferedBytes();
    }

    boolean isShut() {
        return isShut;
    }

    /** A marker that is expected must still be read, so the TCP socket is then shut down later. */
    void shutdown() throws IOException {
        connection.output.awaitEndOfPause();
        connection.checkOpen();
        synchronized (this) {
            isShut = true;
            if (markerListener == null) shutDownTcp();
        }
        connection.waiters.signal();
    }

    private void shutDownTcp() throws IOException {
        if (!connection.tcp.socket.isInputShutdown()) connection.tcp.socket.shutdownInput();
    }

    /** The TCP socket has been closed, so no reader holds the lock for long. */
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
