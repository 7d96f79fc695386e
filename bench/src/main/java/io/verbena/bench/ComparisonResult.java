package io.verbena.bench;

import java.util.List;
import java.util.Optional;

/**
 * What {@link ComparisonRunner} has found.
 *
 * @param figures Verbena's figure from every round, whether or not its pairs count
 * @param best the peer against which Verbena does worst, or empty if there is no peer with a pair that counts
 * @param references the figure of each of the comparison's references
 * @param failure why the comparison could not be run
 */
record ComparisonResult(
        Comparison comparison,
        List<Double> figures,
        List<PeerPairs> peers,
        Optional<PeerPairs> best,
        List<Double> references,
        Optional<String> failure) {

    static ComparisonResult failed(Comparison comparison, String why) {
        return new ComparisonResult(comparison, List.of(), List.of(), Optional.empty(), List.of(), Optional.of(why));
    }

    /** Returns the ratio or figure that the target bounds. */
    Optional<Double> outcome() {
        if (failure.isPresent()) return Optional.empty();
        return comparison.target().isRatio() ? best.map(PeerPairs::medianRatio) : Optional.of(Median.of(figures));
    }

    /** Returns the figures that belong beside the best peer's. */
    List<Double> verbenaFigures() {
        return best.map(PeerPairs::verbenaFigures).orElse(figures);
    }
}
