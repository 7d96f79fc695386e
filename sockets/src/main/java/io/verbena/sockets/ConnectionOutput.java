package io.verbena.sockets;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The writing half of a {@link SocketConnection}, which sends to TCP or to the link, and waits for room on either. */
final class ConnectionOutput {
    /** Programs count on a socket to take a small write whole, so even in non-blocking mode such a write waits out a pause. */
    private static final int MAX_SMALL_WRITE_BYTES = 8 << 10;

    /** A sleeping reader is woken this far into a long write, so that both ends copy at once. */
    private static final int FLUSH_BYTES = 32 << 10;

    private final SocketConnection connection;
    private final TcpSocket tcp;
    private final TcpOutput tcpOutput;

    /** The program's writers take turns by this lock, which guards the rest. */
    private final ReentrantLock lock = new ReentrantLock();

    private final AdaptiveSpinner spinner;
    private final BooleanSupplier pollLink = this::pollLink;
    private final ByteBuffer doorbell = ByteBuffer.allocate(1);
    private final ByteBuffer[] single = {doorbell};

    ConnectionOutput(SocketConnection connection, AdaptiveSpinner spinner) {
        this.connection = connection;
        this.tcp = connection.tcp;
        this.tcpOutput = connection.tcpOutput;
        this.spinner = spinner;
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
        boolean isBlocking = tcp.isBlocking();
        long written = 0;
        while (true) {
            tcp.checkInterrupt(/* isWaiting= */ false);
            if (isShut() || connection.isClosed()) throw new AsynchronousCloseException();
            if (wanted == 0) return 0;
            ConnectionLink link = connection.link();
            if (link != null) written += writeLink(link, sources, offset, length);
            else written += tcpOutput.write(sources, offset, length, isBlocking || wanted <= MAX_SMALL_WRITE_BYTES);
            if (written == wanted) return written;
            if (link == null && connection.link() != null) continue;
            if (!isBlocking) return written;
            awaitRoom(link);
        }
    }

    private long writeLink(ConnectionLink link, ByteBuffer[] sources, int offset, int length) throws IOException {
        link.checkPeerReads();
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

    private void flush(ConnectionLink link) throws IOException {
        if (!link.flush()) return;
        try {
            tcp.write(doorbell.clear());
            connection.counters.doorbells.increment();
        } catch (InterruptedIOException | ClosedChannelException own) {
            throw own;
        } catch (IOException failure) {
            // A peer that has gone needs no doorbell, and the link tells the next write.
            if (tcp.socket.isClosed()) throw failure;
        }
    }

    private void awaitRoom(@Nullable ConnectionLink link) throws IOException {
        if (link == null) {
            connection.waiters.await(
                    () -> !tcpOutput.awaitsServersAnswer() || isShut() || connection.isClosed(), Long.MAX_VALUE, tcp);
        } else if (!spinner.spinUntil(pollLink)) {
            connection.waiters.await(() -> hasRoomElseRequestWakeUp(link), Long.MAX_VALUE, tcp);
        }
    }

    private boolean pollLink() {
        ConnectionLink link = Objects.requireNonNull(connection.link());
        link.poll();
        return link.isWritable();
    }

    /** A wake-up may be left over from an earlier wait, and uses the request up all the same. So each check renews it. */
    private boolean hasRoomElseRequestWakeUp(ConnectionLink link) {
        if (link.isWritable() || isShut()) return true;
        link.requestWriteWakeUp();
        return link.isWritable();
    }

    /**
     * A receiver drops urgent data unless it has set SO_OOBINLINE, and such a receiver takes no upgrade. So after the
     * upgrade, all that is left of this call is to find a peer that has gone, which is what programs use it for.
     */
    void sendUrgentData(int data) throws IOException {
        if (tcpOutput.tryBeginUrgentData() || connection.isClosed()) tcp.socket.sendUrgentData(data);
        else if (isShut()) throw new SocketException("Broken pipe");
        ConnectionLink link = connection.link();
        if (link != null) link.checkPeerOpen();
    }

    boolean isShut() {
        return tcpOutput.isShut();
    }

    void shutdown() throws IOException {
        tcpOutput.shutdown();
    }
}
