package io.verbena.bench;

import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/**
 * Measures 200 idle streams on {@code shm}, with both ends in this process. With {@code pool} or {@code resident} it
 * prints the KiB of that memory per end. With {@code threads} or {@code cpu} it prints the threads added, or the CPU
 * percentage, for all streams together.
 */
public final class IdleStreamsBenchmark {
    private static final int STREAMS = 200;

    /** The default pool holds fewer ends than both sides of all streams make. */
    private static final long POOL_BYTES = 2L << 30;

    private static final Duration IDLE = Duration.ofSeconds(5);

    private IdleStreamsBenchmark() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        try (Context context = Context.open(
                ContextOptions.builder().device("shm").poolBytes(POOL_BYTES).build())) {
            BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context);
            ServerStreamChannel listener = endpoint.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            for (int i = 0; i < STREAMS; i++) {
                for (StreamChannel end : connect(endpoint, listener)) end.close();
            }
            double before = gauge(arguments[1], context);
            for (int i = 0; i < STREAMS; i++) connect(endpoint, listener);
            Thread.sleep(Duration.ofSeconds(1));
            System.out.println(
                    arguments[1].equals("cpu")
                            ? VerbsOverheadBenchmark.cpuPercentOver(IDLE)
                            : gauge(arguments[1], context) - before);
        }
    }

    private static List<StreamChannel> connect(BlockingStreamEndpoint endpoint, ServerStreamChannel listener)
            throws IOException {
        StreamChannel near = endpoint.connect("127.0.0.1", listener.address().getPort());
        StreamChannel far = listener.accept();
        near.outputStream().write(1);
        var _ = far.inputStream().read();
        return List.of(near, far);
    }

    private static double gauge(String name, Context context) throws IOException {
        System.gc();
        return switch (name) {
            case "pool" -> context.counters().get("pool.leased_bytes") / 1024.0 / (2 * STREAMS);
            case "resident" -> residentKibibytes() / (2 * STREAMS);
            default -> Thread.getAllStackTraces().size();
        };
    }

    private static double residentKibibytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmRSS"))
                .mapToDouble(line -> Double.parseDouble(line.replaceAll("\\D", "")))
                .sum();
    }
}
