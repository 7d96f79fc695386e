package io.verbena.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/**
 * Measures the bandwidth of one TCP connection with 1 MiB writes. The arguments are the seconds, {@code listen} or
 * {@code connect}, a host and a port.
 */
public final class TcpBandwidthBenchmark {
    private static final int MIB = 1 << 20;

    private TcpBandwidthBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        var address = new InetSocketAddress(arguments[2], Integer.parseInt(arguments[3]));
        ByteBuffer block = ByteBuffer.allocateDirect(MIB);
        if (arguments[1].equals("listen")) {
            try (ServerSocketChannel listener = ServerSocketChannel.open().bind(address);
                    SocketChannel socket = listener.accept()) {
                int read;
                do read = socket.read(block.clear());
                while (read >= 0);
            }
            return;
        }
        try (SocketChannel socket = SocketChannel.open(address)) {
            double nanos =
                    BenchmarkTimer.nanosPerOperation(Double.parseDouble(arguments[0]), 1, _ -> write(socket, block));
            System.out.println("{\"mib_per_s\":" + 1e9 / nanos + "}");
        }
    }

    private static void write(SocketChannel socket, ByteBuffer block) {
        try {
            socket.write(block.clear());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
