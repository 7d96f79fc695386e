package io.verbena.bench;

import io.verbena.bench.Comparison.TargetBound;
import io.verbena.bench.Comparison.Unit;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;

/** Measurements and hops that return given values in turn, and fail if they are asked for more. */
final class Scripted {
    static final double NEAR = 0.04;
    static final double FAR = 0.27;

    private Scripted() {}

    static DoubleSupplier inTurn(double... values) {
        return DoubleStream.of(values).iterator()::nextDouble;
    }

    static Measurement measured(String name, double... figures) {
        return new Measurement(name, inTurn(figures));
    }

    static Comparison comparison(Unit unit, Measurement verbena, Measurement... peers) {
        return new Comparison("test", unit, verbena, List.of(peers), TargetBound.ratio(1.25));
    }
}
