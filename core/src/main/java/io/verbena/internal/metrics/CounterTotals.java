package io.verbena.internal.metrics;

import io.verbena.base.Counters;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.ToLongFunction;

/** Sums a schema's counters over many objects. A removed object's counts stay in the sums. Thread-safe. */
public final class CounterTotals<T> {
    private final CounterSchema<T> schema;
    private final Set<T> liveOwners = new HashSet<>();
    private final Map<String, Long> removedTotals = new HashMap<>();

    public CounterTotals(CounterSchema<T> schema) {
        this.schema = schema;
    }

    public synchronized void add(T owner) {
        liveOwners.add(owner);
    }

    public synchronized void remove(T owner) {
        if (!liveOwners.remove(owner)) return;
        for (CounterSchema.Definition<T> counter : schema.definitions) {
            if (!counter.isLevel())
                removedTotals.merge(counter.name(), counter.reader().applyAsLong(owner), Long::sum);
        }
    }

    public Counters counters() {
        return schema.readBy(counter -> sum(counter.name(), counter.reader()));
    }

    private synchronized long sum(String name, ToLongFunction<T> reader) {
        return removedTotals.getOrDefault(name, 0L)
                + liveOwners.stream().mapToLong(reader).sum();
    }
}
