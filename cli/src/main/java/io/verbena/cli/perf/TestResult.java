package io.verbena.cli.perf;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.verbena.cli.support.Json;
import io.verbena.internal.util.ByteSizes;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Locale;
import org.HdrHistogram.Histogram;

/** The result of one test, printable as a table row or as JSON. Times are per operation, in nanoseconds. */
record TestResult(TestPlan plan, String device, double meanNanos, Histogram latencies, boolean isWarmedUp) {
    private static final String ROW = "%-15s %-8s %9s %10s %10s %10s %10s %14s %10s";
    private static final MathContext DIGITS = new MathContext(6);

    static String tableHeader() {
        return ROW.formatted(
                "test", "device", "size", "mean us", "p50 us", "p99 us", "p99.9 us", "messages/s", "MiB/s");
    }

    String tableRow() {
        String size = ByteSizes.format(plan.size());
        if (!isLatency()) {
            return ROW.formatted(
                    plan.test(),
                    device,
                    size,
                    "",
                    "",
                    "",
                    "",
                    format("%,.0f", perSecond()),
                    format("%,.1f", mibPerSecond()));
        }
        return ROW.formatted(
                        plan.test(),
                        device,
                        size,
                        format("%.3f", micros(meanNanos)),
                        format("%.3f", percentile(50)),
                        format("%.3f", percentile(99)),
                        format("%.3f", percentile(99.9)),
                        "",
                        "")
                .stripTrailing();
    }

    /** Returns the figures as a phrase. */
    String summary() {
        return isLatency()
                ? String.format(
                        Locale.ROOT,
                        "mean %.2f us, p50 %.2f us, p99 %.2f us",
                        micros(meanNanos),
                        percentile(50),
                        percentile(99))
                : String.format(Locale.ROOT, "%,.0f messages/s, %,.1f MiB/s", perSecond(), mibPerSecond());
    }

    String json() {
        ObjectNode line = Json.object()
                .put("test", plan.test().toString())
                .put("device", device)
                .put("size", plan.size());
        if (isLatency()) {
            line.put("mean_us", rounded(micros(meanNanos)))
                    .put("p50_us", rounded(percentile(50)))
                    .put("p99_us", rounded(percentile(99)))
                    .put("p999_us", rounded(percentile(99.9)));
        } else {
            line.put("msgs_per_s", rounded(perSecond())).put("mib_per_s", rounded(mibPerSecond()));
        }
        return line.toString();
    }

    private boolean isLatency() {
        return plan.test().measure() == TestPlan.Measure.LAT;
    }

    private double percentile(double percent) {
        return micros((double) latencies.getValueAtPercentile(percent));
    }

    private double micros(double nanos) {
        return nanos / (plan.test().isPingPong() ? 2000 : 1000);
    }

    private double perSecond() {
        return 1e9 / meanNanos;
    }

    private double mibPerSecond() {
        return perSecond() * plan.size() / (1 << 20);
    }

    private static BigDecimal rounded(double value) {
        return new BigDecimal(new BigDecimal(value, DIGITS).toPlainString());
    }

    private static String format(String pattern, double value) {
        return String.format(Locale.ROOT, pattern, value);
    }
}
