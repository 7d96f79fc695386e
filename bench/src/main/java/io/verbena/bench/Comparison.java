package io.verbena.bench;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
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
        List<Measurement> references) {
    enum Unit {
        MICROSECONDS("us", true),
        SECONDS("s", true),
        MILLIONS_PER_SECOND("M/s", false),
        GIB_PER_SECOND("GiB/s", false),
        BYTES("B", true),
        KIBIBYTES("KiB", true),
        PERCENT("%", true),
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
                default -> micros;
            };
        }
    }

    record TargetBound(double bound, boolean isRatio) {
        static TargetBound ratio(double bound) {
            return new TargetBound(bound, true);
        }

        static TargetBound figure(double bound) {
            return new TargetBound(bound, false);
        }
    }

    Comparison withReferences(List<Measurement> others) {
        return new Comparison(title, unit, verbena, peers, target, others);
    }

    Stream<Measurement> measurements() {
        return Stream.of(List.of(verbena), peers, references).flatMap(List::stream);
    }

    Optional<Measurement> bestPeer() {
        Comparator<Measurement> byMedian = Comparator.comparingDouble(Measurement::median);
        return peers.stream().min(unit.isLowerBetter ? byMedian : byMedian.reversed());
    }

    /** Returns the ratio or figure that the target bounds. Empty if no peer is installed. */
    Optional<Double> outcome() {
        return target.isRatio
                ? bestPeer().map(peer -> verbena.median() / peer.median())
                : Optional.of(verbena.median());
    }

    boolean meets(double outcome) {
        return unit.isLowerBetter ? outcome <= target.bound : outcome >= target.bound;
    }
}
