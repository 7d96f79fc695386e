package io.verbena.bench;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * Runs a comparison in rounds. In each round Verbena and every peer run once, with the cache-line hop measured between
 * all runs, and each peer's run makes a pair with Verbena's. A pair across which the hop changed is dropped.
 */
final class ComparisonRunner {
    /** Further rounds replace dropped pairs, up to this many times the number of pairs that are wanted. */
    private static final int MAX_ROUNDS_PER_PAIR = 2;

    /** Only the best peer decides the outcome, so one that is this far behind it after a few pairs runs no more. */
    private static final double RETIRING_FACTOR = 1.2;

    private static final int PAIRS_BEFORE_RETIRING = 3;
    private static final int MIN_ROUNDS = 3;

    private final DoubleSupplier hop;
    private final int pairs;

    ComparisonRunner(DoubleSupplier hop, int pairs) {
        this.hop = hop;
        this.pairs = pairs;
    }

    ComparisonResult run(Comparison comparison) {
        return run(comparison, () -> () -> true);
    }

    /**
     * {@code startTimer} runs after the warm-up. Once its result turns false, the first few rounds are the only ones.
     */
    ComparisonResult run(Comparison comparison, Supplier<BooleanSupplier> startTimer) {
        comparison.measurements().forEach(measurement -> measurement.warmUp().run());
        List<PeerPairs> peers = comparison.peers().stream().map(PeerPairs::new).toList();
        List<PeerPairs> running = new ArrayList<>(peers);
        List<Double> figures = new ArrayList<>();
        int wanted = comparison.repetition() == Comparison.Repetition.ONCE ? 1 : pairs;
        BooleanSupplier hasTime = startTimer.get();
        while (needsRound(figures.size(), running, wanted) && (figures.size() < MIN_ROUNDS || hasTime.getAsBoolean())) {
            figures.add(runRound(comparison, running, figures.size()));
            retireSlowPeers(running, comparison.unit());
        }
        List<Double> references = comparison.references().stream()
                .map(reference -> reference.sampler().getAsDouble())
                .toList();
        return new ComparisonResult(
                comparison, figures, peers, bestOf(running, comparison.unit(), 1), references, Optional.empty());
    }

    private static boolean needsRound(int rounds, List<PeerPairs> running, int wanted) {
        if (rounds < wanted) return true;
        return rounds < MAX_ROUNDS_PER_PAIR * wanted && running.stream().anyMatch(peer -> peer.counted() < wanted);
    }

    /** Returns Verbena's figure. Every other round runs backwards, so that a drift in speed favours neither side. */
    private double runRound(Comparison comparison, List<PeerPairs> running, int round) {
        List<Measurement> sides = Stream.concat(
                        Stream.of(comparison.verbena()), running.stream().map(each -> each.peer))
                .toList();
        List<Run> runs =
                round % 2 == 0 ? runInTurn(sides) : runInTurn(sides.reversed()).reversed();
        boolean needsOnePlacement = comparison.repetition() == Comparison.Repetition.IN_ONE_PLACEMENT;
        for (int i = 0; i < running.size(); i++) {
            var pair = new RunPair(runs.getFirst(), runs.get(i + 1));
            running.get(i).add(pair, !needsOnePlacement || pair.isInOnePlacement());
        }
        return runs.getFirst().figure();
    }

    private List<Run> runInTurn(List<Measurement> sides) {
        List<Run> runs = new ArrayList<>();
        double hopBefore = hop.getAsDouble();
        for (Measurement side : sides) {
            double figure = side.sampler().getAsDouble();
            runs.add(new Run(figure, hopBefore, hop.getAsDouble()));
            hopBefore = runs.getLast().hopAfter();
        }
        return runs;
    }

    private static void retireSlowPeers(List<PeerPairs> running, Comparison.Unit unit) {
        bestOf(running, unit, PAIRS_BEFORE_RETIRING)
                .ifPresent(best -> running.removeIf(peer -> peer.counted() >= PAIRS_BEFORE_RETIRING
                        && RETIRING_FACTOR * peer.lead(unit) < best.lead(unit)));
    }

    private static Optional<PeerPairs> bestOf(List<PeerPairs> peers, Comparison.Unit unit, int minPairs) {
        return peers.stream()
                .filter(peer -> peer.counted() >= minPairs)
                .max(Comparator.comparingDouble(peer -> peer.lead(unit)));
    }
}
