package io.verbena.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The entry point of {@code bench/compare}. It runs one comparison after another, prints the details of each as it
 * ends, and then prints the table.
 */
@Command(name = "compare", mixinStandardHelpOptions = true, description = "Compares Verbena with its peers.")
public final class CompareCommand implements Callable<Integer> {
    private static final int DEFAULT_PAIRS = 7;
    private static final double DEFAULT_SECONDS = 0.1;

    /** With building and starting, this keeps the headline table within ten minutes. */
    private static final Duration HEADLINE_TIME = Duration.ofMinutes(9);

    /** Most of the further comparisons start a JVM for each run, beside which a longer run costs little. */
    private static final double EXTENDED_FACTOR = 4;

    @Parameters(paramLabel = "WORD", description = "Run only the comparisons whose titles contain one of these.")
    List<String> words = List.of();

    @Option(
            names = "--all",
            description =
                    "Also the verbs, udp, each transport's own targets, the sockets agent, Spark, and how costs grow. It takes over an hour, and root.")
    boolean isAll;

    @Option(
            names = "--output",
            paramLabel = "FOLDER",
            description = "Where the table and the chart go. Default: bench/target.")
    Path output = MeasurementFactory.ROOT.resolve("bench/target");

    @Option(names = "--pairs", description = "How many pairs of runs should count in each row. Default: 7.")
    int pairs = DEFAULT_PAIRS;

    @Option(names = "--seconds", description = "How long a run takes; some rows take a multiple. Default: 0.1.")
    double seconds = DEFAULT_SECONDS;

    @Option(
            names = "--ucx",
            paramLabel = "PREFIX",
            description = "A further UCX, besides the one on PATH. The better counts.")
    List<Path> ucxPrefixes = new ArrayList<>();

    private CompareCommand() {}

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new CompareCommand())
                .setExecutionExceptionHandler((failure, command, _) -> {
                    command.getErr().println("compare: " + failure.getMessage());
                    return CommandLine.ExitCode.SOFTWARE;
                })
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException {
        if (pairs < 1 || !(seconds > 0)) throw new IllegalArgumentException("--pairs and --seconds must be above 0.");
        List<UcxPerftest> ucx = UcxPerftest.find(ucxPrefixes);
        if (ucx.isEmpty())
            System.err.println("No ucx_perftest on PATH. Install ucx-utils, or give --ucx, to compare with UCX.");
        var measurements = new MeasurementFactory(seconds, ucx);
        var sweep = new SizeSweep(measurements);
        List<Comparison> chosen = choose(Stream.of(
                        new HeadlineComparisons(measurements, sweep).all(),
                        isAll || !words.isEmpty()
                                ? new ExtendedComparisons(measurements.scaled(EXTENDED_FACTOR)).comparisons()
                                : List.<Comparison>of())
                .flatMap(List::stream)
                .toList());
        Files.createDirectories(output);

        List<ComparisonResult> results = run(chosen);
        String table = ComparisonReport.table(results);
        System.out.print(table);
        write("comparison.md", table);
        List<ComparisonResult> latency = withFigures(results, sweep.latency());
        List<ComparisonResult> bandwidth = withFigures(results, sweep.bandwidth());
        if (latency.size() == SizeSweep.SIZES.size() && bandwidth.size() == SizeSweep.SIZES.size())
            write("by-size.svg", SizeSweepChart.of(latency, bandwidth));
        return results.stream().anyMatch(result -> result.failure().isPresent())
                ? CommandLine.ExitCode.SOFTWARE
                : CommandLine.ExitCode.OK;
    }

    /** A comparison that fails costs only its own row. A process is stopped once no later comparison needs it. */
    private List<ComparisonResult> run(List<Comparison> chosen) {
        var runner = new ComparisonRunner(new CacheLineHop()::micros, pairs);
        List<ComparisonResult> results = new ArrayList<>();
        long start = System.nanoTime();
        for (Comparison comparison : chosen) {
            Set<BenchmarkProcess> needed = Set.of();
            try {
                results.add(runner.run(comparison, () -> shareOfTime(start, chosen.size() - results.size())));
                needed = chosen.stream()
                        .skip(results.size())
                        .flatMap(Comparison::processes)
                        .collect(Collectors.toSet());
            } catch (RuntimeException failure) {
                results.add(ComparisonResult.failed(comparison, String.valueOf(failure.getMessage())));
            }
            comparison.processes().filter(Predicate.not(needed::contains)).forEach(BenchmarkProcess::stop);
            System.err.printf(
                    "[%d of %d, %.0f s] %s%n",
                    results.size(),
                    chosen.size(),
                    (System.nanoTime() - start) / 1e9,
                    ComparisonReport.details(results.getLast()));
        }
        return results;
    }

    /** Returns whether a row is still within an equal share of the time that the headline table has left. */
    private BooleanSupplier shareOfTime(long startNanos, int rowsLeft) {
        if (isAll || !words.isEmpty() || pairs > DEFAULT_PAIRS || seconds > DEFAULT_SECONDS) return () -> true;
        long now = System.nanoTime();
        long deadline = now + (startNanos + HEADLINE_TIME.toNanos() - now) / rowsLeft;
        return () -> System.nanoTime() - deadline < 0;
    }

    private static List<ComparisonResult> withFigures(List<ComparisonResult> results, List<Comparison> wanted) {
        return results.stream()
                .filter(result ->
                        wanted.contains(result.comparison()) && result.failure().isEmpty())
                .toList();
    }

    private List<Comparison> choose(List<Comparison> all) {
        List<Comparison> chosen = all.stream()
                .filter(comparison -> words.isEmpty() || words.stream().anyMatch(comparison.title()::contains))
                .toList();
        if (!chosen.isEmpty()) return chosen;
        throw new IllegalArgumentException("No title matches. There are: "
                + all.stream().map(Comparison::title).toList());
    }

    private void write(String name, String text) throws IOException {
        System.err.println("wrote " + Files.writeString(output.resolve(name), text));
    }
}
