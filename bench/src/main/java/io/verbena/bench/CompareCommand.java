package io.verbena.bench;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The entry point of {@code bench/compare}. Each round runs every measurement once, so that a drift in the machine's
 * speed affects all of them alike.
 */
@Command(name = "compare", mixinStandardHelpOptions = true, description = "Compares Verbena with its peers.")
public final class CompareCommand implements Callable<Integer> {
    @Parameters(paramLabel = "WORD", description = "Run only the comparisons whose titles contain one of these.")
    List<String> words = List.of();

    @Option(
            names = "--all",
            description =
                    "Also each transport's own targets, Spark, and how costs grow. It takes over an hour, and root.")
    boolean isAll;

    @Option(
            names = "--output",
            paramLabel = "FOLDER",
            description = "Where the table and the chart go. Default: bench/target.")
    Path output = MeasurementFactory.ROOT.resolve("bench/target");

    @Option(names = "--rounds", description = "Default: 5.")
    int rounds = 5;

    @Option(names = "--seconds", description = "How long each measurement runs in a round. Default: 0.4.")
    double seconds = 0.4;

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
        if (rounds < 1 || !(seconds > 0)) throw new IllegalArgumentException("--rounds and --seconds must be above 0.");
        List<UcxPerftest> ucx = UcxPerftest.find(ucxPrefixes);
        if (ucx.isEmpty())
            System.err.println("No ucx_perftest on PATH. Install ucx-utils, or give --ucx, to compare with UCX.");
        var measurements = new MeasurementFactory(seconds, ucx);
        var sweep = new SizeSweep(measurements);
        List<Comparison> chosen = choose(Stream.of(
                        new DefaultComparisons(measurements).all(),
                        sweep.latency(),
                        sweep.bandwidth(),
                        isAll || !words.isEmpty()
                                ? new ExtendedComparisons(measurements).comparisons()
                                : List.<Comparison>of())
                .flatMap(List::stream)
                .toList());
        Files.createDirectories(output);

        for (int round = 1; round <= rounds; round++) {
            measurements.beginRound();
            for (Comparison comparison : chosen) {

                for (Measurement measurement : comparison.measurements().toList()) measurement.run(round);
                System.err.printf(
                        "round %d of %d: %s: %s%n",
                        round, rounds, comparison.title(), ComparisonReport.verdict(comparison));
            }
        }
        ComparisonReport.print(chosen, rounds, new PrintWriter(System.out, true, System.out.charset()));
        write("comparison.md", ComparisonReport.table(chosen));
        if (chosen.containsAll(sweep.latency()) && chosen.containsAll(sweep.bandwidth()))
            write("by-size.svg", SizeSweepChart.of(sweep));
        return CommandLine.ExitCode.OK;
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
