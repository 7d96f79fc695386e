package io.verbena.sockets;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;

/** The sockets of one process, as a test sees them: the JDK's, or ours with variables of their own. */
final class SocketHost implements AutoCloseable {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    static final SocketHost PLAIN = new SocketHost();

    final SocketUpgrader upgrader;
    final SelectorProvider provider;
    final SocketFactory sockets;
    final ServerSocketFactory serverSockets;
    final List<String> log = new CopyOnWriteArrayList<>();

    private SocketHost() {
        upgrader = null;
        provider = SelectorProvider.provider();
        sockets = SocketFactory.getDefault();
        serverSockets = ServerSocketFactory.getDefault();
    }

    SocketHost(Map<String, String> variables) {
        upgrader = new SocketUpgrader(JdkSockets.PUBLIC, new SocketsOptions(variables), log::add);
        provider = new VerbenaSelectorProvider(upgrader);
        sockets = new VerbenaSocketFactory(upgrader);
        serverSockets = new VerbenaServerSocketFactory(upgrader);
    }

    long count(String counter) {
        return upgrader == null ? 0 : upgrader.counters.snapshot().get(counter);
    }

    void awaitCount(String counter, long value) {
        TestWaits.until(
                () -> count(counter) >= value,
                () -> counter + " = " + value + " in " + upgrader.counters.snapshot() + log);
    }

    ServerSocketChannel listen() throws IOException {
        return provider.openServerSocketChannel().bind(ANY_PORT);
    }

    SocketChannel connect(ServerSocketChannel listener) throws IOException {
        SocketChannel channel = provider.openSocketChannel();
        channel.connect(listener.getLocalAddress());
        return channel;
    }

    @Override
    public void close() {
        if (upgrader != null) upgrader.close();
    }
}
