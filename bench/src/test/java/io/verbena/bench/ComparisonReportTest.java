package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Scripted.FAR;
import static io.verbena.bench.Scripted.NEAR;
import static io.verbena.bench.Scripted.comparison;
import static io.verbena.bench.Scripted.inTurn;
import static io.verbena.bench.Scripted.measured;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.bench.Comparison.Unit;
import java.util.List;
import java.util.function.DoubleSupplier;
import org.junit.jupiter.api.Test;

class ComparisonReportTest {
    private static String row(ComparisonResult result) {
        return ComparisonReport.table(List.of(result)).lines().toList().getLast();
    }

    private static ComparisonResult once(Comparison comparison) {
        return new ComparisonRunner(() -> NEAR, 1).run(comparison);
    }

    @Test
    void aRowGivesOnlyThePairsThatCountAndSaysWhatIsMissed() {
        DoubleSupplier hops = inTurn(NEAR, NEAR, NEAR, NEAR, NEAR, FAR, FAR, FAR, FAR);
        Comparison comparison = comparison(MICROSECONDS, measured("ours", 2, 99, 8), measured("theirs", 2, 99, 4));

        ComparisonResult result = new ComparisonRunner(hops, 2).run(comparison);

        assertThat(row(result))
                .isEqualTo(
                        "| test | 5 us | theirs, 3 us | 1.5 (1 to 2) | at most 1.25: **missed** | 2 of 3 | 0.04 to 0.27 |");
        assertThat(ComparisonReport.details(result)).contains("1 at 0.04, 2 at 0.27");
    }

    @Test
    void aRatioOnItsBoundMeetsTheTarget() {
        assertThat(row(once(comparison(GIB_PER_SECOND, measured("ours", 5), measured("theirs", 4)))))
                .contains("| at least 1.25: met |");
    }

    @Test
    void withoutPeersTheTargetBoundsVerbenasOwnFigure() {
        var comparison = new Comparison("heap", Unit.BYTES, measured("ours", 0.5), List.of(), figure(0));

        assertThat(row(once(comparison))).isEqualTo("| heap | 0.5 B |  |  | at most 0: **missed** |  |  |");
    }

    @Test
    void aRowWithNoOutcomeSaysWhyAndIsNeverMet() {
        Comparison alone = comparison(MICROSECONDS, measured("ours", 1));
        ComparisonResult moving = new ComparisonRunner(inTurn(NEAR, FAR, NEAR, FAR, NEAR, FAR), 1)
                .run(comparison(MICROSECONDS, measured("ours", 1, 1), measured("theirs", 1, 1)));
        ComparisonResult failed = ComparisonResult.failed(alone, "the cause");

        assertThat(row(once(alone))).contains("| no peer is installed |");
        assertThat(row(moving)).contains("| the placement changed in every pair |");
        assertThat(ComparisonReport.details(moving)).contains("theirs: 0 of 2 pairs");
        assertThat(row(failed)).contains("| **failed to run** |");
        assertThat(ComparisonReport.details(failed)).contains("the cause");
    }

    @Test
    void theChartLeavesOutTheSizesAtWhichThePeerHasNoFigure() {
        List<ComparisonResult> sizes = SizeSweep.SIZES.stream()
                .map(size -> once(
                        size == 8
                                ? comparison(MICROSECONDS, measured("ours", size))
                                : comparison(MICROSECONDS, measured("ours", size), measured("theirs", 1))))
                .toList();

        assertThat(SizeSweepChart.of(sizes, sizes).lines().filter(line -> line.matches("[0-9.]+,[0-9.]+")))
                .hasSize(2 * (2 * sizes.size() - 1));
    }
}
