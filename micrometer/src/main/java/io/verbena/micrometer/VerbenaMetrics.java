package io.verbena.micrometer;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.verbena.base.Counters;
import io.verbena.transport.Context;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Publishes Verbena's counters as meters named {@code verbena.SOURCE.COUNTER}. A counter that is a level becomes a
 * gauge. A context also has the timer {@code verbena.messaging.requests.latency}. The meters last until {@link #close}, and only while this binder or the context is reachable. Thread-safe.
 */
public final class VerbenaMetrics implements MeterBinder, AutoCloseable {
    private record Binding(MeterRegistry registry, Meter meter, Counters keptReachable) {}

    private final Consumer<BiConsumer<String, Counters>> groups;
    private final @Nullable Context context;
    private final Tags tags;
    private final List<Runnable> timerRemovals = new ArrayList<>();
    private final List<Binding> bindings = new ArrayList<>();
    private boolean isClosed;

    private VerbenaMetrics(Consumer<BiConsumer<String, Counters>> groups, @Nullable Context context, Tags tags) {
        this.groups = groups;
        this.context = context;
        this.tags = tags;
    }

    /**
     * Returns a binder for every source that {@link Context#watchCounters} reports: the pool, the devices, and each
     * transport once it is used.
     */
    public static VerbenaMetrics of(Context context, Tag... tags) {
        return new VerbenaMetrics(context::watchCounters, context, Tags.of(tags));
    }

    /** Returns a binder for one source, such as a device opened without a context, a peer or a coordinator. */
    public static VerbenaMetrics of(String source, Counters counters, Tag... tags) {
        return new VerbenaMetrics(watcher -> watcher.accept(source, counters), null, Tags.of(tags));
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        groups.accept((source, counters) -> bind(registry, source, counters));
        if (context != null) bindLatency(registry, context);
    }

    private synchronized void bindLatency(MeterRegistry registry, Context timed) {
        if (isClosed) return;
        Timer timer = Timer.builder("verbena.messaging.requests.latency")
                .description("The time from a request's call to its reply or its failure")
                .tags(tags)
                .register(registry);
        timerRemovals.add(timed.watchRequestLatency(nanos -> timer.record(nanos, NANOSECONDS)));
        timerRemovals.add(() -> registry.remove(timer));
    }

    private synchronized void bind(MeterRegistry registry, String source, Counters counters) {
        if (isClosed) return;
        for (String counter : counters.names()) {
            String name = "verbena.%s.%s".formatted(source, counter);
            Meter meter = counters.isLevel(counter)
                    ? Gauge.builder(name, counters, all -> (double) all.get(counter))
                            .description(counters.description(counter))
                            .tags(tags)
                            .register(registry)
                    : FunctionCounter.builder(name, counters, all -> (double) all.get(counter))
                            .description(counters.description(counter))
                            .tags(tags)
                            .register(registry);
            bindings.add(new Binding(registry, meter, counters));
        }
    }

    /** Removes this binder's meters from their registries. */
    @Override
    public synchronized void close() {
        isClosed = true;
        bindings.forEach(binding -> binding.registry.remove(binding.meter));
        bindings.clear();
        timerRemovals.forEach(Runnable::run);
        timerRemovals.clear();
    }
}
