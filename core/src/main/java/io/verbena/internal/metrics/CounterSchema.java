package io.verbena.internal.metrics;

import io.verbena.base.Counters;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.ToLongFunction;

/** Defines the counters of objects of type {@code T}. Immutable. Each reader must be safe to call on any thread. */
public final class CounterSchema<T> {
    final Map<String, ToLongFunction<T>> readers;
    final Set<String> levels;

    private CounterSchema(Map<String, ToLongFunction<T>> readers, Set<String> levels) {
        this.readers = readers;
        this.levels = levels;
    }

    public static <T> CounterSchema<T> empty() {
        return new CounterSchema<>(Map.of(), Set.of());
    }

    /** Returns this schema plus a counter that only grows. */
    public CounterSchema<T> count(String name, ToLongFunction<T> reader) {
        Map<String, ToLongFunction<T>> more = new HashMap<>(readers);
        more.put(name, reader);
        return new CounterSchema<>(more, levels);
    }

    /** Returns this schema plus a gauge, which can also fall. */
    public CounterSchema<T> level(String name, ToLongFunction<T> reader) {
        Set<String> more = new HashSet<>(levels);
        more.add(name);
        return new CounterSchema<>(count(name, reader).readers, more);
    }

    /** Returns the same counters for a type {@code W} that contains a {@code T}. */
    public <W> CounterSchema<W> within(Function<W, T> part) {
        Map<String, ToLongFunction<W>> outer = new HashMap<>();
        readers.forEach((name, reader) -> outer.put(name, whole -> reader.applyAsLong(part.apply(whole))));
        return new CounterSchema<>(outer, levels);
    }

    public Counters of(T owner) {
        Map<String, LongSupplier> bound = new HashMap<>();
        readers.forEach((name, reader) -> bound.put(name, () -> reader.applyAsLong(owner)));
        return Counters.of(bound, levels);
    }
}
