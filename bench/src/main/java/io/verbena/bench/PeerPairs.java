package io.verbena.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** The pairs of runs of Verbena and one peer: those that count, and how many were dropped. */
final class PeerPairs {
    final Measurement peer;

    private final List<RunPair> counted = new ArrayList<>();
    private int dropped;

    PeerPairs(Measurement peer) {
        this.peer = peer;
    }

    void add(RunPair pair, boolean counts) {
        if (counts) counted.add(pair);
        else dropped++;
    }

    int counted() {
        return counted.size();
    }

    int total() {
        return counted.size() + dropped;
    }

    /** Returns one value of each pair that counts. */
    <T> List<T> values(Function<RunPair, T> value) {
        return counted.stream().map(value).toList();
    }

    List<Double> verbenaFigures() {
        return values(pair -> pair.verbena().figure());
    }

    List<Double> peerFigures() {
        return values(pair -> pair.peer().figure());
    }

    double medianRatio() {
        return Median.of(values(RunPair::ratio));
    }

    /** Returns by what factor this peer is better than Verbena, whichever way the unit points. */
    double lead(Comparison.Unit unit) {
        return unit.isLowerBetter ? medianRatio() : 1 / medianRatio();
    }
}
