package io.verbena.internal.runtime;

import io.verbena.internal.util.IpRoutes;
import io.verbena.internal.util.SocketSelector;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.nio.channels.Channel;
import java.nio.channels.SelectionKey;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The system's TCP. */
final class TcpSockets implements Sockets {
    private static final int BACKLOG = 4096;

    private @Nullable SocketWatcher watcher;

    private synchronized SocketWatcher watcher() throws IOException {
        if (watcher == null) watcher = new SocketWatcher();
        return watcher;
    }

    @Override
    public Listener listen(InetSocketAddress address, Runnable onReady) throws IOException {
        ServerSocketChannel socket = ServerSocketChannel.open();
        try {
            socket.bind(address, BACKLOG);
            return adopt(socket, onReady);
        } catch (IOException failure) {
            socket.close();
            throw failure;
        }
    }

    @Override
    public Listener adopt(ServerSocketChannel socket, Runnable onReady) throws IOException {
        return new TcpListener(socket, watcher().watch(socket), onReady);
    }

    @Override
    public Channel connect(InetSocketAddress address) throws IOException {
        return adopt(withoutDelay(SocketChannel.open()), address);
    }

    private static SocketChannel withoutDelay(SocketChannel socket) throws IOException {
        try {
            return socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
        } catch (IOException failure) {
            socket.close();
            throw failure;
        }
    }

    @Override
    public Channel adopt(SocketChannel socket, @Nullable InetSocketAddress target) throws IOException {
        try {
            socket.configureBlocking(false);
            if (target != null) socket.connect(target);
            return new TcpChannel(socket, watcher().watch(socket));
        } catch (IOException | RuntimeException failure) {
            socket.close();
            throw failure;
        }
    }

    @Override
    public List<InetAddress> resolve(String host) throws UnknownHostException {
        return List.of(InetAddress.getAllByName(host));
    }

    @Override
    public InetAddress localAddressFor(InetAddress peer) throws IOException {
        return IpRoutes.localAddressFor(peer);
    }

    @Override
    public synchronized void close() {
        if (watcher != null) watcher.close();
    }

    private final class TcpListener implements Listener {
        private final ServerSocketChannel socket;
        private final SocketSelector.Watch watch;
        private final InetSocketAddress address;

        TcpListener(ServerSocketChannel socket, SocketSelector.Watch watch, Runnable onReady) {
            this.socket = socket;
            this.watch = watch;
            this.address = (InetSocketAddress) socket.socket().getLocalSocketAddress();
            watch.onReady = onReady;
        }

        @Override
        public InetSocketAddress address() {
            return address;
        }

        @Override
        public @Nullable Channel accept() throws IOException {
            SocketChannel accepted = socket.accept();
            if (accepted != null) return adopt(withoutDelay(accepted), null);
            awaitAcceptable();
            return null;
        }

        @Override
        public void awaitAcceptable() {
            watch.await(SelectionKey.OP_ACCEPT);
        }

        @Override
        public void close() {
            watch.closeSocket();
        }
    }
}
