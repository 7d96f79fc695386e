package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/**
 * A blocking endpoint that listens on loopback, with plain sockets to act as its peers. Closing checks that every
 * buffer is back in the pool.
 */
final class LoopbackServer implements AutoCloseable {
    static final InetAddress ADDRESS = InetAddress.getLoopbackAddress();

    final Context context;
    final BlockingStreamEndpoint endpoint;
    final ServerStreamChannel listener;
    final ServerSocket plainListener = new ServerSocket(0, 50, ADDRESS);
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();

    LoopbackServer(ContextOptions.Builder options, StreamOptions.Builder streamOptions) throws IOException {
        context = Context.open(options.build());
        endpoint = BlockingStreamEndpoint.open(context, streamOptions.build());
        listener = endpoint.listen(new InetSocketAddress(ADDRESS, 0));
        listener.setAcceptTimeout(Testbed.PATIENCE);
        plainListener.setSoTimeout((int) Testbed.PATIENCE.toMillis());
    }

    LoopbackServer(ContextOptions.Builder options) throws IOException {
        this(options, PolledHost.options());
    }

    Socket plainClient() throws IOException {
        return keep(new Socket(ADDRESS, listener.address().getPort()));
    }

    Socket plainAccept() throws IOException {
        return keep(plainListener.accept());
    }

    private Socket keep(Socket socket) throws IOException {
        socket.setSoTimeout((int) Testbed.PATIENCE.toMillis());
        socket.setTcpNoDelay(true);
        sockets.add(socket);
        return socket;
    }

    /** Connects to the plain listener, on another thread. */
    Future<StreamChannel> dial(Hello hello) {
        return inBackground(() -> endpoint.connect("127.0.0.1", plainListener.getLocalPort(), hello));
    }

    static <T> Future<T> inBackground(Callable<T> action) {
        var task = new FutureTask<>(action);
        Thread.ofPlatform().daemon().start(task);
        return task;
    }

    /** Waits for the other end to close, by an end or a reset. */
    static void awaitClose(Socket socket) throws IOException {
        try {
            socket.getInputStream().readAllBytes();
        } catch (SocketException _) {
            // The peer has reset the connection. A timeout is no SocketException, and fails the test.
        }
    }

    /** Writes to a peer that does not read, until a write that times out has taken no byte. */
    static void fillEveryBuffer(StreamChannel channel) {
        channel.setWriteTimeout(Duration.ofMillis(300));
        ByteBuffer bytes = ByteBuffer.allocate(32 << 20);
        do assertThatThrownBy(() -> channel.write(bytes.clear())).isInstanceOf(SocketTimeoutException.class);
        while (bytes.position() > 0);
    }

    void awaitTurnedAway(int clients) {
        ProcessResources.await(() -> endpoint.counters().get("handshakes.turned_away") == clients);
        assertThat(endpoint.counters().get("handshakes.turned_away")).isEqualTo(clients);
        assertThat(leasedBytes()).isZero();
    }

    long leasedBytes() {
        return context.counters().get("pool.leased_bytes");
    }

    void assertServes() throws IOException {
        try (StreamChannel near =
                        endpoint.connect("127.0.0.1", listener.address().getPort());
                StreamChannel far = listener.accept()) {
            near.outputStream().write(5);
            assertThat(far.inputStream().read()).isEqualTo(5);
        }
    }

    static void assertCarries(StreamChannel channel, Socket plain) throws IOException {
        assertThat(channel.path().device()).isEqualTo("tcp");
        channel.outputStream().write(new byte[] {1, 2, 3});
        assertThat(plain.getInputStream().readNBytes(3)).containsExactly(1, 2, 3);
        plain.getOutputStream().write(new byte[] {4, 5});
        plain.shutdownOutput();
        assertThat(channel.inputStream().readAllBytes()).containsExactly(4, 5);
        channel.close();
        assertThat(plain.getInputStream().read()).isEqualTo(-1);
    }

    @Override
    public void close() throws IOException {
        try (plainListener;
                context) {
            for (Socket socket : sockets) socket.close();
        }
        assertThat(leasedBytes()).isZero();
    }
}
