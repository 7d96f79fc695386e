package io.verbena.bench;

import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamHandler;
import io.verbena.stream.StreamSocket;
import io.verbena.transport.Context;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Prints the heap bytes allocated per write and read on a polled stream, alternating small and large writes. */
public final class StreamAllocationBenchmark implements StreamHandler {
    private static final int ITERATIONS = 100_000;

    private final List<StreamSocket> ends = new ArrayList<>();
    private final ByteBuffer bytes = ByteBuffer.allocateDirect(20_000);

    private StreamAllocationBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        try (Context context = Context.open()) {
            var benchmark = new StreamAllocationBenchmark();
            StreamEndpoint endpoint = StreamEndpoint.open(context);
            InetSocketAddress server = endpoint.listen(
                            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), benchmark)
                    .address();
            endpoint.connect("127.0.0.1", server.getPort(), benchmark);
            while (benchmark.ends.size() < 2) endpoint.poll();
            System.out.println(AllocationMeter.bytesPerIteration(ITERATIONS, iterations -> {
                for (int iteration = 0; iteration < iterations; iteration++)
                    benchmark.move(endpoint, iteration % 2 == 0 ? Long.BYTES : benchmark.bytes.capacity());
            }));
        }
    }

    private void move(StreamEndpoint endpoint, int size) {
        try {
            for (bytes.clear().limit(size); bytes.hasRemaining(); endpoint.poll())
                ends.getFirst().write(bytes);
            for (bytes.flip(); bytes.hasRemaining(); endpoint.poll())
                ends.getLast().read(bytes);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void onConnected(StreamSocket socket) {
        ends.add(socket);
    }

    @Override
    public void onReadable(StreamSocket socket) {}
}
