package io.verbena.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.DoubleSupplier;
import java.util.stream.Stream;

/**
 * A long-lived server and client of {@code ucx_perftest}, pinned and on 127.0.0.1. Their batch file is their standard
 * input, so both sleep until they are given the next test.
 */
final class UcxBatch {
    private static final String TEST_NAME = "run";
    private static final long TRIAL_ITERATIONS = 10_000;
    private static final long TRIAL_BYTES = 1L << 26;
    private static final int LISTEN_CHECKS = 1000;

    private final BenchmarkProcess server;
    private final BenchmarkProcess client;
    private int port;

    UcxBatch(UcxPerftest install, Map<String, String> environment) {
        List<Integer> processors = BenchmarkTimer.twoProcessors();
        String perftest = install.executable().toString();
        server = new BenchmarkProcess(() -> command(List.of(perftest), processors.getLast()), environment);
        client = new BenchmarkProcess(
                () -> command(List.of(perftest, "127.0.0.1", "-f", "-v"), processors.getFirst()), environment);
    }

    private List<String> command(List<String> start, int processor) {
        return Stream.concat(start.stream(), Stream.of("-p", "" + port, "-c", "" + processor, "-b", "/dev/stdin"))
                .toList();
    }

    /** Runs a rate test on TCP between two hosts, in processes of its own. Returns the microseconds per message. */
    static double runOnce(UcxPerftest install, BenchmarkNetwork network, String test, int size) {
        List<Integer> processors = BenchmarkTimer.twoProcessors();
        String perftest = install.executable().toString();
        List<String> client = new ArrayList<>(List.of(perftest, FarHost.FAR_ADDRESS, "-f", "-v", "-t", test));
        client.addAll(List.of("-s", "" + size, "-n", "" + 10 * TRIAL_ITERATIONS, "-c", "" + processors.getFirst()));
        List<String> command = network.command(List.of(perftest, "-c", "" + processors.getLast(), "-p"), client, "-p");
        String row = Subprocess.lastLineOf(command, Map.of("UCX_TLS", "tcp", "UCX_NET_DEVICES", "link0"));
        return 1e6 / Double.parseDouble(row.substring(row.lastIndexOf(',') + 1));
    }

    List<BenchmarkProcess> processes() {
        return List.of(client, server);
    }

    /** Returns a function that runs the test for about {@code seconds}, and gives the microseconds per operation. */
    DoubleSupplier timer(String test, int size, List<String> flags, double seconds) {
        return new DoubleSupplier() {
            private final double operationsPerIteration = test.endsWith("_lat") ? 2 : 1;

            // ucx_perftest takes a count and not a time, so each run estimates the count for the next.
            private long iterations = Math.min(TRIAL_ITERATIONS, TRIAL_BYTES / size);

            @Override
            public double getAsDouble() {
                double micros = run(test, size, flags, iterations);
                iterations = (long) Math.ceil(seconds * 1e6 / micros / operationsPerIteration);
                return micros;
            }
        };
    }

    private double run(String test, int size, List<String> flags, long iterations) {
        // Each test has new buffers and a new connection, and its warm-up pays for their page faults.
        long warmUp = Math.max(2, iterations / 5);
        String line = "%s -t %s -s %d -n %d -w %d %s"
                .formatted(TEST_NAME, test, size, iterations, warmUp, String.join(" ", flags))
                .strip();
        boolean isStarting = !server.isStarted();
        if (isStarting) port = freePort();
        server.send(line);
        for (int i = 0; isStarting && i < LISTEN_CHECKS && !isListening(port); i++) LockSupport.parkNanos(10_000_000);
        client.send(line);
        String row = client.receive(output -> output.startsWith(TEST_NAME + ","));
        // The last column is the overall message rate, and the fifth is the overall latency. One of them has few
        // digits.
        String[] columns = row.split(",", -1);
        double latency = Double.parseDouble(columns[4]);
        double rate = Double.parseDouble(columns[columns.length - 1]);
        return rate > 1000 * latency ? 1e6 / rate : latency;
    }

    /** The server treats the first connection as its client, so this check must not connect. */
    private static boolean isListening(int port) {
        try (Stream<String> sockets = Files.lines(Path.of("/proc/net/tcp"))) {
            return sockets.anyMatch(socket -> socket.contains(":%04X 00000000:0000 0A".formatted(port)));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static int freePort() {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
