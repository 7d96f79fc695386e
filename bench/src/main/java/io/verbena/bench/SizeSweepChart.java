package io.verbena.bench;

import io.verbena.internal.util.ByteSizes;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;

/** Draws a {@link SizeSweep} as SVG: latency beside bandwidth, on logarithmic axes. */
final class SizeSweepChart {
    private static final int PANEL_WIDTH = 460;
    private static final int HEIGHT = 340;
    private static final int LEFT = 55;
    private static final int RIGHT = 435;
    private static final int TOP = 55;
    private static final int BOTTOM = 305;
    private static final int LEGEND_SPACING = 90;

    private record Series(String name, String colour, List<Double> samples) {}

    private final StringBuilder svg = new StringBuilder();

    private SizeSweepChart() {}

    static String of(SizeSweep sweep) {
        var chart = new SizeSweepChart();
        chart.add(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='11'>",
                2 * PANEL_WIDTH, HEIGHT);
        chart.add("<rect width='100%%' height='100%%' fill='white'/>");
        chart.panel(0, "Latency in µs: lower is better", sweep.latency());
        chart.panel(PANEL_WIDTH, "Bandwidth in GiB/s: higher is better", sweep.bandwidth());
        chart.add("</svg>");
        return chart.svg.toString();
    }

    private void panel(int shift, String title, List<Comparison> row) {
        List<Series> lines = new ArrayList<>();
        lines.add(line("Verbena", "#7b3fa0", row, Comparison::verbena));
        if (!row.getFirst().peers().isEmpty())
            lines.add(line("UCX", "#e08214", row, each -> each.bestPeer().orElseThrow()));
        lines.add(line("Aeron", "#1b9e77", row, each -> each.references().getFirst()));
        DoubleSummaryStatistics powers = lines.stream()
                .flatMap(line -> line.samples.stream())
                .mapToDouble(Math::log10)
                .summaryStatistics();
        int lowest = (int) Math.floor(powers.getMin());
        int highest = (int) Math.floor(powers.getMax()) + 1;

        add("<g transform='translate(%d)'><text x='%d' y='22' font-size='14'>%s</text>", shift, LEFT, title);
        axes(lowest, highest);
        for (int i = 0; i < lines.size(); i++) {
            Series line = lines.get(i);
            add(
                    "<text x='%d' y='42' fill='%s' font-weight='bold'>%s</text>",
                    LEFT + i * LEGEND_SPACING, line.colour, line.name);
            add("<polyline fill='none' stroke='%s' stroke-width='2' points='", line.colour);
            for (int size = 0; size < line.samples.size(); size++)
                add("%.1f,%.1f", x(size), y(Math.log10(line.samples.get(size)), lowest, highest));
            add("'/>");
        }
        add("</g>");
    }

    private static Series line(
            String name, String colour, List<Comparison> row, Function<Comparison, Measurement> pick) {
        return new Series(
                name, colour, row.stream().map(pick).map(Measurement::median).toList());
    }

    private void axes(int lowest, int highest) {
        for (int power = lowest; power <= highest; power++) {
            double y = y(power, lowest, highest);
            add("<path d='M%d %.1fH%d' stroke='#ddd'/>", LEFT, y, RIGHT);
            add(
                    "<text x='%d' y='%.1f' text-anchor='end'>%s</text>",
                    LEFT - 6, y + 4, BigDecimal.ONE.scaleByPowerOfTen(power).toPlainString());
        }
        for (int i = 0; i < SizeSweep.SIZES.size(); i++)
            add(
                    "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>",
                    x(i), BOTTOM + 18, ByteSizes.format(SizeSweep.SIZES.get(i)));
    }

    /** Spaces the sizes evenly, because they grow by a roughly constant factor. */
    private static double x(int size) {
        return LEFT + (RIGHT - LEFT) * size / (SizeSweep.SIZES.size() - 1.0);
    }

    private static double y(double power, int lowest, int highest) {
        return BOTTOM - (BOTTOM - TOP) * (power - lowest) / (highest - lowest);
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
    private void add(String format, Object... values) {
        svg.append(String.format(Locale.ROOT, format, values)).append('\n');
    }
}
