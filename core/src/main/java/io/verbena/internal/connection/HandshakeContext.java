package io.verbena.internal.connection;

import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.runtime.EventLoop;
import java.time.Duration;

/** What all handshakes of one endpoint share, and the counts of those that made no connection. */
public final class HandshakeContext {
    static final CounterSchema<HandshakeContext> COUNTERS = CounterSchema.<HandshakeContext>empty()
            .count("handshakes.malformed", it -> it.malformed)
            .count("handshakes.misdirected", it -> it.misdirected)
            .count("handshakes.refused", it -> it.refused)
            .count("handshakes.deferred", it -> it.deferred)
            .count("handshakes.expired", it -> it.expired)
            .count("handshakes.unsent", it -> it.unsent)
            .count("handshakes.turned_away", it -> it.turnedAway)
            .level("handshakes.unconfirmed", it -> it.unconfirmed);

    public final EventLoop loop;
    public final LocalIdentity self;
    public final PathPolicy paths;
    public final Duration connectTimeout;

    /** The limit of each {@link HandshakeTable}. */
int maxPastHello = 4096;

long malformed;
    long misdirected;
    long refused;
    long deferred;
    long expired;
    long unsent;
    long turnedAway;
    long unconfirmed;

    /** How many probes have come from callers. While it rises, one that has not come may only be waiting its turn. */
    long probesReceived;

    public HandshakeContext(EventLoop loop, LocalIdentity self, PathPolicy paths, Duration connectTimeout) {
        this.loop = loop;
        this.self = self;
        this.paths = paths;
        this.connectTimeout = connectTimeout;
    }

    /** Returns how many callers by TCP were silent, foreign or refused, or went away. */
    public long turnedAway() {
        return turnedAway;
    }
}
