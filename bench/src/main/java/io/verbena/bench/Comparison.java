package io.verbena.bench;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Verbena against the best of some peers.
 *
 * @param target a bound on the ratio to that peer or, where there are meant to be no peers, on Verbena's own figure
 * @param context shown for orientation only
 */
record Comparison(
        String title, Unit unit, Contender verbena, List<Contender> peers, Target target, List<Contender> context) {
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
        final boolean isLessBetter;

        Unit(String symbol, boolean isLessBetter) {
            this.symbol = symbol;
            this.isLessBetter = isLessBetter;
        }

        /** The figure for messages of a size, each of which takes that long. */
        double of(double micros, int size) {
            return switch (this) {
                case GIB_PER_SECOND -> size * 1e6 / micros / (1 << 30);
                case MILLIONS_PER_SECOND -> 1 / micros;
                default -> micros;
            };
        }
    }

    record Target(double bound, boolean isRatio) {
        static Target ratio(double bound) {
            return new Target(bound, true);
        }

        static Target figure(double bound) {
            return new Target(bound, false);
        }
    }

    Comparison beside(List<Contender> others) {
        return new Comparison(title, unit, verbena, peers, target, others);
    }

    Stream<Contender> contenders() {
        return Stream.of(List.of(verbena), peers, context).flatMap(List::stream);
    }

    Optional<Contender> bestPeer() {
        Comparator<Contender> byMedian = Comparator.comparingDouble(Contender::median);
        return peers.stream().min(unit.isLessBetter ? byMedian : byMedian.reversed());
    }

    /** What the target bounds. Empty if the peers are not installed. */
    Optional<Double> outcome() {
        return target.isRatio
                ? bestPeer().map(peer -> verbena.median() / peer.median())
                : Optional.of(verbena.median());
    }

    boolean meets(double outcome) {
        return unit.isLessBetter ? outcome <= target.bound : outcome >= target.bound;
    }
}
