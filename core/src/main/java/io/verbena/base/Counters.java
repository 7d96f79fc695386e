package io.verbena.base;

import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.LongSupplier;

/** Named longs that any thread may read at any time. Later releases may add names. */
public final class Counters {
    private final SortedMap<String, LongSupplier> readers;

    private final Set<String> levels;

    private Counters(Map<String, ? extends LongSupplier> readers, Set<String> levels) {
        this.readers = new TreeMap<>(readers);
        this.levels = Set.copyOf(levels);
    }

    /** A live view: each supplier is asked whenever its counter is read, from whichever thread reads it. */
    public static Counters of(Map<String, ? extends LongSupplier> readers) {
        return of(readers, Set.of());
    }

    /** Likewise, and those that are named in {@code levels} can also fall. */
    public static Counters of(Map<String, ? extends LongSupplier> readers, Set<String> levels) {
        return new Counters(readers, levels);
    }

    /** In order. */
    public Set<String> names() {
        return Collections.unmodifiableSet(readers.keySet());
    }

    /** Whether it tells how much there is now, and so can fall. Any other only grows. */
    public boolean isLevel(String name) {
        return levels.contains(name);
    }

    public long get(String name) {
        LongSupplier reader = readers.get(name);
        if (reader == null) throw new NoSuchElementException("No counter " + name + "; there are " + readers.keySet());
        return read(reader);
    }

    /** Every counter as it is now, by name. */
    public SortedMap<String, Long> snapshot() {
        SortedMap<String, Long> values = new TreeMap<>();
        readers.forEach((name, reader) -> values.put(name, read(reader)));
        return Collections.unmodifiableSortedMap(values);
    }

    /** The fence lets a supplier read a plain field, which costs its one writer nothing. */
    private static long read(LongSupplier reader) {
        VarHandle.acquireFence();
        return reader.getAsLong();
    }

    @Override
    public String toString() {
        return snapshot().toString();
    }
}
