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

/** The reading half of a {@link SocketConnection}, which gives the bytes that came by TCP and then those of the link. */
final class ConnectionInput {
    private static final int MAX_DOORBELLS = 64;

    private final SocketConnection connection;
    private final TcpSocket tcp;
    private final TcpInput tcpInput;
    private final ReadAhead readAhead;
    private final ReentrantLock lock;

    // The lock guards these.
    private final AdaptiveSpinner spinner;
    private final BooleanSupplier pollLink = this::pollLink;
    private final ByteBuffer doorbells = ByteBuffer.allocate(MAX_DOORBELLS);

    ConnectionInput(SocketConnection connection, AdaptiveSpinner spinner) {
        this.connection = connection;
        this.tcp = connection.tcp;
        this.tcpInput = connection.tcpInput;
        this.readAhead = tcpInput.readAhead;
        this.lock = tcpInput.lock;
        this.spinner = spinner;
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
        long total = 0;
        lock.lock();
        try {
            connection.checkOpen();
            for (int i = offset; i < offset + length && (total == 0 || available() > 0); i++) {
                int read = readLocked(targets[i], 0);
                if (read < 0) return total > 0 ? total : -1;
                total += read;
                if (targets[i].hasRemaining()) break;
            }
        } finally {
            lock.unlock();
        }
        if (total > 0) connection.onTcpTraffic(total);
        return total;
    }

    private int readLocked(ByteBuffer target, int timeoutMillis) throws IOException {
        long start = timeoutMillis == 0 ? 0 : System.nanoTime();
        for (boolean isFirstTry = true; ; isFirstTry = false) {
            tcp.checkInterrupt(/* isWaiting= */ false);
            if (connection.isClosed()) throw new AsynchronousCloseException();
            if (isShut()) return -1;
            if (!target.hasRemaining()) return 0;
            if (readAhead.size() > 0) {
                int taken = readAhead.moveTo(target);
                return target.hasRemaining() && available() > 0 ? taken + Math.max(0, readLocked(target, 0)) : taken;
            }
            ConnectionLink link = connection.link();
            if (link == null) {
                int read = tcpInput.read(target, isFirstTry ? timeoutMillis : millisLeft(start, timeoutMillis));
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

    private void sleep(ConnectionLink link, int timeoutMillis) throws IOException {
        link.requestReadWakeUp();
        if (!link.usesDoorbells()) {
            long nanos = timeoutMillis == 0 ? Long.MAX_VALUE : MILLISECONDS.toNanos(timeoutMillis);
            connection.waiters.await(this::isReadable, nanos, tcp);
        } else if (isReadable()) {
            link.cancelReadWakeUp();
        } else {
            receiveDoorbells(link, timeoutMillis);
        }
    }

    private void receiveDoorbells(ConnectionLink link, int timeoutMillis) throws IOException {
        try {
            if (tcp.read(doorbells.clear(), timeoutMillis) < 0 && !isShut()) link.onTcpEnded();
        } catch (InterruptedIOException | ClosedChannelException own) {
            throw own;
        } catch (IOException failure) {
            if (connection.isClosed() || tcp.socket.isClosed()) throw failure;
            link.onTcpEnded();
        }
    }

    /** Takes the doorbells out of the socket for a selector, unless the program is reading. */
    void pollDoorbells(ConnectionLink link) {
        if (!lock.tryLock()) return;
        try {
            if (link.usesDoorbells() && !tcp.isBlocking()) receiveDoorbells(link, 0);
        } catch (IOException _) {
            // The channel has been closed, which cancels its keys.
        } finally {
            lock.unlock();
        }
        // Another selector may be asleep, and wait for the same doorbell.
        if (connection.waiters.hasSeveralKeys()) connection.waiters.signal();
    }

    /** Takes a selector's request for a doorbell back, unless a blocked reader or another selector may rely on that request. */
    void cancelDoorbell() {
        ConnectionLink link = connection.link();
        if (link == null || connection.waiters.hasSeveralKeys() || !lock.tryLock()) return;
        try {
            link.cancelReadWakeUp();
        } finally {
            lock.unlock();
        }
        if (connection.waiters.hasSeveralKeys()) connection.waiters.signal(); // One has registered meanwhile.
    }

    /** Returns whether a read would end at once for a reason that the TCP socket may not show. */
    boolean isReadable() {
        ConnectionLink link = connection.link();
        return (link != null ? link.isReadable() : tcpInput.hasEnded()) || readAhead.size() > 0 || isShut();
    }

    /** Returns how many unread bytes are outside the TCP socket. */
    int bufferedBytes() {
        ConnectionLink link = connection.link();
        return readAhead.size() + (link == null ? 0 : link.available());
    }

    int available() throws IOException {
        connection.checkOpen();
        if (isShut()) return 0;
        int onTcp = connection.link() == null ? tcpInput.available() : 0;
        return connection.link() == null ? onTcp : bufferedBytes();
    }

    boolean isShut() {
        return tcpInput.isShut();
    }

    void shutdown() throws IOException {
        connection.tcpOutput.awaitEndOfPause();
        connection.checkOpen();
        tcpInput.shutdown();
        connection.waiters.signal();
    }
}
