package io.verbena.sockets;

import java.io.IOException;
import java.net.ServerSocket;
import java.net.SocketAddress;
import java.net.SocketOption;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A listening channel around one of the JDK's. It advertises its port, and accepts channels that can leave TCP. */
final class UpgradableServerSocketChannel extends ServerSocketChannel {
    final ServerSocketChannel socket;

    private final SocketUpgrader upgrader;
    private final ListenerAdvertisement advertisement;
    private final ServerSocket view;

    UpgradableServerSocketChannel(SelectorProvider provider, SocketUpgrader upgrader, ServerSocketChannel socket) {
        super(provider);
        this.upgrader = upgrader;
        this.socket = socket;
        this.advertisement = new ListenerAdvertisement(upgrader);
        this.view = new ServerSocketView(this, upgrader);
    }

    @Override
    public ServerSocketChannel bind(@Nullable SocketAddress local, int backlog) throws IOException {
        socket.bind(local, backlog);
        onBound();
        return this;
    }

    void onBound() {
        advertisement.begin(socket.socket());
    }

    @Override
    public @Nullable SocketChannel accept() throws IOException {
        try {
            SocketChannel accepted = socket.accept();
            return accepted == null ? null : adopt(accepted);
        } finally {
            closeIfInterrupted();
        }
    }

    SocketChannel adopt(SocketChannel accepted) {
        return UpgradableSocketChannel.ofAccepted(provider(), upgrader, accepted);
    }

    /** An interrupt closes the JDK's channel, and this one has to follow. */
    void closeIfInterrupted() throws IOException {
        if (isOpen() && !socket.isOpen()) close();
    }

    @Override
    public <T> ServerSocketChannel setOption(SocketOption<T> option, T value) throws IOException {
        socket.setOption(option, value);
        return this;
    }

    @Override
    public ServerSocket socket() {
        return view;
    }

    @Override
    protected void implConfigureBlocking(boolean isBlocking) throws IOException {
        socket.configureBlocking(isBlocking);
    }

    @Override
    protected void implCloseSelectableChannel() throws IOException {
        advertisement.end();
        socket.close();
    }

    @Override
    public <T> T getOption(SocketOption<T> option) throws IOException {
        return socket.getOption(option);
    }

    @Override
    public Set<SocketOption<?>> supportedOptions() {
        return socket.supportedOptions();
    }

    @Override
    public @Nullable SocketAddress getLocalAddress() throws IOException {
        return socket.getLocalAddress();
    }

    @Override
    public String toString() {
        return socket.toString();
    }
}
