package io.verbena.provider.soft;

import io.verbena.base.Counters;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/** The registry behind a {@link Counters} view. Create every counter before the view is first used. */
public class DeviceCounters {
    private final Map<String, LongSupplier> readers = new TreeMap<>();

    public final AtomicLong newCounter(String name) {
        var counter = new AtomicLong();
        readers.put(name, counter::get);
        return counter;
    }

    public final Counters view() {
        return Counters.of(readers);
    }
}
