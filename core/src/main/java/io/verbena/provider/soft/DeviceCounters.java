package io.verbena.provider.soft;

import io.verbena.base.Counters;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/** The registry behind a {@link Counters} view. Create every counter before the view is first used. */
public class DeviceCounters {
    private final Map<String, LongSupplier> readers = new TreeMap<>();

    private final Set<String> levels = new HashSet<>();

    public final AtomicLong newCounter(String name) {
        var counter = new AtomicLong();
        readers.put(name, counter::get);
        return counter;
    }

    public final AtomicLong newLevel(String name) {
        levels.add(name);
        return newCounter(name);
    }

    public final Counters view() {
        return Counters.of(readers, levels);
    }
}
