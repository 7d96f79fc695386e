package io.verbena.mesh;

import java.util.Map;
import java.util.function.LongSupplier;

/** What became of the handshakes that made no connection. */
final class Tally {
    long malformed;
    long misdirected;
    long refused;
    long deferred;
    long expired;
    long unsent;
    long turnedAway;

    Map<String, LongSupplier> readers() {
        return Map.of(
                "handshakes.malformed", () -> malformed,
                "handshakes.misdirected", () -> misdirected,
                "handshakes.refused", () -> refused,
                "handshakes.deferred", () -> deferred,
                "handshakes.expired", () -> expired,
                "handshakes.unsent", () -> unsent,
                "tcp.turned_away", () -> turnedAway);
    }
}
