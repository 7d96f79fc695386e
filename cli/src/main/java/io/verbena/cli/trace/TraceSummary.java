package io.verbena.cli.trace;

import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** Totals of trace records: by operation, by pair of nodes, and by time interval. */
final class TraceSummary {
    /** The row that collects every name beyond the first {@link #MAX_ROWS}. */
    static final String OTHERS = "(others)";

    private static final int MAX_ROWS = 100_000;
    private static final int MAX_INTERVALS = 40;

    static final class Sum {
        long records;

        /** Saturates at {@link Long#MAX_VALUE}, because a trace's sizes are not trusted. */
        long bytes;

        void add(long moreRecords, long moreBytes) {
            records += moreRecords;
            bytes = bytes + moreBytes < 0 ? Long.MAX_VALUE : bytes + moreBytes;
        }
    }

    record NodePair(String self, String node) {}

    final Sum total = new Sum();
    final Map<String, Sum> byOperation = new HashMap<>();
    final Map<NodePair, Sum> byPair = new HashMap<>();

    /** Keyed by time divided by {@link #intervalNanos}, which grows as needed. Records may come in any order. */
    NavigableMap<Long, Sum> byInterval = new TreeMap<>();

    long intervalNanos = 1_000_000;
    long first = Long.MAX_VALUE;
    long last = Long.MIN_VALUE;
    long tornLines;

    void add(long time, String operation, String self, String node, long bytes) {
        total.add(1, bytes);
        rowOf(byOperation, operation, OTHERS).add(1, bytes);
        rowOf(byPair, new NodePair(self, node), new NodePair(OTHERS, OTHERS)).add(1, bytes);
        first = Math.min(first, time);
        last = Math.max(last, time);
        byInterval
                .computeIfAbsent(Math.floorDiv(time, intervalNanos), _ -> new Sum())
                .add(1, bytes);
        while (byInterval.size() > MAX_INTERVALS) widen();
    }

    private static <K> Sum rowOf(Map<K, Sum> rows, K key, K others) {
        return rows.computeIfAbsent(rows.size() < MAX_ROWS || rows.containsKey(key) ? key : others, _ -> new Sum());
    }

    /** Merges the intervals into longer ones: from 1 ms to 5, 10, 50, 100 and so on. */
    private void widen() {
        int factor = Long.toString(intervalNanos).startsWith("1") ? 5 : 2;
        NavigableMap<Long, Sum> wider = new TreeMap<>();
        byInterval.forEach((index, sum) -> wider.computeIfAbsent(Math.floorDiv(index, factor), _ -> new Sum())
                .add(sum.records, sum.bytes));
        byInterval = wider;
        intervalNanos *= factor;
    }

    double seconds() {
        return total.records == 0 ? 0 : ((double) last - (double) first) / 1e9;
    }

    /** Returns the seconds from the start of the first interval to the start of the given one. */
    double secondsTo(long interval) {
        return (double) (interval - byInterval.firstKey()) * intervalSeconds();
    }

    double intervalSeconds() {
        return intervalNanos / 1e9;
    }

    double mibPerSecond(Sum interval) {
        return interval.bytes / intervalSeconds() / (1 << 20);
    }
}
