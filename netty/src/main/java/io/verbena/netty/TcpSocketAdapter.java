package io.verbena.netty;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketOption;
import java.net.StandardSocketOptions;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SocketChannel;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Presents a channel's TCP socket as the {@link Socket} that Netty's configuration classes expect. It remembers the
 * options that were set, because reconnecting as plain TCP needs a new socket with the same options.
 */
final class TcpSocketAdapter extends Socket {
    private final Map<SocketOption<?>, Object> options = new ConcurrentHashMap<>();
    private volatile SocketChannel current;
    private @Nullable SocketAddress boundTo;
    private boolean isHandedOver;

    TcpSocketAdapter(SocketChannel socket) {
        this.current = socket;
    }

    /** Passes ownership of the socket to the stream. A later call opens a new socket with the same options. */
    SocketChannel handOver() throws IOException {
        if (isHandedOver) renew();
        isHandedOver = true;
        return current;
    }

    private void renew() throws IOException {
        current = SocketChannel.open();
        try {
            for (SocketOption<?> option : options.keySet()) apply(option);
            // The old port may be in TIME_WAIT, so only the address is kept.
            if (boundTo instanceof InetSocketAddress local) current.bind(new InetSocketAddress(local.getAddress(), 0));
        } catch (IOException failure) {
            current.close();
            throw failure;
        }
    }

    private <T> void apply(SocketOption<T> option) throws IOException {
        current.setOption(option, option.type().cast(options.get(option)));
    }

    boolean resetsOnClose() {
        return Integer.valueOf(0).equals(options.get(StandardSocketOptions.SO_LINGER));
    }

    @Override
    public void bind(SocketAddress local) throws IOException {
        current.bind(local);
        boundTo = local;
    }

    @Override
    public @Nullable SocketAddress getLocalSocketAddress() {
        return current.socket().getLocalSocketAddress();
    }

    @Override
    public @Nullable SocketAddress getRemoteSocketAddress() {
        return current.socket().getRemoteSocketAddress();
    }

    @Override
    public void close() throws IOException {
        if (!isHandedOver) current.close();
    }

    private <T> void set(SocketOption<T> option, T value) throws SocketException {
        try {
            current.setOption(option, value);
        } catch (ClosedChannelException _) {
            // The stream closes the socket when the peer has gone, but the channel stays open until every byte has been
            // read.
        } catch (IOException failure) {
            throw new SocketException("Cannot set " + option, failure);
        }
        options.put(option, value);
    }

    /** After the socket has closed, returns the value that was last set, or {@code unset} if there was none. */
    private <T> T get(SocketOption<T> option, T unset) throws SocketException {
        try {
            return current.getOption(option);
        } catch (ClosedChannelException _) {
            return option.type().cast(options.getOrDefault(option, unset));
        } catch (IOException failure) {
            throw new SocketException("Cannot get " + option, failure);
        }
    }

    @Override
    public void setTcpNoDelay(boolean on) throws SocketException {
        set(StandardSocketOptions.TCP_NODELAY, on);
    }

    @Override
    public boolean getTcpNoDelay() throws SocketException {
        return get(StandardSocketOptions.TCP_NODELAY, false);
    }

    @Override
    public void setSoLinger(boolean on, int seconds) throws SocketException {
        set(StandardSocketOptions.SO_LINGER, on ? seconds : -1);
    }

    @Override
    public int getSoLinger() throws SocketException {
        return get(StandardSocketOptions.SO_LINGER, -1);
    }

    @Override
    public void setSendBufferSize(int bytes) throws SocketException {
        set(StandardSocketOptions.SO_SNDBUF, bytes);
    }

    @Override
    public int getSendBufferSize() throws SocketException {
        return get(StandardSocketOptions.SO_SNDBUF, 0);
    }

    @Override
    public void setReceiveBufferSize(int bytes) throws SocketException {
        set(StandardSocketOptions.SO_RCVBUF, bytes);
    }

    @Override
    public int getReceiveBufferSize() throws SocketException {
        return get(StandardSocketOptions.SO_RCVBUF, 0);
    }

    @Override
    public void setKeepAlive(boolean on) throws SocketException {
        set(StandardSocketOptions.SO_KEEPALIVE, on);
    }

    @Override
    public boolean getKeepAlive() throws SocketException {
        return get(StandardSocketOptions.SO_KEEPALIVE, false);
    }

    @Override
    public void setTrafficClass(int value) throws SocketException {
        set(StandardSocketOptions.IP_TOS, value);
    }

    @Override
    public int getTrafficClass() throws SocketException {
        return get(StandardSocketOptions.IP_TOS, 0);
    }

    @Override
    public void setReuseAddress(boolean on) throws SocketException {
        set(StandardSocketOptions.SO_REUSEADDR, on);
    }

    @Override
    public boolean getReuseAddress() throws SocketException {
        return get(StandardSocketOptions.SO_REUSEADDR, false);
    }
}
