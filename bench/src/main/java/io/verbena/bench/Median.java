package io.verbena.bench;

import java.util.List;

/** The median, which one disturbed run cannot move. */
final class Median {
    private Median() {}

    /** Returns the mean of the middle two values if their number is even. There must be at least one. */
    static double of(List<Double> values) {
        List<Double> sorted = values.stream().sorted().toList();
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }
}
