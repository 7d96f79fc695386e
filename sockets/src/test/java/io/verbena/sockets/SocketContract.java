package io.verbena.sockets;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * The base of the suites that hold our sockets to the JDK's behaviour. Each test runs unchanged on every {@link SocketImplementation},
 * and on those that upgrade it fails if a byte of it goes by TCP.
 */
@ParameterizedClass
@EnumSource(SocketImplementation.class)
abstract class SocketContract {
    static final int MORE_THAN_BUFFERS = 24 << 20;

    private static final int BYTES_FOR_UPGRADE = 64 << 10;
    private static final int PIECES = 8;

    @Parameter
    SocketImplementation implementation;

    SocketHost clientHost;
    SocketHost serverHost;

    private final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();
    private long upgrades;
    private long tcpBytesOfSetUp;

    record Pair<T>(T client, T server) {}

    @BeforeEach
    void openHosts() {
        clientHost = closeLater(implementation.newHost());
        serverHost = closeLater(implementation.newHost());
    }

    @AfterEach
    void checkPathAndClose() throws Exception {
        long tcpBytes = tcpBytes();
        while (!resources.isEmpty()) resources.removeLast().close();
        if (implementation.upgrades() && upgrades > 0) assertThat(tcpBytes).isEqualTo(tcpBytesOfSetUp);
        if (!implementation.upgrades())
            assertThat(clientHost.count("connections.upgraded")).isZero();
    }

    private long tcpBytes() {
        return clientHost.count("bytes.tcp") + serverHost.count("bytes.tcp");
    }

    <T extends AutoCloseable> T closeLater(T resource) {
        resources.add(resource);
        return resource;
    }

    Selector openSelector() throws IOException {
        return closeLater(serverHost.provider.openSelector());
    }

    Pair<SocketChannel> channels() throws Exception {
        ServerSocketChannel listener = closeLater(serverHost.listen());
        TestWaits.Call<SocketChannel> accepting = TestWaits.start(listener::accept);
        var pair = new Pair<>(closeLater(clientHost.connect(listener)), closeLater(accepting.result()));
        upgrade(pair.client.socket(), pair.server.socket());
        return pair;
    }

    Pair<Socket> sockets() throws Exception {
        ServerSocket listener =
                closeLater(serverHost.serverSockets.createServerSocket(0, 0, InetAddress.getLoopbackAddress()));
        TestWaits.Call<Socket> accepting = TestWaits.start(listener::accept);
        Socket client = closeLater(clientHost.sockets.createSocket(listener.getInetAddress(), listener.getLocalPort()));
        var pair = new Pair<>(client, closeLater(accepting.result()));
        upgrade(pair.client, pair.server);
        return pair;
    }

    /** Makes the connection busy enough for every kind of upgrade, and waits for that. */
    private void upgrade(Socket client, Socket server) throws IOException {
        long before = tcpBytes();
        for (int i = 0; i < PIECES; i++) {
            client.getOutputStream().write(new byte[BYTES_FOR_UPGRADE / PIECES]);
            server.getInputStream().skipNBytes(BYTES_FOR_UPGRADE / PIECES);
        }
        if (!implementation.upgrades()) return;
        upgrades++;
        clientHost.awaitCount("connections.upgraded", upgrades);
        serverHost.awaitCount("connections.upgraded", upgrades);
        tcpBytesOfSetUp += tcpBytes() - before;
    }
}
