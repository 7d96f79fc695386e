package io.verbena.bench;

import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.multirail.MultirailOptions;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.function.IntToDoubleFunction;

/**
 * Prints the heap bytes that both ends of multirail allocate on {@code udp}. Measuring two message sizes separates the
 * cost per chunk from the cost per buffer.
 */
public final class MultirailAllocationBenchmark implements ChannelHandler {
    private static final int CHUNK_BYTES = 8192;
    private static final int FEW = 2;
    private static final int MANY = 130;
    private static final int ITERATIONS = 2000;

    private long results;

    private MultirailAllocationBenchmark() {}

    public static void main(String[] arguments) {
        ContextOptions options = ContextOptions.builder().device("udp").build();
        var handler = new MultirailAllocationBenchmark();
        try (Context first = Context.open(options);
                Context second = Context.open(options)) {
            MultirailEndpoint near = MultirailEndpoint.open(
                    first, MultirailOptions.builder().chunkBytes(CHUNK_BYTES).build(), handler);
            MultirailEndpoint far = MultirailEndpoint.open(second, handler);
            Channel there = near.connect(
                    "127.0.0.1",
                    far.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                            .getPort());
            while (far.channels().isEmpty()) {
                near.poll();
                far.poll();
            }
            Channel back = far.channels().getFirst();
            Lease message = first.lease(MANY * CHUNK_BYTES);
            Lease buffer = second.lease(MANY * CHUNK_BYTES);
            IntToDoubleFunction bytesPerMessage =
                    chunks -> AllocationMeter.bytesPerIteration(ITERATIONS, iterations -> {
                        for (int iteration = 0; iteration < iterations; iteration++) {
                            back.tryReceive(0, buffer);
                            there.trySend(0, message, 0, (long) chunks * CHUNK_BYTES);
                            for (long end = handler.results + 2; handler.results < end; far.poll()) near.poll();
                        }
                    });
            var _ = bytesPerMessage.applyAsDouble(FEW); // Warms up the per-buffer code before either size is measured.
            double many = bytesPerMessage.applyAsDouble(MANY);
            double few = bytesPerMessage.applyAsDouble(FEW);
            System.out.println(arguments[1].equals("chunk") ? Math.max(0, many - few) / (MANY - FEW) : few);
            there.abort();
            back.abort();
        }
    }

    @Override
    public void onReceived(Channel channel, long id, long size) {
        results++;
    }

    @Override
    public void onSent(Channel channel, long id) {
        results++;
    }
}
