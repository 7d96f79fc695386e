package io.verbena.sockets;

import java.io.IOException;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketOption;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A channel around one of the JDK's, which keeps the addresses and the options, and the bytes until they leave TCP. */
final class UpgradableSocketChannel extends SocketChannel {
    final SocketChannel socket;
    final TcpSocket tcp;
    final ReadinessWaiters waiters = new ReadinessWaiters();

    private final SocketUpgrader upgrader;
    private final Object stateLock = new Object();
    private volatile @Nullable SocketConnection connection;
    private @Nullable Socket view;
    private @Nullable BlockingLockCalls blockingLockCalls;

    UpgradableSocketChannel(SelectorProvider provider, SocketUpgrader upgrader, SocketChannel socket) {
        super(provider);
        this.upgrader = upgrader;
        this.socket = socket;
        this.tcp = new TcpSocket.OfChannel(socket);
    }

    /** A connection that the options leave out keeps the JDK's channel, and with that the JDK's {@code sendfile}. */
    static SocketChannel ofAccepted(SelectorProvider provider, SocketUpgrader upgrader, SocketChannel accepted) {
        var channel = new UpgradableSocketChannel(provider, upgrader, accepted);
        var connection = new SocketConnection(channel.tcp, channel.waiters, upgrader);
        channel.connection = connection;
        return upgrader.onAccepted(connection) ? channel : accepted;
    }

    @Nullable
    SocketConnection connectionIfAny() {
        return connection;
    }

    SocketConnection connection() throws ClosedChannelException {
        SocketConnection current = connection;
        if (current == null) current = adoptIfConnected();
        if (!isOpen()) throw new ClosedChannelException();
        if (current == null) throw new NotYetConnectedException();
        return current;
    }

    /** Another thread may find the socket connected before the connecting thread has returned, so either can come first. */
    @Nullable
    SocketConnection adoptIfConnected() {
        ClientUpgrade upgrade;
        synchronized (stateLock) {
            if (connection != null || !isOpen() || !socket.isConnected()) return connection;
            var made = new SocketConnection(tcp, waiters, upgrader);
            upgrade = upgrader.onConnected(made);
            connection = made;
        }
        waiters.signal();
        if (upgrade != null) upgrade.start();
        return connection;
    }

    /** Closes this channel if the failure has closed the JDK's channel, or would have. Returns the failure. */
    IOException closeAfter(IOException failure) {
        try {
            if (isOpen() && (failure instanceof ClosedByInterruptException || !socket.isOpen())) close();
        } catch (IOException second) {
            failure.addSuppressed(second);
        }
        return failure;
    }

    @Override
    public boolean connect(SocketAddress remote) throws IOException {
        try {
            return onConnecting(socket.connect(remote));
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    @Override
    public boolean finishConnect() throws IOException {
        try {
            return onConnecting(socket.finishConnect());
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    private boolean onConnecting(boolean isConnected) {
        if (isConnected) adoptIfConnected();
        return isConnected;
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        return read(target, 0);
    }

    int read(ByteBuffer target, int timeoutMillis) throws IOException {
        Objects.requireNonNull(target);
        ConnectionInput input = connection().input;
        checkWritable(target);
        try {
            if (timeoutMillis == 0 && BlockingLockCalls.isNeeded(this, target))
                return blockingLockCalls().read(input, target);
            return input.read(target, timeoutMillis);
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    @Override
    public long read(ByteBuffer[] targets, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, targets.length);
        ConnectionInput input = connection().input;
        for (int i = offset; i < offset + length; i++) checkWritable(targets[i]);
        try {
            return input.read(targets, offset, length);
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    /** Hold the blocking lock. */
    private BlockingLockCalls blockingLockCalls() {
        if (blockingLockCalls == null) blockingLockCalls = new BlockingLockCalls(this);
        return blockingLockCalls;
    }

    private static void checkWritable(ByteBuffer target) {
        if (target.isReadOnly()) throw new IllegalArgumentException("Read-only buffer");
    }

    @Override
    public int write(ByteBuffer source) throws IOException {
        Objects.requireNonNull(source);
        try {
            if (BlockingLockCalls.isNeeded(this, source))
                return blockingLockCalls().write(connection(), source);
            return connection().output.write(source);
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    @Override
    public long write(ByteBuffer[] sources, int offset, int length) throws IOException {
        Objects.checkFromIndexSize(offset, length, sources.length);
        try {
            return connection().output.write(sources, offset, length);
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    @Override
    public SocketChannel shutdownInput() throws IOException {
        connection().input.shutdown();
        return this;
    }

    @Override
    public SocketChannel shutdownOutput() throws IOException {
        connection().output.shutdown();
        return this;
    }

    @Override
    public SocketChannel bind(@Nullable SocketAddress local) throws IOException {
        socket.bind(local);
        return this;
    }

    @Override
    public <T> SocketChannel setOption(SocketOption<T> option, T value) throws IOException {
        if (option.equals(StandardSocketOptions.TCP_NODELAY) && value instanceof Boolean on && isOpen())
            tcp.setNoDelay(on);
        else socket.setOption(option, value);
        return this;
    }

    @Override
    public <T> T getOption(SocketOption<T> option) throws IOException {
        T value = socket.getOption(option);
        return option.equals(StandardSocketOptions.TCP_NODELAY) ? option.type().cast(tcp.noDelay()) : value;
    }

    @Override
    public Socket socket() {
        synchronized (stateLock) {
            if (view == null) view = SocketView.of(this);
            return view;
        }
    }

    @Override
    protected void implConfigureBlocking(boolean isBlocking) throws IOException {
        socket.configureBlocking(isBlocking);
    }

    @Override
    protected void implCloseSelectableChannel() throws IOException {
        SocketConnection current;
        synchronized (stateLock) {
            current = connection;
        }
        if (current != null) current.close();
        else socket.close();
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return socket.supportedOptions();
    }

    @Override
    public boolean isConnected() {
        return socket.isConnected();
    }

    @Override
    public boolean isConnectionPending() {
        return socket.isConnectionPending();
    }

    @Override
    public @Nullable SocketAddress getLocalAddress() throws IOException {
        return socket.getLocalAddress();
    }

    @Override
    public @Nullable SocketAddress getRemoteAddress() throws IOException {
        return socket.getRemoteAddress();
    }

    @Override
    public String toString() {
        return socket.toString();
    }
}
