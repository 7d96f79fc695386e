package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;

import java.io.IOException;
import java.lang.ref.Cleaner;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.nio.channels.ClosedChannelException;
import org.jspecify.annotations.Nullable;

/**
 * One end of a connection, which begins on TCP and may move to a {@link ConnectionLink} while the program uses it. Sockets and
 * channels share this class. It throws as a channel does. Thread-safe.
 */
final class SocketConnection {
    private static final class Leaks {
        static final Cleaner CLEANER = Cleaner.create(BackgroundThreads.factory("cleaner"));
    }

    final TcpSocket tcp;
    final InetSocketAddress localAddress;
    final InetSocketAddress remoteAddress;
    final ReadinessWaiters waiters;
    final SocketCounters counters;
    final TcpInput tcpInput;
    final TcpOutput tcpOutput;
    final ConnectionInput input;
    final ConnectionOutput output;

    /** This end's part in the upgrade, while there is one to come. */
    volatile @Nullable PendingUpgrade pendingUpgrade;

    private volatile @Nullable ConnectionLink link;
    private volatile boolean isClosed;
    private Cleaner.@Nullable Cleanable closeIfLeaked;

    SocketConnection(TcpSocket tcp, ReadinessWaiters waiters, SocketUpgrader upgrader) {
        this.tcp = tcp;
        this.localAddress = tcp.localAddress();
        this.remoteAddress = tcp.remoteAddress();
        this.waiters = waiters;
        this.counters = upgrader.counters;
        this.tcpInput = new TcpInput(this);
        this.tcpOutput = new TcpOutput(this);
        this.input = new ConnectionInput(this, new AdaptiveSpinner(upgrader.options.spinNanos));
        this.output = new ConnectionOutput(this, new AdaptiveSpinner(upgrader.options.spinNanos));
    }

    /** Returns null while the connection is on TCP. */
    @Nullable
    ConnectionLink link() {
        return link;
    }

    /** Returns false if the connection has closed. The JDK closes a socket that the program has dropped, and so does this. */
    synchronized boolean tryMoveTo(ConnectionLink next) {
        if (isClosed) return false;
        closeIfLeaked = Leaks.CLEANER.register(this, closer(next));
        link = next;
        return true;
    }

    private static Runnable closer(ConnectionLink link) {
        return () -> link.close(false);
    }

    boolean isClosed() {
        return isClosed;
    }

    void checkOpen() throws ClosedChannelException {
        if (isClosed) throw new ClosedChannelException();
    }

    void onTcpTraffic(long bytes) {
        PendingUpgrade upgrade = pendingUpgrade;
        if (upgrade != null) upgrade.onTraffic(bytes);
    }

    /** Returns what a selector should ask of the TCP socket, for a key with this interest. */
    int tcpInterest(int interest) {
        ConnectionLink current = link;
        if (current != null) return current.usesDoorbells() ? interest & OP_READ : 0;
        return interest & (tcpOutput.isHeldBack() ? OP_READ : OP_READ | OP_WRITE);
    }

    /** Returns the operations that are ready, given those that a selector has found ready on the TCP socket. */
    int onTcpReady(int tcpOps) {
        boolean hasInput = (tcpOps & OP_READ) != 0;
        boolean mayBeMarker = hasInput && tcpInput.expectsMarker();
        if (mayBeMarker) tcpInput.pollMarker();
        ConnectionLink current = link;
        if (current != null && hasInput) input.pollDoorbells(current);
        if (current != null) return readyOps(OP_READ | OP_WRITE);
        return mayBeMarker ? (tcpOps & ~OP_READ) | readyOps(OP_READ) : tcpOps;
    }

    /** Returns whether a selector has to ask {@link #readyOps}, because the TCP socket does not show everything. */
    boolean needsPolling() {
        return link != null || input.isReadable();
    }

    /** Returns those of the operations that are ready apart from the TCP socket. */
    int readyOps(int interest) {
        ConnectionLink current = link;
        boolean isReadable = (interest & OP_READ) != 0 && input.isReadable();
        boolean isWritable = (interest & OP_WRITE) != 0 && current != null && (current.isWritable() || output.isShut());
        return (isReadable ? OP_READ : 0) | (isWritable ? OP_WRITE : 0);
    }

    void close() throws IOException {
        tcpOutput.awaitEndOfPause();
        Cleaner.Cleanable cleanable;
        synchronized (this) {
            if (isClosed) return;
            isClosed = true;
            cleanable = closeIfLeaked;
        }
        try (Socket socket = tcp.socket) {
            ConnectionLink current = link;
            if (current != null) current.close(resets(socket));
            if (cleanable != null) cleanable.clean();
        } finally {
            waiters.signal();
            tcpInput.onClosed();
            PendingUpgrade upgrade = pendingUpgrade;
            if (upgrade != null) upgrade.onClosed();
        }
    }

    private boolean resets(Socket socket) {
        try {
            return socket.getSoLinger() == 0 || (tcp.resetsForUnreadInput() && input.bufferedBytes() > 0);
        } catch (SocketException _) {
            return input.bufferedBytes() > 0; // An interrupt has closed the JDK's channel already.
        }
    }
}
