package io.verbena.multirail;

import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import java.util.OptionalInt;

/** The options of a multirail endpoint, beside those of its context. The two ends of a channel need not agree. */
public final class MultirailOptions {
    private static final MultirailOptions DEFAULTS = builder().build();

    private final Builder values;

    private MultirailOptions(Builder values) {
        this.values = values;
    }

    public static MultirailOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** The largest chunk: 128 KiB by default, and at most 32 packets. A lossy rail sends smaller chunks. */
    public int chunkBytes() {
        return values.chunkBytes;
    }

    /** How many chunks a channel sends, counted from its oldest unacknowledged one: 1,024 by default and at most. */
    public int window() {
        return values.window;
    }

    /** After how many chunks on a rail the receiver acknowledges: 2 by default. */
    public int acknowledgementInterval() {
        return values.acknowledgementInterval;
    }

    /** How long an acknowledgement waits for {@link #acknowledgementInterval} chunks: 100 µs by default. */
    public Duration acknowledgementDelay() {
        return values.acknowledgementDelay;
    }

    /** The lower bound of the timeout for a resend: 5 ms by default. */
    public Duration minTimeout() {
        return values.minTimeout;
    }

    /** The upper bound of the timeout for a resend: 500 ms by default. */
    public Duration maxTimeout() {
        return values.maxTimeout;
    }

    /** How often one chunk is sent again before the channel fails: 32 by default. */
    public int retryLimit() {
        return values.retryLimit;
    }

    /** How many UC queue pairs each rail has, up to 4: 2 by default. The end that connects decides. */
    public int queuePairsPerRail() {
        return values.queuePairsPerRail;
    }

    /** How many sends, and how many receives, a channel holds before it pushes back: 64 by default. */
    public int queueDepth() {
        return values.queueDepth;
    }

    /** How many channels the endpoint has at a time: 64 by default. */
    public int maxChannels() {
        return values.maxChannels;
    }

    /** How long a graceful close waits for a peer that takes nothing: 10 s by default. */
    public Duration closeTimeout() {
        return values.closeTimeout;
    }

    /** Lets tests make the sequence number wrap. It is random by default. */
    OptionalInt firstSequence() {
        return values.firstSequence;
    }

    /** Builds {@link MultirailOptions}, whose methods say what each option means. A wrong value throws at once. */
    public static final class Builder {
        private int chunkBytes = 128 << 10;
        private int window = MultirailProtocol.MAX_WINDOW;
        private int acknowledgementInterval = 2;
        private Duration acknowledgementDelay = Duration.ofNanos(100_000);
        private Duration minTimeout = Duration.ofMillis(5);
        private Duration maxTimeout = Duration.ofMillis(500);
        private int retryLimit = 32;
        private int queuePairsPerRail = 2;
        private int queueDepth = 64;
        private int maxChannels = 64;
        private Duration closeTimeout = Duration.ofSeconds(10);
        private OptionalInt firstSequence = OptionalInt.empty();

        private Builder() {}

        public Builder chunkBytes(int value) {
            chunkBytes = OptionChecks.check("chunkBytes", value, 256, Integer.MAX_VALUE);
            return this;
        }

        public Builder window(int value) {
            window = OptionChecks.check("window", value, 1, MultirailProtocol.MAX_WINDOW);
            return this;
        }

        public Builder acknowledgementInterval(int value) {
            acknowledgementInterval =
                    OptionChecks.check("acknowledgementInterval", value, 1, MultirailProtocol.MAX_WINDOW);
            return this;
        }

        public Builder acknowledgementDelay(Duration value) {
            acknowledgementDelay =
                    OptionChecks.check("acknowledgementDelay", value, Duration.ZERO, Duration.ofSeconds(1));
            return this;
        }

        public Builder timeoutBounds(Duration min, Duration max) {
            OptionChecks.check("minTimeout", min, Duration.ofNanos(10_000), Duration.ofMinutes(1));
            maxTimeout = OptionChecks.check("maxTimeout", max, min, Duration.ofMinutes(1));
            minTimeout = min;
            return this;
        }

        public Builder retryLimit(int value) {
            retryLimit = OptionChecks.check("retryLimit", value, 0, 1 << 20);
            return this;
        }

        public Builder queuePairsPerRail(int value) {
            queuePairsPerRail = OptionChecks.check("queuePairsPerRail", value, 1, MultirailProtocol.MAX_DATA_PAIRS);
            return this;
        }

        public Builder queueDepth(int value) {
            queueDepth = OptionChecks.check("queueDepth", value, 1, MultirailProtocol.MAX_BUFFERS);
            return this;
        }

        public Builder maxChannels(int value) {
            maxChannels = OptionChecks.check("maxChannels", value, 1, 1 << 16);
            return this;
        }

        public Builder closeTimeout(Duration value) {
            closeTimeout = OptionChecks.check("closeTimeout", value, Duration.ofMillis(10), Duration.ofDays(1));
            return this;
        }

        Builder firstSequence(int value) {
            firstSequence = OptionalInt.of(value);
            return this;
        }

        public MultirailOptions build() {
            return new MultirailOptions(copy());
        }

        private Builder copy() {
            Builder copy = new Builder()
                    .chunkBytes(chunkBytes)
                    .window(window)
                    .acknowledgementInterval(acknowledgementInterval)
                    .acknowledgementDelay(acknowledgementDelay)
                    .timeoutBounds(minTimeout, maxTimeout)
                    .retryLimit(retryLimit)
                    .queuePairsPerRail(queuePairsPerRail)
                    .queueDepth(queueDepth)
                    .maxChannels(maxChannels)
                    .closeTimeout(closeTimeout);
            copy.firstSequence = firstSequence;
            return copy;
        }
    }
}
