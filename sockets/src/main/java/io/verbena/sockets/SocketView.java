package io.verbena.sockets;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.nio.ByteBuffer;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.SocketChannel;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What {@link SocketChannel#socket} returns. All that does not concern the bytes goes to the view of the JDK's channel. */
@SuppressWarnings("UnsynchronizedOverridesSynchronized")
final class SocketView extends Socket {
    private final UpgradableSocketChannel channel;
    private final Socket socket;
    private final SocketStreams.Source streams = new Streams();
    private volatile int timeoutMillis;

    private SocketView(UpgradableSocketChannel channel) throws SocketException {
        super((SocketImpl) null);
        this.channel = channel;
        this.socket = channel.tcp.socket;
    }

    static Socket of(UpgradableSocketChannel channel) {
        try {
            return new SocketView(channel);
        } catch (SocketException impossible) {
            throw new AssertionError("A socket without an implementation opens nothing", impossible);
        }
    }

    @Override
    public SocketChannel getChannel() {
        return channel;
    }

    @Override
    public void connect(SocketAddress remote) throws IOException {
        connect(remote, 0);
    }

    @Override
    public void connect(SocketAddress remote, int timeout) throws IOException {
        try {
            socket.connect(remote, timeout);
        } catch (IOException failure) {
            throw channel.closeAfter(failure);
        }
        channel.adoptIfConnected();
    }

    private SocketConnection connection() throws IOException {
        if (isClosed()) throw new SocketException("Socket is closed");
        if (!isConnected()) throw new SocketException("Socket is not connected");
        return channel.connection();
    }

    @Override
    public InputStream getInputStream() throws IOException {
        if (connection().input.isShut()) throw new SocketException("Socket input is shutdown");
        return SocketStreams.input(streams);
    }

    @Override
    public OutputStream getOutputStream() throws IOException {
        if (connection().output.isShut()) throw new SocketException("Socket output is shutdown");
        return SocketStreams.output(streams);
    }

    @Override
    public void sendUrgentData(int data) throws IOException {
        channel.connection().output.sendUrgentData(data);
    }

    @Override
    public void shutdownInput() throws IOException {
        connection().input.shutdown();
    }

    @Override
    public void shutdownOutput() throws IOException {
        connection().output.shutdown();
    }

    @Override
    public boolean isInputShutdown() {
        SocketConnection connection = channel.connectionIfAny();
        return connection != null && connection.input.isShut();
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }

    @Override
    public boolean isClosed() {
        return !channel.isOpen();
    }

    @Override
    public void setSoTimeout(int timeout) throws SocketException {
        if (isClosed()) throw new SocketException("Socket is closed");
        if (timeout < 0) throw new IllegalArgumentException("timeout < 0");
        timeoutMillis = timeout;
    }

    @Override
    public int getSoTimeout() throws SocketException {
        if (isClosed()) throw new SocketException("Socket is closed");
        return timeoutMillis;
    }

    @Override
    public void setTcpNoDelay(boolean on) throws SocketException {
        channel.tcp.setNoDelay(on);
    }

    @Override
    public boolean getTcpNoDelay() throws SocketException {
        return channel.tcp.noDelay();
    }

    @Override
    public <T> Socket setOption(SocketOption<T> option, T value) throws IOException {
        channel.setOption(option, value);
        return this;
    }

    @Override
    public <T> T getOption(SocketOption<T> option) throws IOException {
        return channel.getOption(option);
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return socket.supportedOptions();
    }

    @Override
    public void bind(@Nullable SocketAddress local) throws IOException {
        socket.bind(local);
    }

    @Override
    public @Nullable InetAddress getInetAddress() {
        return socket.getInetAddress();
    }

    @Override
    public InetAddress getLocalAddress() {
        return socket.getLocalAddress();
    }

    @Override
    public int getPort() {
        return socket.getPort();
    }

    @Override
    public int getLocalPort() {
        return socket.getLocalPort();
    }

    @Override
    public @Nullable SocketAddress getRemoteSocketAddress() {
        return socket.getRemoteSocketAddress();
    }

    @Override
    public @Nullable SocketAddress getLocalSocketAddress() {
        return socket.getLocalSocketAddress();
    }

    @Override
    public void setSoLinger(boolean on, int seconds) throws SocketException {
        socket.setSoLinger(on, seconds);
    }

    @Override
    public int getSoLinger() throws SocketException {
        return socket.getSoLinger();
    }

    @Override
    public void setOOBInline(boolean on) throws SocketException {
        socket.setOOBInline(on);
    }

    @Override
    public boolean getOOBInline() throws SocketException {
        return socket.getOOBInline();
    }

    @Override
    public void setSendBufferSize(int bytes) throws SocketException {
        socket.setSendBufferSize(bytes);
    }

    @Override
    public int getSendBufferSize() throws SocketException {
        return socket.getSendBufferSize();
    }

    @Override
    public void setReceiveBufferSize(int bytes) throws SocketException {
        socket.setReceiveBufferSize(bytes);
    }

    @Override
    public int getReceiveBufferSize() throws SocketException {
        return socket.getReceiveBufferSize();
    }

    @Override
    public void setKeepAlive(boolean on) throws SocketException {
        socket.setKeepAlive(on);
    }

    @Override
    public boolean getKeepAlive() throws SocketException {
        return socket.getKeepAlive();
    }

    @Override
    public void setTrafficClass(int value) throws SocketException {
        socket.setTrafficClass(value);
    }

    @Override
    public int getTrafficClass() throws SocketException {
        return socket.getTrafficClass();
    }

    @Override
    public void setReuseAddress(boolean on) throws SocketException {
        socket.setReuseAddress(on);
    }

    @Override
    public boolean getReuseAddress() throws SocketException {
        return socket.getReuseAddress();
    }

    @Override
    public boolean isConnected() {
        return socket.isConnected();
    }

    @Override
    public boolean isBound() {
        return socket.isBound();
    }

    @Override
    public boolean isOutputShutdown() {
        SocketConnection connection = channel.connectionIfAny();
        return connection != null && connection.output.isShut();
    }

    @Override
    public String toString() {
        return socket.toString();
    }

    private final class Streams implements SocketStreams.Source {
        @Override
        public int read(ByteBuffer target) throws IOException {
            checkBlocking();
            return channel.read(target, timeoutMillis);
        }

        @Override
        public int available() throws IOException {
            return channel.connection().input.available();
        }

        @Override
        public void write(ByteBuffer source) throws IOException {
            checkBlocking();
            channel.write(source);
        }

        private void checkBlocking() {
            if (channel.isOpen() && !channel.isBlocking()) throw new IllegalBlockingModeException();
        }

        @Override
        public void close() throws IOException {
            channel.close();
        }
    }
}
