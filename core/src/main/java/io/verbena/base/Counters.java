package io.verbena.base;

import java.lang.invoke.VarHandle;
import java.util.Collections;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.LongSupplier;

/** Named longs that any thread may read at any time. Later releases may add names. */
public final class Counters {
    private final SortedMap<String, LongSupplier> readers;

    private Counters(Map<String, ? extends LongSupplier> readers) {
        this.readers = new TreeMap<>(readers);
    }

    /** A live view: each supplier is asked whenever its counter is read, from whichever thread reads it. */
    public static Counters of(Map<String, ? extends LongSupplier> readers) {
        return new Counters(readers);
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
