package io.verbena.verbs;

import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Everything that a peer needs to reach a queue pair. Send {@link #toBytes} to the peer by any means, such as TCP. */
public final class QueuePairAddress {
    /** The length of the array that {@link #toBytes} returns. */
    public static final int BYTES = 37;

    private static final byte VERSION = 1;
    // The indexes in these lists are part of the wire format.
    private static final List<QueuePairType> TYPES = List.of(QueuePairType.RC, QueuePairType.UC, QueuePairType.UD);
    private static final List<LinkLayer> LINK_LAYERS =
            List.of(LinkLayer.INFINIBAND, LinkLayer.ETHERNET, LinkLayer.SHARED_MEMORY);

    /** This code stands in place of InfiniBand's, for a port that requires a global route. */
    private static final byte GLOBAL_INFINIBAND = 3;

    private final Builder values;

    private QueuePairAddress(Builder values) {
        this.values = values;
    }

    /**
     * Returns a builder, for a peer that sends its address in another format. MTU 1024 and read depths of 1 are preset.
     */
    public static Builder builder(QueuePairType type, LinkLayer linkLayer) {
        return new Builder(type, linkLayer);
    }

    public Builder toBuilder() {
        return values.copy();
    }

    /** Decodes the result of {@link #toBytes}. Throws {@link IllegalArgumentException} for any other input. */
    public static QueuePairAddress fromBytes(byte[] bytes) {
        ByteBuffer record = WireVersionCheck.open("queue pair address", bytes, VERSION, BYTES);
        QueuePairType type = decode("type", TYPES, record.get());
        byte linkLayer = record.get();
        boolean isGlobal = linkLayer == GLOBAL_INFINIBAND;
        return builder(type, isGlobal ? LinkLayer.INFINIBAND : decode("link layer", LINK_LAYERS, linkLayer))
                .requiresGlobalRoute(isGlobal)
                .mtu(Mtu.of(record.getChar()))
                .lid(record.getChar())
                .gid(Gid.of(record.getLong(), record.getLong()))
                .number(record.getInt())
                .psn(record.getInt())
                .queueKey(record.getInt())
                .requesterReadDepth(Byte.toUnsignedInt(record.get()))
                .responderReadDepth(Byte.toUnsignedInt(record.get()))
                .build();
    }

    private static <T> T decode(String field, List<T> known, byte code) {
        if (code >= 0 && code < known.size()) return known.get(code);
        throw new IllegalArgumentException(
                "This queue pair address has %s %d, which this release does not know.".formatted(field, code));
    }

    /**
     * Encodes this address in big-endian order: version (1 byte), type (1), link layer (1), MTU (2), LID (2), GID (16),
     * number (4), PSN (4), Q_Key (4), and the requester and responder read depths (1 each).
     */
    public byte[] toBytes() {
        return ByteBuffer.allocate(BYTES)
                .put(VERSION)
                .put((byte) TYPES.indexOf(type()))
                .put(requiresGlobalRoute() ? GLOBAL_INFINIBAND : (byte) LINK_LAYERS.indexOf(linkLayer()))
                .putShort((short) mtu().bytes())
                .putShort((short) lid())
                .put(gid().toBytes())
                .putInt(number())
                .putInt(psn())
                .putInt(queueKey())
                .put((byte) requesterReadDepth())
                .put((byte) responderReadDepth())
                .array();
    }

    public QueuePairType type() {
        return values.type;
    }

    public LinkLayer linkLayer() {
        return values.linkLayer;
    }

    /** Returns the largest MTU that the queue pair accepts. */
    public Mtu mtu() {
        return values.mtu;
    }

    public int lid() {
        return values.lid;
    }

    public Gid gid() {
        return values.gid;
    }

    /** Returns whether the queue pair is on an InfiniBand port that has to be addressed by its GID as well. */
    public boolean requiresGlobalRoute() {
        return values.requiresGlobalRoute && linkLayer() == LinkLayer.INFINIBAND;
    }

    /** Returns the number that identifies the queue pair on its device. */
    public int number() {
        return values.number;
    }

    /** Returns the packet sequence number (PSN) of the first packet that the queue pair sends. */
    public int psn() {
        return values.psn;
    }

    public int queueKey() {
        return values.queueKey;
    }

    public int requesterReadDepth() {
        return values.requesterReadDepth;
    }

    public int responderReadDepth() {
        return values.responderReadDepth;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof QueuePairAddress address && Arrays.equals(toBytes(), address.toBytes());
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(toBytes());
    }

    @Override
    public String toString() {
        return "%s queue pair 0x%06x at LID 0x%04x, GID %s".formatted(type(), number(), lid(), gid());
    }

    /** Builds a {@link QueuePairAddress}. */
    public static final class Builder {
        private final QueuePairType type;
        private final LinkLayer linkLayer;
        private Mtu mtu = Mtu.MTU_1024;
        private int lid;
        private Gid gid = Gid.ZERO;
        private boolean requiresGlobalRoute;
        private int number;
        private int psn;
        private int queueKey;
        private int requesterReadDepth = 1;
        private int responderReadDepth = 1;

        private Builder(QueuePairType type, LinkLayer linkLayer) {
            this.type = type;
            this.linkLayer = linkLayer;
        }

        public Builder mtu(Mtu value) {
            mtu = value;
            return this;
        }

        public Builder lid(int value) {
            lid = value;
            return this;
        }

        public Builder gid(Gid value) {
            gid = value;
            return this;
        }

        public Builder requiresGlobalRoute(boolean value) {
            requiresGlobalRoute = value;
            return this;
        }

        public Builder number(int value) {
            number = value;
            return this;
        }

        public Builder psn(int value) {
            psn = value;
            return this;
        }

        public Builder queueKey(int value) {
            queueKey = value;
            return this;
        }

        public Builder requesterReadDepth(int value) {
            requesterReadDepth = value;
            return this;
        }

        public Builder responderReadDepth(int value) {
            responderReadDepth = value;
            return this;
        }

        public QueuePairAddress build() {
            // These builders throw if a value is out of range.
            Route.builder().destinationLid(lid);
            QueuePairAttributes.builder()
                    .destinationQueuePair(number)
                    .receivePsn(psn)
                    .requesterReadDepth(requesterReadDepth)
                    .responderReadDepth(responderReadDepth);
            return new QueuePairAddress(copy());
        }

        private Builder copy() {
            return new Builder(type, linkLayer)
                    .mtu(mtu)
                    .lid(lid)
                    .gid(gid)
                    .requiresGlobalRoute(requiresGlobalRoute)
                    .number(number)
                    .psn(psn)
                    .queueKey(queueKey)
                    .requesterReadDepth(requesterReadDepth)
                    .responderReadDepth(responderReadDepth);
        }
    }
}
