package io.verbena.sockets;

import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Stands behind a {@link ServerSocket} of the program, and around one of the JDK's, which listens. */
final class VerbenaServerSocketImpl extends SocketImpl {
    private final SocketUpgrader upgrader;
    private final ListenerAdvertisement advertisement;

    @SuppressWarnings("NullAway.Init") // A ServerSocket calls create() before anything else.
    private volatile ServerSocket socket;

    private @Nullable InetSocketAddress wantedAddress;

    VerbenaServerSocketImpl(SocketUpgrader upgrader) {
        this.upgrader = upgrader;
        this.advertisement = new ListenerAdvertisement(upgrader);
    }

    @Override
    protected void create(boolean isStream) throws IOException {
        socket = upgrader.jdk.newServerSocket();
    }

    /** The JDK's socket binds and listens in one call, and {@link #listen} always follows. */
    @Override
    protected void bind(InetAddress host, int port) {
        wantedAddress = new InetSocketAddress(host, port);
    }

    @Override
    protected void listen(int backlog) throws IOException {
        socket.bind(wantedAddress, backlog);
        advertisement.begin(socket);
    }

    /** The JDK's socket closes itself for an interrupt of a virtual thread, and the program's socket has to follow. */
    @Override
    protected void accept(SocketImpl client) throws IOException {
        if (!(client instanceof VerbenaSocketImpl own))
            throw new SocketException("Cannot accept into a " + client.getClass());
        try {
            own.adopt(socket.accept());
        } catch (SocketException failure) {
            Thread thread = Thread.currentThread();
            throw socket.isClosed() && thread.isVirtual() && thread.isInterrupted()
                    ? new InterruptedIOException()
                    : failure;
        }
    }

    @Override
    protected void close() throws IOException {
        advertisement.end();
        socket.close();
    }

    @Override
    protected @Nullable InetAddress getInetAddress() {
        return socket.getInetAddress();
    }

    @Override
    protected int getLocalPort() {
        return socket.getLocalPort();
    }

    @Override
    protected Set<SocketOption<?>> supportedOptions() {
        return socket.supportedOptions();
    }

    @Override
    protected <T> void setOption(SocketOption<T> option, T value) throws IOException {
        socket.setOption(option, value);
    }

    @Override
    protected <T> T getOption(SocketOption<T> option) throws IOException {
        return socket.getOption(option);
    }

    /** Only {@link ServerSocket} calls this method, with values of the right types. */
    @Override
    public void setOption(int option, Object value) throws SocketException {
        switch (option) {
            case SO_TIMEOUT -> socket.setSoTimeout((Integer) value);
            case SO_RCVBUF -> socket.setReceiveBufferSize((Integer) value);
            case SO_REUSEADDR -> socket.setReuseAddress((Boolean) value);
            default -> throw new SocketException("Unknown option " + option);
        }
    }

    @Override
    public Object getOption(int option) throws SocketException {
        try {
            return switch (option) {
                case SO_TIMEOUT -> socket.getSoTimeout();
                case SO_RCVBUF -> socket.getReceiveBufferSize();
                case SO_REUSEADDR -> socket.getReuseAddress();
                default -> throw new SocketException("Unknown option " + option);
            };
        } catch (IOException failure) {
            throw new SocketException(failure.getMessage(), failure);
        }
    }

    @Override
    protected void connect(String host, int port) throws SocketException {
        throw notConnected();
    }

    @Override
    protected void connect(InetAddress host, int port) throws SocketException {
        throw notConnected();
    }

    @Override
    protected void connect(SocketAddress remote, int timeout) throws SocketException {
        throw notConnected();
    }

    @Override
    protected InputStream getInputStream() throws SocketException {
        throw notConnected();
    }

    @Override
    protected OutputStream getOutputStream() throws SocketException {
        throw notConnected();
    }

    @Override
    protected int available() throws SocketException {
        throw notConnected();
    }

    @Override
    protected void sendUrgentData(int data) throws SocketException {
        throw notConnected();
    }

    private static SocketException notConnected() {
        return new SocketException("A server socket has no connection");
    }
}
