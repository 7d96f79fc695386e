package io.verbena.bench;

import java.util.List;
import java.util.OptionalDouble;
import java.util.stream.Stream;

/**
 * Compares one of Verbena's figures with the best of its peers' figures.
 *
 * @param target a bound on the ratio to the best peer or, in a comparison without peers, on Verbena's own figure
 * @param references further measurements, which are shown but do not affect the outcome
 */
record Comparison(
        String title,
        Unit unit,
        Measurement verbena,
        List<Measurement> peers,
        TargetBound target,
        List<Measurement> references,
        Repetition repetition) {

    enum Repetition {
        /** Only the pairs across which the cores' placement stayed the same count. */
        IN_ONE_PLACEMENT,
        /** Every pair counts, because a run outlasts many placements. */
        IN_ANY_PLACEMENT,
        /** One run is enough, because the figure does not depend on the machine's speed. */
        ONCE
    }

    enum Unit {
        MICROSECONDS("us", true),
        MILLISECONDS("ms", true),
        SECONDS("s", true),
        THOUSANDS_PER_SECOND("k/s", false),
        MILLIONS_PER_SECOND("M/s", false),
        GIB_PER_SECOND("GiB/s", false),
        BYTES("B", true),
        KIBIBYTES("KiB", true),
        PERCENT("%", true),
        TIMES("times", true),
        THREADS("threads", true);

        final String symbol;
        final boolean isLowerBetter;

        Unit(String symbol, boolean isLowerBetter) {
            this.symbol = symbol;
            this.isLowerBetter = isLowerBetter;
        }

        /** Converts the microseconds per message of {@code size} bytes to this unit. */
        double of(double micros, int size) {
            return switch (this) {
                case GIB_PER_SECOND -> size * 1e6 / micros / (1 << 30);
                case MILLIONS_PER_SECOND -> 1 / micros;
                case THOUSANDS_PER_SECOND -> 1000 / micros;
                case MILLISECONDS -> micros / 1000;
                default -> micros;
            };
        }
    }

    record TargetBound(OptionalDouble bound, boolean isRatio) {
        static final TargetBound NO_TARGET = new TargetBound(OptionalDouble.empty(), true);

        static TargetBound ratio(double bound) {
            return new TargetBound(OptionalDouble.of(bound), true);
        }

        static TargetBound figure(double bound) {
            return new TargetBound(OptionalDouble.of(bound), false);
        }
    }

    Comparison(String title, Unit unit, Measurement verbena, List<Measurement> peers, TargetBound target) {
        this(title, unit, verbena, peers, target, List.of());
    }

    Comparison(
            String title,
            Unit unit,
            Measurement verbena,
            List<Measurement> peers,
            TargetBound target,
            List<Measurement> references) {
        this(title, unit, verbena, peers, target, references, Repetition.IN_ONE_PLACEMENT);
    }

    Comparison repeated(Repetition how) {
        return new Comparison(title, unit, verbena, peers, target, references, how);
    }

    Stream<Measurement> measurements() {
        return Stream.of(List.of(verbena), peers, references).flatMap(List::stream);
    }

    Stream<BenchmarkProcess> processes() {
        return measurements().flatMap(measurement -> measurement.processes().stream());
    }
}
