package io.verbena.bench;

import io.verbena.internal.util.ThreadPinning;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** One installation of {@code ucx_perftest}, run with both ends pinned, on 127.0.0.1. */
record UcxPerftest(Path folder, String version) {
    /** @param label distinguishes this configuration from the default in a measurement's name */
    record UcxConfig(String label, Map<String, String> environment, List<String> flags) {}

    static final UcxConfig SHARED_MEMORY = new UcxConfig("", Map.of("UCX_TLS", "sm,self"), List.of());

    /** Sends large messages through UCX's shared buffers too. By default the kernel copies them. */
    static final UcxConfig EAGER =
            new UcxConfig(", eager", Map.of("UCX_TLS", "sm,self", "UCX_RNDV_THRESH", "inf"), List.of());

    /** Receives a stream's bytes in place, without a copy. */
    static final UcxConfig IN_PLACE =
            new UcxConfig(", in place", SHARED_MEMORY.environment, List.of("-r", "recv_data"));

    static final UcxConfig TCP = new UcxConfig("", Map.of("UCX_TLS", "tcp", "UCX_NET_DEVICES", "lo"), List.of());

    private static final String PERFTEST = "ucx_perftest";
    private static final long TRIAL_ITERATIONS = 30_000;
    private static final long TRIAL_BYTES = 1L << 28;
    private static final long MAX_WARM_UP_ITERATIONS = 10_000;
    private static final int LISTEN_CHECKS = 1000;

    static List<UcxPerftest> find(List<Path> prefixes) {
        for (Path prefix : prefixes) {
            if (!Files.isExecutable(prefix.resolve("bin").resolve(PERFTEST))) {
                throw new IllegalArgumentException(
                        prefix + " has no bin/ucx_perftest. Give the folder that UCX is installed in.");
            }
        }
        Stream<Path> onPath = Arrays.stream(
                        System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                .map(Path::of)
                .filter(folder -> Files.isExecutable(folder.resolve(PERFTEST)))
                .limit(1);
        return Stream.concat(onPath, prefixes.stream().map(prefix -> prefix.resolve("bin")))
                .map(folder -> new UcxPerftest(folder, versionIn(folder)))
                .toList();
    }

    private static String versionIn(Path folder) {
        try (var info = new Subprocess(List.of(folder.resolve("ucx_info").toString(), "-v"), Map.of())) {
            return info.awaitLines().getFirst().replaceAll("[^0-9.]", "");
        }
    }

    /** @param tailMicros the 99.9th percentile of the last 2,048 iterations, which are all that UCX keeps */
    record UcxResult(double meanMicros, double tailMicros) {}

    /** {@code ucx_perftest} takes a count and not a time, so a short trial run estimates the count. */
    long iterationsFor(UcxConfig config, String test, int size, double seconds) {
        double trialMicros = run(config, test, size, Math.min(TRIAL_ITERATIONS, TRIAL_BYTES / size)).meanMicros;
        double messagesPerIteration = test.endsWith("_lat") ? 2 : 1;
        return Math.max(1, (long) (seconds * 1e6 / trialMicros / messagesPerIteration));
    }

    UcxResult run(UcxConfig config, String test, int size, long iterations) {
        int port = freePort();
        List<Integer> processors = ThreadPinning.allowed();
        String perftest = folder.resolve(PERFTEST).toString();
        try (var _ = new Subprocess(
                List.of(perftest, "-p", "" + port, "-c", "" + processors.getLast()), config.environment)) {
            for (int i = 0; i < LISTEN_CHECKS && !isListening(port); i++) LockSupport.parkNanos(10_000_000);
            List<String> client =
                    new ArrayList<>(List.of(perftest, "127.0.0.1", "-p", "" + port, "-c", "" + processors.getFirst()));
            client.addAll(List.of("-t", test, "-s", "" + size, "-n", "" + iterations, "-R", "99.9", "-f", "-v"));
            client.addAll(List.of("-w", "" + Math.clamp(iterations / 10, 1, MAX_WARM_UP_ITERATIONS)));
            client.addAll(config.flags);
            // The last column is the overall message rate, which has more digits than the latency columns.
            String[] row = Subprocess.lastLineOf(client, config.environment).split(",", -1);
            return new UcxResult(1e6 / Double.parseDouble(row[row.length - 1]), Double.parseDouble(row[1]));
        }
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
