package io.verbena.internal.connection;

import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.runtime.EventLoop;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What all handshakes of one endpoint share, and the counts of those that made no connection. */
public final class HandshakeContext {
    static final CounterSchema<HandshakeContext> COUNTERS = CounterSchema.<HandshakeContext>empty()
            .count("handshakes.malformed", "Handshake datagrams that could not be read", it -> it.malformed)
            .count("handshakes.misdirected", "Handshake messages for another endpoint", it -> it.misdirected)
            .count(
                    "handshakes.refused",
                    "Callers that were refused, for example for a wrong secret or at maxPeers",
                    it -> it.refused)
            .count(
                    "handshakes.deferred",
                    "Hello datagrams dropped at the cap on handshakes, which their callers repeat",
                    it -> it.deferred)
            .count(
                    "handshakes.expired",
                    "Incoming handshakes that timed out, or were evicted at a cap",
                    it -> it.expired)
            .count("handshakes.unsent", "Handshake datagrams that could not be sent", it -> it.unsent)
            .count(
                    "handshakes.turned_away",
                    "Callers by TCP that were silent, foreign or refused, or went away",
                    it -> it.turnedAway)
            .level("handshakes.unconfirmed", "Incoming handshakes that are under way", it -> it.unconfirmed);

    public final EventLoop loop;
    public final HandshakeCredentials self;
    public final AvailablePaths paths;
    public final Duration connectTimeout;

    /** The inbound handshakes for each connection, oldest first, once their hellos have come. */
    final Map<ConnectionId, Set<InboundHandshake>> inbound = new HashMap<>();

    /** Whether a peer that is committed to has thereby given up its earlier calls for the same {@link ConnectionId}. */
    boolean hasOneConnectionPerPeer;

    /** The limit of each {@link HandshakeBacklog}. */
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

    public HandshakeContext(EventLoop loop, HandshakeCredentials self, AvailablePaths paths, Duration connectTimeout) {
        this.loop = loop;
        this.self = self;
        this.paths = paths;
        this.connectTimeout = connectTimeout;
    }

    /** Ends the connection's inbound handshakes that began before this one, or for null all of them. */
    void dropInboundBefore(ConnectionId id, @Nullable InboundHandshake latest) {
        for (InboundHandshake earlier : List.copyOf(inbound.getOrDefault(id, Set.of()))) {
            if (earlier.equals(latest)) return;
            earlier.refuse(HandshakeRefusal.FORGOTTEN);
        }
    }

    /** Returns how many callers by TCP were silent, foreign or refused, or went away. */
    public long turnedAway() {
        return turnedAway;
    }
}
