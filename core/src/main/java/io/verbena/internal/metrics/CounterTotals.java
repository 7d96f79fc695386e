package io.verbena.internal.metrics;

import io.verbena.base.Counters;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.LongSupplier;
import java.util.function.ToLongFunction;

/** The sums over all things of one kind. What a thing has counted stays when it goes. Thread-safe. */
public final class CounterTotals<T> {
    private final CounterSchema<T> sheet;
    private final Set<T> present = new HashSet<>();
    private final Map<String, Long> ofTheGone = new HashMap<>();

    public CounterTotals(CounterSchema<T> sheet) {
        this.sheet = sheet;
    }

    public synchronized void add(T thing) {
        present.add(thing);
    }

    public synchronized void remove(T thing) {
        if (!present.remove(thing)) return;
        sheet.readers.forEach((name, reader) -> {
            if (!sheet.levels.contains(name)) ofTheGone.merge(name, reader.applyAsLong(thing), Long::sum);
        });
    }

    public Counters counters() {
        Map<String, LongSupplier> sums = new HashMap<>();
        sheet.readers.forEach((name, reader) -> sums.put(name, () -> sum(name, reader)));
        return Counters.of(sums, sheet.levels);
    }

    private synchronized long sum(String name, ToLongFunction<T> reader) {
        return ofTheGone.getOrDefault(name, 0L)
                + present.stream().mapToLong(reader).sum();
    }
}
