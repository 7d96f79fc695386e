package io.verbena.sockets;

import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Stands behind a {@link Socket} of the program, and around one of the JDK's, which has the connection. */
final class VerbenaSocketImpl extends SocketImpl {
    private final SocketUpgrader upgrader;
    private final SocketStreams.Source streams = new Streams();
    private volatile TcpSocket tcp;
    private volatile @Nullable SocketConnection connection;
    private volatile int timeoutMillis;
    private boolean isClosed;

    VerbenaSocketImpl(SocketUpgrader upgrader, Socket unconnected) {
        this.upgrader = upgrader;
        this.tcp = new TcpSocket.OfSocket(unconnected);
    }

    /** The JDK's socket opens its descriptor on first use. */
    @Override
    protected void create(boolean isStream) {}

    @Override
    protected void bind(InetAddress host, int port) throws IOException {
        tcp.socket.bind(new InetSocketAddress(host, port));
    }

    @Override
    protected void connect(String host, int port) throws IOException {
        connect(new InetSocketAddress(host, port), 0);
    }

    @Override
    protected void connect(InetAddress host, int port) throws IOException {
        connect(new InetSocketAddress(host, port), 0);
    }

    @Override
    protected void connect(SocketAddress remote, int timeout) throws IOException {
        try {
            tcp.socket.connect(remote, timeout);
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
        ClientUpgrade upgrade;
        synchronized (this) {
            if (isClosed) throw new SocketException("Socket closed");
            var made = new SocketConnection(tcp, new ReadinessWaiters(), upgrader);
            upgrade = upgrader.onConnected(made);
            connection = made;
        }
        if (upgrade != null) upgrade.start();
    }

    /** Takes over an accepted socket, in place of the unconnected one. */
    synchronized void adopt(Socket accepted) throws IOException {
        tcp.socket.close();
        tcp = new TcpSocket.OfSocket(accepted);
        var made = new SocketConnection(tcp, new ReadinessWaiters(), upgrader);
        connection = made;
        upgrader.onAccepted(made);
    }

    private SocketConnection connection() throws SocketException {
        SocketConnection current = connection;
        if (current == null) throw new SocketException("Not connected");
        return current;
    }

    /**
     * Returns what a socket throws in place of this failure. The JDK's socket closes itself for an interrupt of a virtual
     * thread, and the program's socket does the same for an {@link InterruptedIOException}.
     */
    private IOException closeAfter(IOException failure) {
        SocketConnection current = connection;
        if (current == null) return failure;
        if (!current.isClosed()
                && tcp.socket.isClosed()
                && Thread.currentThread().isInterrupted()) return new InterruptedIOException();
        if (!(failure instanceof ClosedChannelException)) return failure;
        return new SocketException(current.output.isShut() && !current.isClosed() ? "Broken pipe" : "Socket closed");
    }

    @Override
    protected InputStream getInputStream() {
        return SocketStreams.input(streams);
    }

    @Override
    protected OutputStream getOutputStream() {
        return SocketStreams.output(streams);
    }

    @Override
    protected int available() throws IOException {
        return streams.available();
    }

    @Override
    protected void shutdownInput() throws IOException {
        try {
            connection().input.shutdown();
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    @Override
    protected void shutdownOutput() throws IOException {
        try {
            connection().output.shutdown();
        } catch (IOException failure) {
            throw closeAfter(failure);
        }
    }

    @Override
    protected boolean supportsUrgentData() {
        return true;
    }

    @Override
    protected void sendUrgentData(int data) throws IOException {
        connection().output.sendUrgentData(data);
    }

    @Override
    protected void close() throws IOException {
        SocketConnection current;
        synchronized (this) {
            isClosed = true;
            current = connection;
        }
        if (current != null) current.close();
        else tcp.socket.close();
    }

    @Override
    protected void listen(int backlog) throws IOException {
        throw new SocketException("Not a server socket");
    }

    @Override
    protected void accept(SocketImpl client) throws IOException {
        throw new SocketException("Not a server socket");
    }

    @Override
    protected @Nullable InetAddress getInetAddress() {
        return tcp.socket.getInetAddress();
    }

    @Override
    protected int getPort() {
        return tcp.socket.getPort();
    }

    @Override
    protected int getLocalPort() {
        return tcp.socket.getLocalPort();
    }

    @Override
    protected Set<SocketOption<?>> supportedOptions() {
        return tcp.socket.supportedOptions();
    }

    @Override
    protected <T> void setOption(SocketOption<T> option, T value) throws IOException {
        if (option.equals(StandardSocketOptions.TCP_NODELAY) && value instanceof Boolean on) tcp.setNoDelay(on);
        else tcp.socket.setOption(option, value);
    }

    @Override
    protected <T> T getOption(SocketOption<T> option) throws IOException {
        return option.equals(StandardSocketOptions.TCP_NODELAY)
                ? option.type().cast(tcp.noDelay())
                : tcp.socket.getOption(option);
    }

    /** Only {@link Socket} calls this method, with values of the right types. */
    @Override
    public void setOption(int option, Object value) throws SocketException {
        Socket socket = tcp.socket;
        switch (option) {
            case SO_TIMEOUT -> timeoutMillis = (Integer) value;
            case TCP_NODELAY -> tcp.setNoDelay((Boolean) value);
            case SO_LINGER ->
                socket.setSoLinger(value instanceof Integer, value instanceof Integer seconds ? seconds : 0);
            case SO_OOBINLINE -> socket.setOOBInline((Boolean) value);
            case SO_SNDBUF -> socket.setSendBufferSize((Integer) value);
            case SO_RCVBUF -> socket.setReceiveBufferSize((Integer) value);
            case SO_KEEPALIVE -> socket.setKeepAlive((Boolean) value);
            case IP_TOS -> socket.setTrafficClass((Integer) value);
            case SO_REUSEADDR -> socket.setReuseAddress((Boolean) value);
            default -> throw new SocketException("Unknown option " + option);
        }
    }

    @Override
    public Object getOption(int option) throws SocketException {
        Socket socket = tcp.socket;
        return switch (option) {
            case SO_TIMEOUT -> timeoutMillis;
            case TCP_NODELAY -> tcp.noDelay();
            case SO_LINGER -> socket.getSoLinger();
            case SO_OOBINLINE -> socket.getOOBInline();
            case SO_SNDBUF -> socket.getSendBufferSize();
            case SO_RCVBUF -> socket.getReceiveBufferSize();
            case SO_KEEPALIVE -> socket.getKeepAlive();
            case IP_TOS -> socket.getTrafficClass();
            case SO_REUSEADDR -> socket.getReuseAddress();
            case SO_BINDADDR -> socket.getLocalAddress();
            default -> throw new SocketException("Unknown option " + option);
        };
    }

    private final class Streams implements SocketStreams.Source {
        @Override
        public int read(ByteBuffer target) throws IOException {
            try {
                return connection().input.read(target, timeoutMillis);
            } catch (IOException failure) {
                throw closeAfter(failure);
            }
        }

        @Override
        public int available() throws IOException {
            try {
                return connection().input.available();
            } catch (IOException failure) {
                throw closeAfter(failure);
            }
        }

        @Override
        public void write(ByteBuffer source) throws IOException {
            try {
                connection().output.write(source);
            } catch (IOException failure) {
                throw closeAfter(failure);
            }
        }

        @Override
        public void close() throws IOException {
            VerbenaSocketImpl.this.close();
        }
    }
}
