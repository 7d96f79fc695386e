package io.verbena.stream;

import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import java.util.List;

/** The options of a stream endpoint, beside those of its context. The two ends of a stream need not agree. */
public final class StreamOptions {
    private static final List<Integer> BLOCK_SIZES = List.of(8 << 10, 64 << 10, 2 << 20);
    private static final int MAX_DEPTH = 4096;
    private static final Duration MIN_TIME = Duration.ofMillis(10);
    private static final Duration MAX_TIME = Duration.ofDays(1);
    private static final StreamOptions DEFAULTS = builder().build();

    private final Builder values;

    private StreamOptions(Builder values) {
        this.values = values;
    }

    public static StreamOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** The size of each send queue, from 16 to 4,096: 128 by default. */
    public int sendDepth() {
        return values.sendDepth;
    }

    /** How many blocks each stream keeps posted, from 16 to 4,096: 128 by default. */
    public int receiveDepth() {
        return values.receiveDepth;
    }

    /** The size of a block, and so of the largest message: 8 KiB by default, 64 KiB or 2 MiB. */
    public int blockBytes() {
        return values.blockBytes;
    }

    /** Reads and writes of fewer bytes are always copied, which costs less than sharing their block: 512 by default. */
    public int copyThreshold() {
        return values.copyThreshold;
    }

    /** How many completions one poll takes from a queue: 32 by default. */
    public int pollBatch() {
        return values.pollBatch;
    }

    /** How many queue pairs wait ready on each device, so that connecting need not make one: 4 by default. */
    public int preparedQueuePairs() {
        return values.preparedQueuePairs;
    }

    /**
     * Whether a wait polls throughout, at the cost of a processor. By default, and on a virtual thread, it polls for 50
     * µs and then sleeps.
     */
    public boolean busyPolling() {
        return values.busyPolling;
    }

    /**
     * How often a byte goes over the TCP connection beside RDMA, so that no proxy takes it for idle: 20 s by default.
     */
    public Duration keepAliveInterval() {
        return values.keepAliveInterval;
    }

    /** After how much silence a listener takes its client for plain TCP: 1 s by default. */
    public Duration plainTcpDelay() {
        return values.plainTcpDelay;
    }

    /** How long a close tries to deliver what was written: 30 s by default. */
    public Duration closeTimeout() {
        return values.closeTimeout;
    }

    /** Builds {@link StreamOptions}, whose methods say what each option means. A wrong value throws at once. */
    public static final class Builder {
        private int sendDepth = 128;
        private int receiveDepth = 128;
        private int blockBytes = 8 << 10;
        private int copyThreshold = 512;
        private int pollBatch = 32;
        private int preparedQueuePairs = 4;
        private boolean busyPolling;
        private Duration keepAliveInterval = Duration.ofSeconds(20);
        private Duration plainTcpDelay = Duration.ofSeconds(1);
        private Duration closeTimeout = Duration.ofSeconds(30);

        private Builder() {}

        public Builder sendDepth(int value) {
            sendDepth = OptionChecks.check("sendDepth", value, StreamQueueSizes.MIN_DEPTH, MAX_DEPTH);
            return this;
        }

        public Builder receiveDepth(int value) {
            receiveDepth = OptionChecks.check("receiveDepth", value, StreamQueueSizes.MIN_DEPTH, MAX_DEPTH);
            return this;
        }

        public Builder blockBytes(int value) {
            if (!BLOCK_SIZES.contains(value))
                throw new IllegalArgumentException(
                        "blockBytes must be one of %s, not %d.".formatted(BLOCK_SIZES, value));
            blockBytes = value;
            return this;
        }

        public Builder copyThreshold(int value) {
            copyThreshold = OptionChecks.check("copyThreshold", value, 0, Integer.MAX_VALUE);
            return this;
        }

        public Builder pollBatch(int value) {
            pollBatch = OptionChecks.check("pollBatch", value, 1, MAX_DEPTH);
            return this;
        }

        public Builder preparedQueuePairs(int value) {
            preparedQueuePairs = OptionChecks.check("preparedQueuePairs", value, 0, 1 << 16);
            return this;
        }

        public Builder busyPolling(boolean value) {
            busyPolling = value;
            return this;
        }

        public Builder keepAliveInterval(Duration value) {
            keepAliveInterval = OptionChecks.check("keepAliveInterval", value, MIN_TIME, MAX_TIME);
            return this;
        }

        public Builder plainTcpDelay(Duration value) {
            plainTcpDelay = OptionChecks.check("plainTcpDelay", value, MIN_TIME, MAX_TIME);
            return this;
        }

        public Builder closeTimeout(Duration value) {
            closeTimeout = OptionChecks.check("closeTimeout", value, MIN_TIME, MAX_TIME);
            return this;
        }

        public StreamOptions build() {
            return new StreamOptions(copy());
        }

        private Builder copy() {
            return new Builder()
                    .sendDepth(sendDepth)
                    .receiveDepth(receiveDepth)
                    .blockBytes(blockBytes)
                    .copyThreshold(copyThreshold)
                    .pollBatch(pollBatch)
                    .preparedQueuePairs(preparedQueuePairs)
                    .busyPolling(busyPolling)
                    .keepAliveInterval(keepAliveInterval)
                    .plainTcpDelay(plainTcpDelay)
                    .closeTimeout(closeTimeout);
        }
    }
}
