package io.verbena.bench;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.DoubleSupplier;

/** One implementation's side of a comparison: how to measure it, and its sample from each round so far. */
final class Measurement {
    final String name;

    private final DoubleSupplier sampler;
    private final List<Double> samples = new ArrayList<>();

    Measurement(String name, DoubleSupplier sampler) {
        this.name = name;
        this.sampler = sampler;
    }

    Measurement named(String other) {
        return new Measurement(other, sampler);
    }

    /** Takes one sample per round, even if this measurement is part of several comparisons. */
    void run(int round) {
        if (samples.size() < round) samples.add(sampler.getAsDouble());
    }

    double median() {
        List<Double> sorted = samples.stream().sorted().toList();
        return (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
    }

    double min() {
        return Collections.min(samples);
    }

    double max() {
        return Collections.max(samples);
    }
}
