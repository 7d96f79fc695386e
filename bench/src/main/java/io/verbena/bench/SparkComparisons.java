package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.PERCENT;
import static io.verbena.bench.Comparison.Unit.SECONDS;

import io.verbena.internal.util.ByteSizes;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/**
 * Compares jobs on two Spark executors with Verbena's shuffle and with Spark's own. The jobs are in the {@code spark}
 * module, which is built only when the first figure is needed, so that no other comparison depends on Spark.
 */
final class SparkComparisons {
    private static final long SORT_BYTES = 1 << 30;
    private static final long CAP_BYTES = 256 << 20;

    private record JobResult(double fetchWaitSeconds, double wallSeconds, double percentOfCap) {}

    private final Path root = Path.of(System.getProperty("verbena.root"));
    private final ModuleBuild build = new ModuleBuild("spark", "-Dmaven.test.skip=false", "-DskipTests");

    List<Comparison> all() {
        return Stream.of(BenchmarkNetwork.LOOPBACK, BenchmarkNetwork.NAMESPACES)
                .flatMap(network -> Stream.concat(
                        of(network, "sort of " + ByteSizes.format(SORT_BYTES), "large-sort " + SORT_BYTES),
                        of(network, "small blocks", "small-blocks")))
                .map(comparison -> comparison.repeated(Comparison.Repetition.IN_ANY_PLACEMENT))
                .toList();
    }

    private Stream<Comparison> of(BenchmarkNetwork network, String title, String job) {
        var verbena = new JobRuns("Verbena", network, job, "auto");
        var netty = new JobRuns("Spark's Netty shuffle", network, job, "netty");
        String prefix = "%s, spark %s, ".formatted(network.name(), title);
        return Stream.of(
                new Comparison(
                        prefix + "wall time",
                        SECONDS,
                        verbena.measurement(JobResult::wallSeconds),
                        List.of(netty.measurement(JobResult::wallSeconds)),
                        ratio(1.02)),
                new Comparison(
                        prefix + "fetch wait",
                        SECONDS,
                        verbena.measurement(JobResult::fetchWaitSeconds),
                        List.of(netty.measurement(JobResult::fetchWaitSeconds)),
                        Comparison.TargetBound.NO_TARGET),
                new Comparison(
                        prefix + "peak of a pool of " + ByteSizes.format(CAP_BYTES),
                        PERCENT,
                        verbena.measurement(JobResult::percentOfCap),
                        List.of(),
                        figure(100)));
    }

    /** The runs of one job on one shuffle path. A run is slow, so all comparisons share one per round. */
    private final class JobRuns {
        private final String name;
        private final BenchmarkNetwork network;
        private final String job;
        private final String path;
        private final List<JobResult> rounds = new ArrayList<>();

        JobRuns(String name, BenchmarkNetwork network, String job, String path) {
            this.network = network;
            this.job = job;
            this.name = name;
            this.path = path;
        }

        Measurement measurement(ToDoubleFunction<JobResult> figure) {
            var round = new AtomicInteger();
            return new Measurement(name, () -> {
                if (round.get() == rounds.size()) rounds.add(run());
                return figure.applyAsDouble(rounds.get(round.getAndIncrement()));
            });
        }

        private JobResult run() {
            build.runOnce();
            List<String> command = List.of(
                    Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                    "-Dverbena.test.timeout=280",
                    "-cp",
                    root.resolve("spark/target/quick/test-classes")
                            + File.pathSeparator
                            + root.resolve("testing/target/quick/classes"),
                    "io.verbena.spark.JobBenchmark",
                    job,
                    path,
                    Long.toString(CAP_BYTES));
            String[] samples =
                    Subprocess.lastLineOf(network.command(command), Map.of()).split(" ", -1);
            return new JobResult(
                    Long.parseLong(samples[0]) / 1e3,
                    Long.parseLong(samples[1]) / 1e3,
                    100.0 * Long.parseLong(samples[2]) / CAP_BYTES);
        }
    }
}
