package io.verbena.internal.metrics;

import io.verbena.base.Counters;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** Defines the counters of objects of type {@code T}. Immutable. Each reader must be safe to call on any thread. */
public final class CounterSchema<T> {
    record Definition<T>(String name, String description, boolean isLevel, ToLongFunction<T> reader) {
        <W> Definition<W> readBy(ToLongFunction<W> otherReader) {
            return new Definition<>(name, description, isLevel, otherReader);
        }
    }

    final List<Definition<T>> definitions;

    private CounterSchema(Stream<Definition<T>> definitions) {
        this.definitions = definitions.toList();
    }

    public static <T> CounterSchema<T> empty() {
        return new CounterSchema<>(Stream.empty());
    }

    /** Returns this schema plus a counter that only grows. */
    public CounterSchema<T> count(String name, String description, ToLongFunction<T> reader) {
        return with(Stream.of(new Definition<>(name, description, false, reader)));
    }

    /** Returns this schema plus a gauge, which can also fall. */
    public CounterSchema<T> level(String name, String description, ToLongFunction<T> reader) {
        return with(Stream.of(new Definition<>(name, description, true, reader)));
    }

    public CounterSchema<T> and(CounterSchema<T> others) {
        return with(others.definitions.stream());
    }

    private CounterSchema<T> with(Stream<Definition<T>> more) {
        return new CounterSchema<>(Stream.concat(definitions.stream(), more));
    }

    /** Returns only the counters with these names. */
    public CounterSchema<T> only(String... names) {
        return new CounterSchema<>(
                definitions.stream().filter(each -> List.of(names).contains(each.name)));
    }

    /** Returns the same counters for a type {@code W} that contains a {@code T}. */
    public <W> CounterSchema<W> within(Function<W, T> part) {
        return new CounterSchema<>(
                definitions.stream().map(each -> each.<W>readBy(whole -> each.reader.applyAsLong(part.apply(whole)))));
    }

    /** Returns the same counters for a type {@code W}, summed over its parts. */
    public <W> CounterSchema<W> summedOver(Function<W, List<T>> parts) {
        return new CounterSchema<>(definitions.stream()
                .map(each -> each.<W>readBy(whole ->
                        parts.apply(whole).stream().mapToLong(each.reader).sum())));
    }

    public Counters of(T owner) {
        return readBy(definition -> definition.reader.applyAsLong(owner));
    }

    Counters readBy(ToLongFunction<Definition<T>> value) {
        Counters.Builder counters = Counters.builder();
        for (Definition<T> each : definitions) {
            LongSupplier reader = () -> value.applyAsLong(each);
            if (each.isLevel) counters.level(each.name, each.description, reader);
            else counters.count(each.name, each.description, reader);
        }
        return counters.build();
    }
}
