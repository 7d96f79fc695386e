package io.verbena.bench;

import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Scripted.FAR;
import static io.verbena.bench.Scripted.NEAR;
import static io.verbena.bench.Scripted.comparison;
import static io.verbena.bench.Scripted.inTurn;
import static io.verbena.bench.Scripted.measured;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.bench.Comparison.Unit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class ComparisonRunnerTest {
    private static PeerPairs best(ComparisonResult result) {
        return result.best().orElseThrow();
    }

    @Test
    void theOutcomeIsTheMedianOfThePairsRatiosAndNotTheRatioOfTheMedians() {
        Comparison comparison = comparison(MICROSECONDS, measured("ours", 1, 6, 9), measured("theirs", 2, 1, 3));

        assertThat(new ComparisonRunner(() -> NEAR, 3).run(comparison).outcome())
                .contains(3.0);
    }

    @Test
    void theMedianOfAnEvenNumberIsTheMeanOfTheMiddleTwo() {
        assertThat(Median.of(List.of(9.0, 1.0, 4.0, 2.0))).isEqualTo(3);
    }

    @Test
    void aPairIsDroppedAndReplacedIfTheHopChangedBeforeBetweenOrAfterItsRuns() {
        DoubleSupplier hops = inTurn(
                FAR,
                NEAR,
                NEAR,
                NEAR,
                FAR,
                NEAR,
                NEAR,
                NEAR,
                FAR, // Three rounds that do not count.
                NEAR,
                1.5 * NEAR,
                NEAR,
                FAR,
                FAR,
                FAR,
                NEAR,
                NEAR,
                NEAR);
        Comparison comparison =
                comparison(MICROSECONDS, measured("ours", 50, 50, 50, 1, 2, 3), new Measurement("theirs", () -> 1));

        ComparisonResult result = new ComparisonRunner(hops, 3).run(comparison);

        assertThat(best(result).verbenaFigures()).containsExactly(1.0, 2.0, 3.0);
        assertThat(best(result).total()).isEqualTo(6);
        assertThat(result.outcome()).contains(2.0);
    }

    @Test
    void aPlacementThatNeverHoldsEndsTheRowAfterTwiceTheRoundsWithNoOutcome() {
        Comparison comparison = comparison(MICROSECONDS, measured("ours", 1, 1), measured("theirs", 1, 1));

        ComparisonResult result = new ComparisonRunner(inTurn(NEAR, FAR, NEAR, FAR, NEAR, FAR), 1).run(comparison);

        assertThat(result.figures()).hasSize(2);
        assertThat(result.outcome()).isEmpty();
    }

    @Test
    void aChangeAroundOnePeersRunLeavesTheOtherPeersPair() {
        Comparison comparison =
                comparison(MICROSECONDS, measured("ours", 4, 4), measured("first", 2, 2), measured("last", 9, 1));

        ComparisonResult result =
                new ComparisonRunner(inTurn(NEAR, NEAR, NEAR, FAR, FAR, FAR, FAR, FAR), 1).run(comparison);

        assertThat(result.peers()).extracting(PeerPairs::peerFigures).containsExactly(List.of(2.0, 2.0), List.of(1.0));
    }

    @Test
    void runsThatOutlastAPlacementAllCountAndExactFiguresAreMeasuredOnce() {
        Comparison slow = comparison(MICROSECONDS, measured("ours", 2, 4), measured("theirs", 1, 1))
                .repeated(Comparison.Repetition.IN_ANY_PLACEMENT);
        Comparison exact = comparison(MICROSECONDS, measured("ours", 2), measured("theirs", 1))
                .repeated(Comparison.Repetition.ONCE);
        var runner = new ComparisonRunner(inTurn(NEAR, FAR, NEAR, FAR, NEAR, FAR, NEAR, FAR, NEAR), 2);

        assertThat(runner.run(slow).outcome()).contains(3.0);
        assertThat(runner.run(exact).outcome()).contains(2.0);
    }

    @Test
    void theBestPeerDependsOnWhichWayTheUnitPoints() {
        var runner = new ComparisonRunner(() -> NEAR, 1);
        Function<Unit, String> bestName =
                unit -> best(runner.run(comparison(unit, measured("ours", 3), measured("low", 2), measured("high", 4))))
                        .peer
                        .name();

        assertThat(bestName.apply(MICROSECONDS)).isEqualTo("low");
        assertThat(bestName.apply(GIB_PER_SECOND)).isEqualTo("high");
    }

    @Test
    void aPeerThatIsFarBehindRunsOnlyThreeTimesAndACloseOneRunsOn() {
        Comparison comparison = comparison(
                MICROSECONDS,
                new Measurement("ours", () -> 1),
                new Measurement("best", () -> 1),
                new Measurement("close", () -> 1.1),
                new Measurement("slow", () -> 2));

        assertThat(new ComparisonRunner(() -> NEAR, 5).run(comparison).peers())
                .extracting(PeerPairs::total)
                .containsExactly(5, 5, 3);
    }

    @Test
    void aRowThatIsOutOfTimeEndsAfterThreeRounds() {
        Comparison comparison = comparison(MICROSECONDS, measured("ours", 1, 2, 3), measured("theirs", 1, 1, 1));

        assertThat(new ComparisonRunner(() -> NEAR, 7)
                        .run(comparison, () -> () -> false)
                        .outcome())
                .contains(2.0);
    }

    @Test
    void bothSidesWarmUpFirstAndThenTakeTurnsToGoFirst() {
        List<String> events = new ArrayList<>();
        Function<String, Measurement> logged = name -> new Measurement(
                name,
                () -> events.add("warm " + name),
                () -> {
                    events.add(name);
                    return 1;
                },
                List.of());

        new ComparisonRunner(() -> NEAR, 2).run(comparison(MICROSECONDS, logged.apply("a"), logged.apply("b")));

        assertThat(events).containsExactly("warm a", "warm b", "a", "b", "b", "a");
    }
}
