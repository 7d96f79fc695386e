package io.verbena.internal.runtime;

import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import java.util.Locale;
import java.util.function.ToLongBiFunction;

/** The gauges of a transport's connections by kind of device, on which an operator can alert when a path falls back. */
public final class ConnectionGauges {
    private ConnectionGauges() {}

    /** Returns a gauge for each kind. {@code connectionsOn} tells how many of the owner's connections use a kind of device now */
    public static <T> CounterSchema<T> of(ToLongBiFunction<T, Adapter.Kind> connectionsOn) {
        CounterSchema<T> schema = CounterSchema.empty();
        for (Adapter.Kind kind : Adapter.Kind.values()) {
            schema = schema.level(
                    "connections." + kind.name().toLowerCase(Locale.ROOT),
                    "Open connections on " + kind,
                    owner -> connectionsOn.applyAsLong(owner, kind));
        }
        return schema;
    }
}
