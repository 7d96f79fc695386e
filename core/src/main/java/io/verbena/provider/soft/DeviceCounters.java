package io.verbena.provider.soft;

import io.verbena.base.Counters;
import java.util.concurrent.atomic.AtomicLong;

/** The registry behind a {@link Counters} view. Create every counter before the view is first used. */
public class DeviceCounters {
    private final Counters.Builder counters = Counters.builder();

    public final AtomicLong newCounter(String name, String description) {
        var counter = new AtomicLong();
        counters.count(name, description, counter::get);
        return counter;
    }

    public final AtomicLong newLevel(String name, String description) {
        var level = new AtomicLong();
        counters.level(name, description, level::get);
        return level;
    }

    public final Counters view() {
        return counters.build();
    }
}
