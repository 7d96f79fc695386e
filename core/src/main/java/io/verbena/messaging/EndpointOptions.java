package io.verbena.messaging;

import io.verbena.base.Route;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.ContextOptions;
import java.time.Duration;

/** The options of a messaging endpoint. Its context has further options. */
public final class EndpointOptions {
    private static final EndpointOptions DEFAULTS = builder().build();

    private final Builder values;

    private EndpointOptions(Builder values) {
        this.values = values;
    }

    public static EndpointOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /**
     * The largest message that this endpoint accepts: 256 MiB by default. A message that gets no buffer from
     * {@link EndpointHandler#bufferFor} must also fit the pool's share for arrivals; see
     * {@link ContextOptions#poolBytes}.
     */
    public long maxMessageBytes() {
        return values.maxMessageBytes;
    }

    /** How many peers the endpoint may have at a time, including those that are connecting: 2,000 by default. */
    public int maxPeers() {
        return values.maxPeers;
    }

    /**
     * How many sends to one peer may be in flight: by default the maximum, 4,096. Each part of a large message counts.
     */
    public int maxInFlight() {
        return values.maxInFlight;
    }

    /** How many more sends to one peer may be queued before the peer pushes back: 256 by default. */
    public int queueDepth() {
        return values.queueDepth;
    }

    /** How many receive buffers of 8 KiB each device has, for all peers together: 256 by default. On a device without shared receive queues each peer has up to 32 of its own. */
    public int receiveDepth() {
        return values.receiveDepth;
    }

    /** Whether this endpoint's messages carry a CRC-32C, which the receiving endpoint checks. Off by default. */
    public boolean checksums() {
        return values.checksums;
    }

    /** The service level of the handshake's datagrams: 0 by default. Messages use the context's service level. */
    public int connectServiceLevel() {
        return values.connectServiceLevel;
    }

    /** How long a graceful close waits for a peer that consumes nothing, or for a {@link RequestServer}'s requests while none of them ends: 10 s by default. */
    public Duration closeTimeout() {
        return values.closeTimeout;
    }

    /** How many messages a {@link BlockingEndpoint} keeps for {@code receive} before it pauses their senders: 1,024. */
    public int inboxDepth() {
        return values.inboxDepth;
    }

    /** How many handlers a {@link RequestServer} runs at a time: 256 by default. Further requests wait in the inbox. */
    public int maxHandlers() {
        return values.maxHandlers;
    }

    /** Builds {@link EndpointOptions}, whose methods say what each option means. A wrong value throws at once. */
    public static final class Builder {
        private static final int MAX_COUNT = 1 << 20;

        private long maxMessageBytes = 256 << 20;
        private int maxPeers = 2000;
        private int maxInFlight = SendWindow.MAX_RECORDS;
        private int queueDepth = 256;
        private int receiveDepth = 256;
        private boolean checksums;
        private int connectServiceLevel;
        private Duration closeTimeout = Duration.ofSeconds(10);
        private int inboxDepth = 1024;
        private int maxHandlers = 256;

        private Builder() {}

        public Builder maxMessageBytes(long value) {
            maxMessageBytes = OptionChecks.check("maxMessageBytes", value, 0L, Long.MAX_VALUE);
            return this;
        }

        public Builder maxPeers(int value) {
            maxPeers = OptionChecks.check("maxPeers", value, 1, MAX_COUNT);
            return this;
        }

        public Builder maxInFlight(int value) {
            maxInFlight = OptionChecks.check("maxInFlight", value, 1, SendWindow.MAX_RECORDS);
            return this;
        }

        public Builder queueDepth(int value) {
            queueDepth = OptionChecks.check("queueDepth", value, 1, MAX_COUNT);
            return this;
        }

        public Builder receiveDepth(int value) {
            receiveDepth = OptionChecks.check("receiveDepth", value, 1, MAX_COUNT);
            return this;
        }

        public Builder checksums(boolean value) {
            checksums = value;
            return this;
        }

        public Builder connectServiceLevel(int value) {
            Route.builder().serviceLevel(value); // The builder checks the range.
            connectServiceLevel = value;
            return this;
        }

        public Builder closeTimeout(Duration value) {
            closeTimeout = OptionChecks.check("closeTimeout", value, Duration.ofMillis(10), Duration.ofDays(1));
            return this;
        }

        public Builder inboxDepth(int value) {
            inboxDepth = OptionChecks.check("inboxDepth", value, 1, MAX_COUNT);
            return this;
        }

        public Builder maxHandlers(int value) {
            maxHandlers = OptionChecks.check("maxHandlers", value, 1, MAX_COUNT);
            return this;
        }

        public EndpointOptions build() {
            return new EndpointOptions(copy());
        }

        private Builder copy() {
            return new Builder()
                    .maxMessageBytes(maxMessageBytes)
                    .maxPeers(maxPeers)
                    .maxInFlight(maxInFlight)
                    .queueDepth(queueDepth)
                    .receiveDepth(receiveDepth)
                    .checksums(checksums)
                    .connectServiceLevel(connectServiceLevel)
                    .closeTimeout(closeTimeout)
                    .inboxDepth(inboxDepth)
                    .maxHandlers(maxHandlers);
        }
    }
}
