package io.verbena.base;

import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.LongSupplier;

/** Named {@code long} statistics that any thread may read at any time. Later releases may add names. */
public final class Counters {
    private final SortedMap<String, LongSupplier> readers;

    private final Set<String> levels;

    private Counters(Map<String, ? extends LongSupplier> readers, Set<String> levels) {
        this.readers = new TreeMap<>(readers);
        this.levels = Set.copyOf(levels);
    }

    /** Returns a live view: reading a counter calls its supplier, on the reading thread. */
    public static Counters of(Map<String, ? extends LongSupplier> readers) {
        return of(readers, Set.of());
    }

    /** Like {@link #of(Map)}, and marks the counters named in {@code levels} as {@link #isLevel levels}. */
    public static Counters of(Map<String, ? extends LongSupplier> readers, Set<String> levels) {
        return new Counters(readers, levels);
    }

    /** Returns the counters' names in alphabetical order. */
    public Set<String> names() {
        return Collections.unmodifiableSet(readers.keySet());
    }

    /** Returns whether the counter is a gauge of a current amount, which can fall. All other counters only grow. */
    public boolean isLevel(String name) {
        return levels.contains(name);
    }

    public long get(String name) {
        LongSupplier reader = readers.get(name);
        if (reader == null) throw new NoSuchElementException("No counter " + name + "; there are " + readers.keySet());
        return read(reader);
    }

    /** Returns the current value of every counter, by name. */
    public SortedMap<String, Long> snapshot() {
        SortedMap<String, Long> values = new TreeMap<>();
        readers.forEach((name, reader) -> values.put(name, read(reader)));
        return Collections.unmodifiableSortedMap(values);
    }

    /** The fence lets a supplier read a plain field, so the field's one writer needs no volatile store. */
    private static long read(LongSupplier reader) {
        VarHandle.acquireFence();
        return reader.getAsLong();
    }

    @Override
    public String toString() {
        return snapshot().toString();
    }
}
