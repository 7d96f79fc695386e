package io.verbena.verbs;

import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.Route;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The sizes of a queue pair, and the settings that its one-call methods use: {@link QueuePair#initialize}, {@link
 * ConnectedQueuePair#connect} and {@link UdQueuePair#activate}.
 */
public final class QueuePairOptions {
    private static final QueuePairOptions DEFAULTS = builder().build();

    private final Builder values;

    private QueuePairOptions(Builder values) {
        this.values = values;
    }

    public static QueuePairOptions defaults() {
        return DEFAULTS;
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** How many requests the send queue holds: 128 by default. */
    public int sendDepth() {
        return values.sendDepth;
    }

    /** How many receives can be posted: 128 by default. Unused with a shared receive queue. */
    public int receiveDepth() {
        return values.receiveDepth;
    }

    /** The longest gather list: 1 by default. */
    public int sendPieces() {
        return values.sendPieces;
    }

    /** The longest scatter list of a receive: 1 by default. */
    public int receivePieces() {
        return values.receivePieces;
    }

    /** The inline size to ask for: 64 by default. {@link QueuePair#sizes} tells what was granted. */
    public int inlineBytes() {
        return values.inlineBytes;
    }

    /** Where receives come from, if not from the queue pair's own queue. */
    public Optional<SharedReceiveQueue> sharedReceiveQueue() {
        return Optional.ofNullable(values.sharedReceiveQueue);
    }

    /** The port and GID to use, if not the device's default. */
    public Optional<LocalPath> path() {
        return Optional.ofNullable(values.path);
    }

    /** A cap on the MTU, which otherwise is the smaller of the two ports'. */
    public Mtu maxMtu() {
        return values.maxMtu;
    }

    /** A cap on the READs and atomics under way, which both devices' limits may lower: 16 by default. */
    public int readDepth() {
        return values.readDepth;
    }

    /** The P_Key's place in the port's table: 0 by default. */
    public int partitionKeyIndex() {
        return values.partitionKeyIndex;
    }

    /** The Q_Key of a UD queue pair: 0x11111111 by default. */
    public int queueKey() {
        return values.queueKey;
    }

    /** 0 by default. */
    public int serviceLevel() {
        return values.serviceLevel;
    }

    /** 64 by default. */
    public int hopLimit() {
        return values.hopLimit;
    }

    /** On RoCE v2, the IP header's DSCP and ECN byte: 0 by default. */
    public int trafficClass() {
        return values.trafficClass;
    }

    /** 0 by default. */
    public int flowLabel() {
        return values.flowLabel;
    }

    /** As {@link QueuePairAttributes#timeout}: 17 by default. With 6 retries a silent peer fails after 3.8 s. */
    public int timeout() {
        return values.timeout;
    }

    /** As {@link QueuePairAttributes#retryCount}: 6 by default, because Soft-RoCE takes 7 to mean for ever. */
    public int retryCount() {
        return values.retryCount;
    }

    /** As {@link QueuePairAttributes#rnrRetryCount}: by default a sender waits for ever for a receive. */
    public int rnrRetryCount() {
        return values.rnrRetryCount;
    }

    /** As {@link QueuePairAttributes#minRnrTimer}: 0.64 ms by default. */
    public int minRnrTimer() {
        return values.minRnrTimer;
    }

    /** Builds {@link QueuePairOptions}, whose methods say what each option means. */
    public static final class Builder {
        private int sendDepth = 128;
        private int receiveDepth = 128;
        private int sendPieces = 1;
        private int receivePieces = 1;
        private int inlineBytes = 64;
        private @Nullable SharedReceiveQueue sharedReceiveQueue;
        private @Nullable LocalPath path;
        private Mtu maxMtu = Mtu.MTU_4096;
        private int readDepth = 16;
        private int partitionKeyIndex;
        private int queueKey = 0x1111_1111;
        private int serviceLevel;
        private int hopLimit = 64;
        private int trafficClass;
        private int flowLabel;
        private int timeout = 17;
        private int retryCount = 6;
        private int rnrRetryCount = 7;
        private int minRnrTimer = 12;

        private Builder() {}

        public Builder sendDepth(int value) {
            sendDepth = value;
            return this;
        }

        public Builder receiveDepth(int value) {
            receiveDepth = value;
            return this;
        }

        public Builder sendPieces(int value) {
            sendPieces = value;
            return this;
        }

        public Builder receivePieces(int value) {
            receivePieces = value;
            return this;
        }

        public Builder inlineBytes(int value) {
            inlineBytes = value;
            return this;
        }

        public Builder sharedReceiveQueue(@Nullable SharedReceiveQueue value) {
            sharedReceiveQueue = value;
            return this;
        }

        public Builder path(@Nullable LocalPath value) {
            path = value;
            return this;
        }

        public Builder maxMtu(Mtu value) {
            maxMtu = value;
            return this;
        }

        public Builder readDepth(int value) {
            readDepth = value;
            return this;
        }

        public Builder partitionKeyIndex(int value) {
            partitionKeyIndex = value;
            return this;
        }

        public Builder queueKey(int value) {
            queueKey = value;
            return this;
        }

        public Builder serviceLevel(int value) {
            serviceLevel = value;
            return this;
        }

        public Builder hopLimit(int value) {
            hopLimit = value;
            return this;
        }

        public Builder trafficClass(int value) {
            trafficClass = value;
            return this;
        }

        public Builder flowLabel(int value) {
            flowLabel = value;
            return this;
        }

        public Builder timeout(int value) {
            timeout = value;
            return this;
        }

        public Builder retryCount(int value) {
            retryCount = value;
            return this;
        }

        public Builder rnrRetryCount(int value) {
            rnrRetryCount = value;
            return this;
        }

        public Builder minRnrTimer(int value) {
            minRnrTimer = value;
            return this;
        }

        /** Throws {@link IllegalArgumentException} for a value that no device takes. */
        public QueuePairOptions build() {
            if (inlineBytes < 0) throw new IllegalArgumentException("inlineBytes cannot be " + inlineBytes + ".");
            // These builders know each range.
            Route.builder()
                    .serviceLevel(serviceLevel)
                    .hopLimit(hopLimit)
                    .trafficClass(trafficClass)
                    .flowLabel(flowLabel);
            QueuePairAttributes.builder()
                    .requesterReadDepth(readDepth)
                    .partitionKeyIndex(partitionKeyIndex)
                    .timeout(timeout)
                    .retryCount(retryCount)
                    .rnrRetryCount(rnrRetryCount)
                    .minRnrTimer(minRnrTimer);
            return new QueuePairOptions(copy());
        }

        private Builder copy() {
            return new Builder()
                    .sendDepth(sendDepth)
                    .receiveDepth(receiveDepth)
                    .sendPieces(sendPieces)
                    .receivePieces(receivePieces)
                    .inlineBytes(inlineBytes)
                    .sharedReceiveQueue(sharedReceiveQueue)
                    .path(path)
                    .maxMtu(maxMtu)
                    .readDepth(readDepth)
                    .partitionKeyIndex(partitionKeyIndex)
                    .queueKey(queueKey)
                    .serviceLevel(serviceLevel)
                    .hopLimit(hopLimit)
                    .trafficClass(trafficClass)
                    .flowLabel(flowLabel)
                    .timeout(timeout)
                    .retryCount(retryCount)
                    .rnrRetryCount(rnrRetryCount)
                    .minRnrTimer(minRnrTimer);
        }
    }
}
