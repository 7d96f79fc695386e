package io.verbena.bench;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.stream.Collectors;

/** Formats results: as a Markdown table with each comparison's best peer, and in detail with all of them. */
final class ComparisonReport {
    private static final String HEADER =
            "| Test | Verbena | Peer | Ratio | Target | Pairs | Hop, us |\n|---|---|---|---|---|---|---|\n";

    private ComparisonReport() {}

    static String table(List<ComparisonResult> results) {
        return results.stream().map(ComparisonReport::row).collect(Collectors.joining("", HEADER, ""));
    }

    private static String row(ComparisonResult result) {
        Comparison comparison = result.comparison();
        Optional<PeerPairs> best = result.best();
        List<String> cells = List.of(
                comparison.title(),
                result.failure().isPresent() ? "" : median(result.verbenaFigures(), comparison.unit()),
                best.map(pairs -> pairs.peer.name() + ", " + median(pairs.peerFigures(), comparison.unit()))
                        .orElse(""),
                best.map(ComparisonReport::ratio).orElse(""),
                verdict(result),
                best.map(ComparisonReport::count).orElse(""),
                best.map(pairs -> range(pairs.values(RunPair::hop))).orElse(""));
        return cells.stream().collect(Collectors.joining(" | ", "| ", " |\n"));
    }

    /** Returns several lines, with every peer, the ratio and hop of each pair that counts, and the references. */
    static String details(ComparisonResult result) {
        Comparison comparison = result.comparison();
        Comparison.Unit unit = comparison.unit();
        List<String> lines = new ArrayList<>(List.of(comparison.title() + ": " + verdict(result)));
        lines.add(result.failure()
                .orElseGet(() -> "Verbena: %s (%s)"
                        .formatted(median(result.verbenaFigures(), unit), range(result.verbenaFigures()))));
        for (PeerPairs pairs : result.peers()) lines.add(pairs.peer.name() + ": " + details(pairs, unit));
        for (int i = 0; i < result.references().size(); i++)
            lines.add("%s: %s %s"
                    .formatted(
                            comparison.references().get(i).name(),
                            digits(result.references().get(i)),
                            unit.symbol));
        return String.join("\n  ", lines);
    }

    private static String details(PeerPairs pairs, Comparison.Unit unit) {
        if (pairs.counted() == 0) return count(pairs) + " pairs";
        List<String> each = pairs.values(pair -> digits(pair.ratio()) + " at " + digits(pair.hop()));
        return "%s; ratio %s from %s pairs; each with its hop: %s"
                .formatted(
                        median(pairs.peerFigures(), unit),
                        digits(pairs.medianRatio()),
                        count(pairs),
                        String.join(", ", each));
    }

    private static String verdict(ComparisonResult result) {
        if (result.failure().isPresent()) return "**failed to run**";
        Optional<Double> outcome = result.outcome();
        if (outcome.isEmpty())
            return result.peers().isEmpty() ? "no peer is installed" : "the placement changed in every pair";
        OptionalDouble target = result.comparison().target().bound();
        if (target.isEmpty()) return "none";
        boolean isUpperBound = result.comparison().unit().isLowerBetter;
        double bound = target.getAsDouble();
        boolean isMet = isUpperBound ? outcome.get() <= bound : outcome.get() >= bound;
        return "at %s %s: %s".formatted(isUpperBound ? "most" : "least", digits(bound), isMet ? "met" : "**missed**");
    }

    private static String ratio(PeerPairs pairs) {
        return "%s (%s)".formatted(digits(pairs.medianRatio()), range(pairs.values(RunPair::ratio)));
    }

    private static String count(PeerPairs pairs) {
        return pairs.counted() + " of " + pairs.total();
    }

    private static String median(List<Double> figures, Comparison.Unit unit) {
        return digits(Median.of(figures)) + " " + unit.symbol;
    }

    private static String range(List<Double> values) {
        return digits(Collections.min(values)) + " to " + digits(Collections.max(values));
    }

    private static String digits(double value) {
        return new BigDecimal(value, new MathContext(3)).stripTrailingZeros().toPlainString();
    }
}
