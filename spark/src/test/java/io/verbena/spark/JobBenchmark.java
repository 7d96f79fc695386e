package io.verbena.spark;

import java.util.List;
import java.util.Map;

/**
 * Runs the given job in a fresh cluster for {@code bench/compare}, either on a device with a pool cap or
 * with {@code netty}. Prints the fetch wait and the application's wall time in milliseconds, and the larger of the
 * pools' peaks in bytes.
 */
public final class JobBenchmark {
    private JobBenchmark() {}

    public static void main(String[] arguments) throws Exception {
        String device = arguments[1];
        boolean isVerbena = !device.equals("netty");
        List<String> settings = isVerbena
                ? List.of(
                        SparkCluster.MANAGER,
                        SparkCluster.PLUGIN,
                        "spark.verbena.device=" + device,
                        "spark.verbena.memory=" + arguments[2])
                : List.of();
        try (var cluster = new SparkCluster(settings)) {
            Map<String, Long> figures = cluster.run(arguments[0]);
            long remoteBytes = figures.get("spark.remote_bytes");
            if (!figures.get("spark.records").equals(figures.get("rows"))
                    || remoteBytes == 0
                    || (isVerbena && figures.getOrDefault("bytes.fetched", 0L) != remoteBytes)) {
                throw new IllegalStateException("The rows did not all go the way that was asked for: " + figures);
            }
            System.err.println(figures);
            IO.println("%d %d %d"
                    .formatted(
                            figures.get("spark.fetch_wait_ms"),
                            figures.get("wall_ms"),
                            figures.getOrDefault("pool.peak_bytes", 0L)));
        }
    }
}
