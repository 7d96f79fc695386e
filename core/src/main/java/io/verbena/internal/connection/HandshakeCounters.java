package io.verbena.internal.connection;

import io.verbena.internal.metrics.CounterSchema;

/** What became of the handshakes that made no connection. */
final class HandshakeCounters {
    static final CounterSchema<HandshakeCounters> COUNTERS = CounterSchema.<HandshakeCounters>empty()
            .count("handshakes.malformed", it -> it.malformed)
            .count("handshakes.misdirected", it -> it.misdirected)
            .count("handshakes.refused", it -> it.refused)
            .count("handshakes.deferred", it -> it.deferred)
            .count("handshakes.expired", it -> it.expired)
            .count("handshakes.unsent", it -> it.unsent)
            .count("handshakes.turned_away", it -> it.turnedAway);

    long malformed;
    long misdirected;
    long refused;
    long deferred;
    long expired;
    long unsent;
    long turnedAway;
}
