package io.verbena.cli.support;

import java.math.BigDecimal;
import java.time.Duration;

/** How long a command waits for a silent peer. It is the connect timeout, so that one variable sets every wait. */
public record PeerTimeout(Duration duration) {
    /** The last sentence of a timeout's message. It names both ends because either end may time out. */
    public static final String REMEDY = "If it is only slow, raise VERBENA_CONNECT_TIMEOUT at both ends.";

    public PeerTimeout plusNanos(long nanos) {
        return new PeerTimeout(duration.plusNanos(nanos));
    }

    public int millis() {
        return Math.toIntExact(duration.toMillis());
    }

    @Override
    public String toString() {
        return BigDecimal.valueOf(millis(), 3).stripTrailingZeros().toPlainString() + " s";
    }
}
