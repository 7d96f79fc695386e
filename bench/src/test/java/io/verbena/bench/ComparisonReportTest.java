package io.verbena.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.bench.Comparison.TargetBound;
import io.verbena.bench.Comparison.Unit;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.stream.DoubleStream;
import org.junit.jupiter.api.Test;

class ComparisonReportTest {
    private static Measurement measured(String name, double... samples) {
        PrimitiveIterator.OfDouble next = DoubleStream.of(samples).iterator();
        var measurement = new Measurement(name, next::nextDouble);
        for (int round = 1; next.hasNext(); round++) measurement.run(round);
        return measurement;
    }

    private static String verdict(Unit unit, List<Measurement> peers) {
        return ComparisonReport.verdict(
                new Comparison("test", unit, measured("ours", 9, 3, 1), peers, TargetBound.ratio(1.25), List.of()));
    }

    @Test
    void theRatioIsOfMediansAgainstTheBetterPeer() {
        List<Measurement> peers = List.of(measured("low", 1, 3), measured("high", 2.4, 0.1, 100));

        assertThat(verdict(Unit.MICROSECONDS, peers)).isEqualTo("1.5 x low; target at most 1.25: MISSED");
        assertThat(verdict(Unit.GIB_PER_SECOND, peers)).isEqualTo("1.25 x high; target at least 1.25: met");
        assertThat(verdict(Unit.MICROSECONDS, List.of())).isEqualTo("no peer is installed");
    }

    @Test
    void theTableGivesTheSpreadAndSaysWhatIsMissed() {
        var comparison = new Comparison(
                "test",
                Unit.MICROSECONDS,
                measured("ours", 9, 3, 1),
                List.of(measured("theirs", 2)),
                TargetBound.ratio(1.25),
                List.of());
        assertThat(ComparisonReport.table(List.of(comparison)).lines())
                .endsWith("| test | 3 us (1 to 9) | theirs, 2 us (2 to 2) | 1.5 | at most 1.25: **missed** |");
    }
}
