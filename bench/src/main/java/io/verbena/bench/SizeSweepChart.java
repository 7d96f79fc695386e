package io.verbena.bench;

import io.verbena.internal.util.ByteSizes;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Stream;

/** Draws a {@link SizeSweep} as SVG: latency beside bandwidth, on logarithmic axes. */
final class SizeSweepChart {
    private static final int PANEL_WIDTH = 460;
    private static final int HEIGHT = 340;
    private static final int LEFT = 55;
    private static final int RIGHT = 435;
    private static final int TOP = 55;
    private static final int BOTTOM = 305;
    private static final int LEGEND_SPACING = 90;
    private static final List<Integer> LABELLED_SIZES = List.of(8, 256, 4 << 10, 64 << 10, 1 << 20, 16 << 20);

    private record Series(String name, String colour, List<Point> points) {}

    private record Point(int size, double figure) {}

    private final StringBuilder svg = new StringBuilder();

    private SizeSweepChart() {}

    /** Each list has a result for every size. */
    static String of(List<ComparisonResult> latency, List<ComparisonResult> bandwidth) {
        var chart = new SizeSweepChart();
        chart.add(
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='11'>",
                2 * PANEL_WIDTH, HEIGHT);
        chart.add("<rect width='100%%' height='100%%' fill='white'/>");
        chart.panel(0, "Latency in µs: lower is better", latency);
        chart.panel(PANEL_WIDTH, "Bandwidth in GiB/s: higher is better", bandwidth);
        chart.add("</svg>");
        return chart.svg.toString();
    }

    private void panel(int shift, String title, List<ComparisonResult> row) {
        List<Series> lines = Stream.of(
                        line("Verbena", "#7b3fa0", row, ComparisonResult::verbenaFigures),
                        line(
                                "UCX",
                                "#e08214",
                                row,
                                each -> each.best().map(PeerPairs::peerFigures).orElse(List.of())))
                .filter(line -> !line.points.isEmpty())
                .toList();
        DoubleSummaryStatistics powers = lines.stream()
                .flatMap(line -> line.points.stream())
                .mapToDouble(point -> Math.log10(point.figure))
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
            for (Point point : line.points)
                add("%.1f,%.1f", x(point.size), y(Math.log10(point.figure), lowest, highest));
            add("'/>");
        }
        add("</g>");
    }

    /** Leaves out the sizes for which there is no figure. */
    private static Series line(
            String name, String colour, List<ComparisonResult> row, Function<ComparisonResult, List<Double>> pick) {
        List<Point> points = new ArrayList<>();
        for (int i = 0; i < row.size(); i++) {
            List<Double> figures = pick.apply(row.get(i));
            if (!figures.isEmpty()) points.add(new Point(SizeSweep.SIZES.get(i), Median.of(figures)));
        }
        return new Series(name, colour, points);
    }

    private void axes(int lowest, int highest) {
        for (int power = lowest; power <= highest; power++) {
            double y = y(power, lowest, highest);
            add("<path d='M%d %.1fH%d' stroke='#ddd'/>", LEFT, y, RIGHT);
            add(
                    "<text x='%d' y='%.1f' text-anchor='end'>%s</text>",
                    LEFT - 6, y + 4, BigDecimal.ONE.scaleByPowerOfTen(power).toPlainString());
        }
        for (int size : LABELLED_SIZES)
            add("<text x='%.1f' y='%d' text-anchor='middle'>%s</text>", x(size), BOTTOM + 18, ByteSizes.format(size));
    }

    private static double x(int size) {
        double smallest = SizeSweep.SIZES.getFirst();
        return LEFT + (RIGHT - LEFT) * Math.log(size / smallest) / Math.log(SizeSweep.SIZES.getLast() / smallest);
    }

    private static double y(double power, int lowest, int highest) {
        return BOTTOM - (BOTTOM - TOP) * (power - lowest) / (highest - lowest);
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
    private void add(String format, Object... values) {
        svg.append(String.format(Locale.ROOT, format, values)).append('\n');
    }
}
