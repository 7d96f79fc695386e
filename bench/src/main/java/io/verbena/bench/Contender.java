package io.verbena.bench;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.DoubleSupplier;

/** One way to do a job, and its figures so far. */
final class Contender {
    final String name;

    private final DoubleSupplier measurement;
    private final List<Double> figures = new ArrayList<>();

    Contender(String name, DoubleSupplier measurement) {
        this.name = name;
        this.measurement = measurement;
    }

    Contender named(String other) {
        return new Contender(other, measurement);
    }

    /** Once for each round, however many comparisons it is in. */
    void run(int round) {
        if (figures.size() < round) figures.add(measurement.getAsDouble());
    }

    double median() {
        List<Double> sorted = figures.stream().sorted().toList();
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }

    double least() {
        return Collections.min(figures);
    }

    double greatest() {
        return Collections.max(figures);
    }
}
