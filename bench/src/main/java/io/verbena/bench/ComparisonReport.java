package io.verbena.bench;

import java.io.PrintWriter;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** Prints each comparison's medians, their range and their ratio. */
final class ComparisonReport {
    private ComparisonReport() {}

    static void print(List<Comparison> comparisons, int rounds, PrintWriter out) {
        out.printf(
                "Medians of %d rounds, with the least and the greatest. Only ratios from one run mean anything.%n",
                rounds);
        for (Comparison comparison : comparisons) {
            out.printf("%n%s: %s%n", comparison.title(), verdict(comparison));
            comparison
                    .measurements()
                    .forEach(measurement -> out.printf(
                            "  %-36s %9s %-5s  (%s to %s)%n",
                            measurement.name,
                            digits(measurement.median()),
                            comparison.unit().symbol,
                            digits(measurement.min()),
                            digits(measurement.max())));
        }
    }

    static String verdict(Comparison comparison) {
        String against = comparison.bestPeer().map(peer -> "x " + peer.name).orElse(comparison.unit().symbol);
        return comparison
                .outcome()
                .map(outcome -> "%s %s; target at %s %s: %s"
                        .formatted(
                                digits(outcome),
                                against,
                                comparison.unit().isLowerBetter ? "most" : "least",
                                digits(comparison.target().bound()),
                                comparison.meets(outcome) ? "met" : "MISSED"))
                .orElse("no peer is installed");
    }

    /** Returns a Markdown table, which shows only the best peer of each comparison. */
    static String table(List<Comparison> comparisons) {
        return comparisons.stream()
                .map(ComparisonReport::row)
                .collect(Collectors.joining(
                        "", "| Test | Verbena | Peer | Ratio | Target |\n|---|---|---|---|---|\n", ""));
    }

    private static String row(Comparison comparison) {
        Comparison.Unit unit = comparison.unit();
        Optional<Double> outcome = comparison.outcome();
        return "| %s | %s | %s | %s | at %s %s%s |\n"
                .formatted(
                        comparison.title(),
                        spread(comparison.verbena(), unit),
                        comparison
                                .bestPeer()
                                .map(peer -> peer.name + ", " + spread(peer, unit))
                                .orElse(""),
                        outcome.filter(_ -> comparison.target().isRatio())
                                .map(ComparisonReport::digits)
                                .orElse(""),
                        unit.isLowerBetter ? "most" : "least",
                        digits(comparison.target().bound()),
                        outcome.map(comparison::meets).orElse(true) ? "" : ": **missed**");
    }

    private static String spread(Measurement measurement, Comparison.Unit unit) {
        return "%s %s (%s to %s)"
                .formatted(
                        digits(measurement.median()),
                        unit.symbol,
                        digits(measurement.min()),
                        digits(measurement.max()));
    }

    private static String digits(double value) {
        return new BigDecimal(value, new MathContext(3)).stripTrailingZeros().toPlainString();
    }
}
