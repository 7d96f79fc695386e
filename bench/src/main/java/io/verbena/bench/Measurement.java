package io.verbena.bench;

import java.util.List;
import java.util.function.DoubleSupplier;

/**
 * One implementation's side of a comparison.
 *
 * @param warmUp runs once before a comparison's pairs, and is not timed
 * @param sampler runs once, and returns the figure
 * @param processes those that stay alive between runs, and that other measurements may share
 */
record Measurement(String name, Runnable warmUp, DoubleSupplier sampler, List<BenchmarkProcess> processes) {
    /** A measurement that starts its own processes for each run. */
    Measurement(String name, DoubleSupplier sampler) {
        this(name, () -> {}, sampler, List.of());
    }

    Measurement named(String other) {
        return new Measurement(other, warmUp, sampler, processes);
    }
}
