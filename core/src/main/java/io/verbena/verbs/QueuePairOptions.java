package io.verbena.verbs;

import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.Route;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The sizes of a queue pair, and the settings that {@link QueuePair#initialize}, {@link ConnectedQueuePair#connect} and
 * {@link UdQueuePair#activate} apply.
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

    /** Returns how many requests the send queue holds. The default is 128. */
    public int sendDepth() {
        return values.sendDepth;
    }

    /** Returns how many receives can be posted. The default is 128. Ignored with a shared receive queue. */
    public int receiveDepth() {
        return values.receiveDepth;
    }

    /** Returns how many pieces (separate buffers) one request on the send queue may have. The default is 1. */
    public int sendPieces() {
        return values.sendPieces;
    }

    /** Returns how many pieces one receive may scatter its message over. The default is 1. */
    public int receivePieces() {
        return values.receivePieces;
    }

    /** Returns the requested limit for {@link SendFlags#INLINE}, 64 by default. See {@link QueuePair#sizes}. */
    public int inlineBytes() {
        return values.inlineBytes;
    }

    /** Returns the shared receive queue that replaces the queue pair's own receive queue, if any. */
    public Optional<SharedReceiveQueue> sharedReceiveQueue() {
        return Optional.ofNullable(values.sharedReceiveQueue);
    }

    /** Returns the local port and GID to use. If empty, the queue pair uses {@link Device#defaultPath}. */
    public Optional<LocalPath> path() {
        return Optional.ofNullable(values.path);
    }

    /** Returns the cap on the MTU. Below this cap, a connection uses the smaller of its two ports' MTUs. */
    public Mtu maxMtu() {
        return values.maxMtu;
    }

    /** Returns the cap on outstanding READs and atomics, which either device may lower. The default is 16. */
    public int readDepth() {
        return values.readDepth;
    }

    /** Returns the {@link QueuePairAttributes#partitionKeyIndex}. The default is 0. */
    public int partitionKeyIndex() {
        return values.partitionKeyIndex;
    }

    /** Returns the {@link QueuePairAttributes#queueKey} of a UD queue pair. The default is 0x11111111. */
    public int queueKey() {
        return values.queueKey;
    }

    /** Returns the {@link Route#serviceLevel}. The default is 0. */
    public int serviceLevel() {
        return values.serviceLevel;
    }

    /** Returns how many routers a packet may cross. The default is 64. */
    public int hopLimit() {
        return values.hopLimit;
    }

    /** Returns the {@link Route#trafficClass}. The default is 0. */
    public int trafficClass() {
        return values.trafficClass;
    }

    /** Returns the 20-bit label by which switches may choose among equal paths. The default is 0. */
    public int flowLabel() {
        return values.flowLabel;
    }

    /**
     * Returns the {@link QueuePairAttributes#timeout}. By default, 17, a silent peer fails after 3.8 s of 6 retries.
     */
    public int timeout() {
        return values.timeout;
    }

    /** Returns the {@link QueuePairAttributes#retryCount}. The default is 6, because Soft-RoCE takes 7 as no limit. */
    public int retryCount() {
        return values.retryCount;
    }

    /** Returns the {@link QueuePairAttributes#rnrRetryCount}. The default is 7, which retries without limit. */
    public int rnrRetryCount() {
        return values.rnrRetryCount;
    }

    /** Returns the {@link QueuePairAttributes#minRnrTimer}. The default is 12, which means 0.64 ms. */
    public int minRnrTimer() {
        return values.minRnrTimer;
    }

    /** Builds {@link QueuePairOptions}, whose accessors describe each option. */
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

        /** Throws {@link IllegalArgumentException} for a value that no device accepts. */
        public QueuePairOptions build() {
            if (inlineBytes < 0) throw new IllegalArgumentException("inlineBytes cannot be " + inlineBytes + ".");
            // These builders throw if a value is out of range.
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
