package io.verbena.cli.trace;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.verbena.cli.support.Json;
import io.verbena.cli.support.PeerTextSanitizer;
import java.io.PrintWriter;
import java.util.Comparator;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** Prints a {@link TraceSummary} as tables or as JSON. Rows with the most bytes come first. */
final class TraceReport {
    private static final int MAX_ROWS_SHOWN = 50;
    private static final int BAR_WIDTH = 30;

    private TraceReport() {}

    static void print(TraceSummary summary, PrintWriter out) {
        out.printf(
                Locale.ROOT,
                "records: %d%ntorn lines: %d%nbytes: %d%nseconds: %.3f%n",
                summary.total.records,
                summary.tornLines,
                summary.total.bytes,
                summary.seconds());
        if (summary.total.records == 0) return;
        printTable("operation", summary.byOperation, name -> name, out);
        printTable("self -> node", summary.byPair, pair -> pair.self() + " -> " + pair.node(), out);

        out.printf(Locale.ROOT, "%n%-28s %15s %20s%n", "from second", "records", "MiB/s");
        double peak = summary.byInterval.values().stream()
                .mapToDouble(summary::mibPerSecond)
                .max()
                .orElseThrow();
        summary.byInterval.forEach((interval, sum) -> {
            double rate = summary.mibPerSecond(sum);
            String row = String.format(
                    Locale.ROOT,
                    "%-28.3f %,15d %,20.3f %s",
                    summary.secondsTo(interval),
                    sum.records,
                    rate,
                    "#".repeat((int) Math.ceil(BAR_WIDTH * rate / peak)));
            out.println(row.stripTrailing());
        });
        out.printf(
                Locale.ROOT, "Each row is %.3f s. Those without a record are left out.%n", summary.intervalSeconds());
    }

    private static <K> void printTable(
            String title, Map<K, TraceSummary.Sum> rows, Function<K, String> label, PrintWriter out) {
        out.printf(Locale.ROOT, "%n%-28s %15s %20s%n", title, "records", "bytes");
        sorted(rows)
                .limit(MAX_ROWS_SHOWN)
                .forEach(row -> out.printf(
                        Locale.ROOT,
                        "%-28s %,15d %,20d%n",
                        PeerTextSanitizer.printable(label.apply(row.getKey()).getBytes(UTF_8)),
                        row.getValue().records,
                        row.getValue().bytes));
        if (rows.size() > MAX_ROWS_SHOWN)
            out.printf(Locale.ROOT, "and %d more, which --json shows%n", rows.size() - MAX_ROWS_SHOWN);
    }

    private static <K> Stream<Map.Entry<K, TraceSummary.Sum>> sorted(Map<K, TraceSummary.Sum> rows) {
        return rows.entrySet().stream()
                .sorted(Comparator.<Map.Entry<K, TraceSummary.Sum>>comparingLong(row -> -row.getValue().bytes)
                        .thenComparing(row -> row.getKey().toString()));
    }

    static ObjectNode json(TraceSummary summary) {
        ObjectNode root = withSum(Json.object(), summary.total)
                .put("torn_lines", summary.tornLines)
                .put("seconds", summary.seconds());
        ArrayNode operations = root.putArray("operations");
        sorted(summary.byOperation)
                .forEach(row -> withSum(operations.addObject().put("op", row.getKey()), row.getValue()));
        ArrayNode pairs = root.putArray("pairs");
        sorted(summary.byPair)
                .forEach(row -> withSum(
                        pairs.addObject()
                                .put("self", row.getKey().self())
                                .put("node", row.getKey().node()),
                        row.getValue()));
        ArrayNode intervals =
                root.put("interval_seconds", summary.intervalSeconds()).putArray("intervals");
        summary.byInterval.forEach((interval, sum) -> withSum(
                        intervals.addObject().put("second", summary.secondsTo(interval)), sum)
                .put("mib_per_s", summary.mibPerSecond(sum)));
        return root;
    }

    private static ObjectNode withSum(ObjectNode target, TraceSummary.Sum sum) {
        return target.put("records", sum.records).put("bytes", sum.bytes);
    }
}
