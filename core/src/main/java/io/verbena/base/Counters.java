package io.verbena.base;

import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.LongSupplier;

/** Named {@code long} statistics that any thread may read at any time. Later releases may add names. */
public final class Counters {
    private record Counter(LongSupplier reader, boolean isLevel, String description) {}

    private final SortedMap<String, Counter> counters;

    private Counters(Map<String, Counter> counters) {
        this.counters = new TreeMap<>(counters);
    }

    public static Builder builder() {
        return new Builder();
    }

    /** Returns a live view without descriptions: reading a counter calls its supplier, on the reading thread. */
    public static Counters of(Map<String, ? extends LongSupplier> readers) {
        return of(readers, Set.of());
    }

    /** Like {@link #of(Map)}, and marks the counters named in {@code levels} as {@link #isLevel levels}. */
    public static Counters of(Map<String, ? extends LongSupplier> readers, Set<String> levels) {
        Builder builder = builder();
        readers.forEach((name, reader) -> builder.add(name, new Counter(reader, levels.contains(name), "")));
        return builder.build();
    }

    /** Returns the counters' names in alphabetical order. */
    public Set<String> names() {
        return Collections.unmodifiableSet(counters.keySet());
    }

    /** Returns whether the counter is a gauge of a current amount, which can fall. All other counters only grow. */
    public boolean isLevel(String name) {
        Counter counter = counters.get(name);
        return counter != null && counter.isLevel;
    }

    /** Returns what the counter counts. Each of Verbena's own counters has a description. */
    public String description(String name) {
        return named(name).description;
    }

    public long get(String name) {
        return read(named(name));
    }

    private Counter named(String name) {
        Counter counter = counters.get(name);
        if (counter == null) throw new NoSuchElementException("No counter " + name + "; there are " + names());
        return counter;
    }

    /** Returns the current value of every counter, by name. */
    public SortedMap<String, Long> snapshot() {
        SortedMap<String, Long> values = new TreeMap<>();
        counters.forEach((name, counter) -> values.put(name, read(counter)));
        return Collections.unmodifiableSortedMap(values);
    }

    /** The fence lets a supplier read a plain field, so the field's one writer needs no volatile store. */
    private static long read(Counter counter) {
        VarHandle.acquireFence();
        return counter.reader.getAsLong();
    }

    @Override
    public String toString() {
        return snapshot().toString();
    }

    /** Builds a live view: reading a counter calls its supplier, on the reading thread. */
    public static final class Builder {
        private final Map<String, Counter> counters = new HashMap<>();

        private Builder() {}

        /** Adds a counter that only grows. */
        public Builder count(String name, String description, LongSupplier reader) {
            return add(name, new Counter(reader, false, description));
        }

        /** Adds a {@link #isLevel level}. */
        public Builder level(String name, String description, LongSupplier reader) {
            return add(name, new Counter(reader, true, description));
        }

        public Builder addAll(Counters others) {
            counters.putAll(others.counters);
            return this;
        }

        private Builder add(String name, Counter counter) {
            counters.put(name, counter);
            return this;
        }

        public Counters build() {
            return new Counters(counters);
        }
    }
}
