package io.verbena.internal.metrics;

import io.verbena.base.Counters;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/** Holds a context's groups of counters, and reports each group to the watchers. Thread-safe. */
public final class CounterRegistry {
    private final List<Map.Entry<String, Counters>> groups = new ArrayList<>();
    private final Map<CounterSchema<?>, CounterTotals<?>> totals = new HashMap<>();
    private final List<BiConsumer<String, Counters>> watchers = new ArrayList<>();

    public synchronized void add(String source, Counters counters) {
        if (counters.names().isEmpty()) return;
        groups.add(Map.entry(source, counters));
        watchers.forEach(watcher -> watcher.accept(source, counters));
    }

    /** Returns the schema's totals. The first call for a schema runs the watchers, so make it on the user's thread. */
    @SuppressWarnings("unchecked") // Each value is stored under its own schema.
    public synchronized <T> CounterTotals<T> totalsOf(String source, CounterSchema<T> schema) {
        CounterTotals<T> known = (CounterTotals<T>) totals.get(schema);
        if (known != null) return known;
        var made = new CounterTotals<>(schema);
        totals.put(schema, made);
        add(source, made.counters());
        return made;
    }

    public synchronized void watch(BiConsumer<String, Counters> watcher) {
        groups.forEach(group -> watcher.accept(group.getKey(), group.getValue()));
        watchers.add(watcher);
    }
}
