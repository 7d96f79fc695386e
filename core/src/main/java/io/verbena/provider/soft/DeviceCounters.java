package io.verbena.provider.soft;

import io.verbena.base.Counters;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/** The registry behind a device's {@link Counters}. All counters must be created while the device opens. */
public final class DeviceCounters {
    private final Map<String, LongSupplier> readers = new TreeMap<>();

    public AtomicLong newCounter(String name) {
        var counter = new AtomicLong();
        readers.put(name, counter::get);
        return counter;
    }

    Counters view() {
        return Counters.of(readers);
    }
}
