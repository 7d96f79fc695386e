package io.verbena.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/**
 * Measures two busy-polled {@code SocketChannel}s, one on the {@link FarHost}, pinned as in {@code perf}. The arguments are the
 * seconds, {@code lat} or {@code bw}, and the size. It prints half a round trip in microseconds, or GiB/s.
 */
public final class SocketBenchmark {
    private SocketBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        boolean isPingPong = arguments[1].equals("lat");
        int size = Integer.parseInt(arguments[2]);
        try (ServerSocketChannel listener =
                FarHost.open(() -> ServerSocketChannel.open().bind(new InetSocketAddress(FarHost.farAddress(), 0)))) {
            var near = new TcpPeer(SocketChannel.open(listener.getLocalAddress()), size);
            var far = new TcpPeer(listener.accept(), size);
            BenchmarkTimer.startPeerThread(() -> {
                while (true) {
                    far.move(false);
                    if (isPingPong) far.move(true);
                }
            });
            double nanos = BenchmarkTimer.nanosPerOperation(
                    Double.parseDouble(arguments[0]), isPingPong ? 100 : 1, operations -> {
                        for (int i = 0; i < operations; i++) {
                            near.move(true);
                            if (isPingPong) near.move(false);
                        }
                    });
            System.out.println(isPingPong ? nanos / 2000 : size * 1e9 / nanos / (1 << 30));
        }
    }

    private record TcpPeer(SocketChannel socket, ByteBuffer buffer) {
        TcpPeer(SocketChannel socket, int size) throws IOException {
            this(socket, ByteBuffer.allocateDirect(size));
            socket.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
        }

        void move(boolean writes) {
            try {
                for (buffer.clear(); buffer.hasRemaining(); ) {
                    var _ = writes ? socket.write(buffer) : socket.read(buffer);
                }
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
