package io.verbena.bench;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where the two ends of a comparison run.
 *
 * @param options those of {@code bench/two-hosts}, or null for loopback
 */
record BenchmarkNetwork(String name, @Nullable List<String> options) {
    static final BenchmarkNetwork LOOPBACK = new BenchmarkNetwork("loopback", null);
    static final BenchmarkNetwork NAMESPACES = new BenchmarkNetwork("namespaces", List.of());
    static final BenchmarkNetwork LOSSY = new BenchmarkNetwork("1 % loss", List.of("--loss", "1"));
    static final BenchmarkNetwork LOSSY_AND_LONG =
            new BenchmarkNetwork("1 % loss and 1 ms each way", List.of("--loss", "1", "--delay", "1"));

    private static final String PORT = "7000";

    boolean isLoopback() {
        return options == null;
    }

    /** Returns the command that runs this one at the near end. */
    List<String> command(List<String> near) {
        if (options == null) return near;
        String script = MeasurementFactory.ROOT.resolve("bench/two-hosts").toString();
        return Stream.of(List.of(script), options, near).flatMap(List::stream).toList();
    }

    /** Like {@link #command}, after a server has been started on the far host. Each gets the port after its words. */
    List<String> command(List<String> server, List<String> client, String beforeClientsPort) {
        String line = server.stream()
                .map(word -> "'" + word.replace("'", "'\\''") + "'")
                .collect(Collectors.joining(" ", "", " " + PORT));
        return command(Stream.of(List.of("--server", line, PORT), client, List.of(beforeClientsPort + PORT))
                .flatMap(List::stream)
                .toList());
    }
}
