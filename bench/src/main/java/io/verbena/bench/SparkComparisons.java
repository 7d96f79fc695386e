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
 * Compares a sort on two Spark executors with Verbena's shuffle and with Spark's own. The job is in the {@code spark}
 * module, which is built only when the first figure is needed, so that no other comparison depends on Spark.
 */
final class SparkComparisons {
    private static final long CAP_BYTES = 256 << 20;

    private record SortResult(double fetchWaitSeconds, double wallSeconds, double percentOfCap) {}

    private final Path root = Path.of(System.getProperty("verbena.root"));
    private final long sortBytes;
    private boolean isBuilt;

    SparkComparisons(long sortBytes) {
        this.sortBytes = sortBytes;
    }

    List<Comparison> all() {
        var shm = new SortRuns("Verbena", "shm");

        var netty = new SortRuns("Spark's Netty shuffle", "netty");
        String size = ByteSizes.format(sortBytes);
        return Stream.of(
                        new Comparison(
                                "spark sort fetch wait, " + size,
                                SECONDS,
                                shm.measurement(SortResult::fetchWaitSeconds),
                                List.of(netty.measurement(SortResult::fetchWaitSeconds)),
                                ratio(0.5),
                                List.of()),
                        new Comparison(
                                "spark sort wall time, " + size,
                                SECONDS,
                                shm.measurement(SortResult::wallSeconds),
                                List.of(netty.measurement(SortResult::wallSeconds)),
                                ratio(1),
                                List.of()),
                        new Comparison(
                                "spark sort peak of a %s pool, %s".formatted(ByteSizes.format(CAP_BYTES), size),
                                PERCENT,
                                shm.measurement(SortResult::percentOfCap),
                                List.of(),
                                figure(100),
                                List.of()))
                .map(comparison -> comparison.repeated(Comparison.Repetition.IN_ANY_PLACEMENT))
                .toList();
    }

    private void build() {
        if (isBuilt) return;
        System.err.println("Building Verbena's spark...");
        String arguments = "-Dquick -Dmaven.test.skip=false -DskipTests -pl spark -am package";
        List<String> command = new ArrayList<>(List.of(root.resolve("build").toString()));
        command.addAll(List.of(arguments.split(" ")));
        Subprocess.lastLineOf(command, Map.of());
        isBuilt = true;
    }

    /** The sorts on one shuffle path. A sort is slow, so all comparisons share one sort per round. */
    private final class SortRuns {
        private final String name;
        private final String path;
        private final List<SortResult> rounds = new ArrayList<>();

        SortRuns(String name, String path) {
            this.name = name;
            this.path = path;
        }

        Measurement measurement(ToDoubleFunction<SortResult> figure) {
            var round = new AtomicInteger();
            return new Measurement(name, () -> {
                if (round.get() == rounds.size()) rounds.add(sort());
                return figure.applyAsDouble(rounds.get(round.getAndIncrement()));
            });
        }

        private SortResult sort() {
            build();
            List<String> command = List.of(
                    Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                    "-Dverbena.test.timeout=280",
                    "-cp",
                    root.resolve("spark/target/quick/test-classes")
                            + File.pathSeparator
                            + root.resolve("testing/target/quick/classes"),
                    "io.verbena.spark.SortBenchmark",
                    Long.toString(sortBytes),
                    path,
                    Long.toString(CAP_BYTES));
            String[] samples = Subprocess.lastLineOf(command, Map.of()).split(" ", -1);
            return new SortResult(
                    Long.parseLong(samples[0]) / 1e3,
                    Long.parseLong(samples[1]) / 1e3,
                    100.0 * Long.parseLong(samples[2]) / CAP_BYTES);
        }
    }
}
