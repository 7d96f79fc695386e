package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.verbena.base.Access;
import io.verbena.base.Gid;
import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.base.QueuePairState;
import io.verbena.base.Route;
import io.verbena.provider.ibverbs.StructLayouts.AddressAttributes;
import io.verbena.provider.ibverbs.StructLayouts.QpAttributes;
import io.verbena.provider.spi.AccessFlags;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Set;

/** Converts queue pair attributes and routes to and from {@code ibv_qp_attr} and {@code ibv_ah_attr}. */
final class AttributeCodec {
    static final int STATE_BIT = 1;
    static final int NOTIFY_DRAINED_BIT = 1 << 2;

    /** In the order of {@code ibv_qp_state}. */
    private static final List<QueuePairState> STATES = List.of(
            QueuePairState.RESET,
            QueuePairState.INIT,
            QueuePairState.RTR,
            QueuePairState.RTS,
            QueuePairState.SQD,
            QueuePairState.SQE,
            QueuePairState.ERROR);

    private static final int MASK_24_BITS = 0xFF_FFFF;

    private AttributeCodec() {}

    static int bitOf(Name name) {
        return 1
                << switch (name) {
                    case ACCESS -> 3;
                    case PARTITION_KEY_INDEX -> 4;
                    case PORT -> 5;
                    case QUEUE_KEY -> 6;
                    case ROUTE -> 7;
                    case PATH_MTU -> 8;
                    case TIMEOUT -> 9;
                    case RETRY_COUNT -> 10;
                    case RNR_RETRY_COUNT -> 11;
                    case RECEIVE_PSN -> 12;
                    case REQUESTER_READ_DEPTH -> 13;
                    case MIN_RNR_TIMER -> 15;
                    case SEND_PSN -> 16;
                    case RESPONDER_READ_DEPTH -> 17;
                    case DESTINATION_QUEUE_PAIR -> 20;
                };
    }

    static int maskOf(Set<Name> names) {
        return names.stream().mapToInt(AttributeCodec::bitOf).reduce(STATE_BIT, (a, b) -> a | b);
    }

    static Mtu mtuOf(int code) {
        return Mtu.of(128 << Math.clamp(code, 1, 5));
    }

    static QueuePairState readState(MemorySegment struct) {
        return STATES.get(Math.min(struct.get(JAVA_INT, QpAttributes.STATE), STATES.size() - 1));
    }

    static void write(QueuePairState state, QueuePairAttributes values, MemorySegment struct) {
        struct.set(JAVA_INT, QpAttributes.STATE, STATES.indexOf(state));
        struct.set(JAVA_BYTE, QpAttributes.NOTIFY_DRAINED, (byte) 1);
        for (Name name : values.names()) {
            switch (name) {
                case ACCESS -> struct.set(JAVA_INT, QpAttributes.ACCESS, AccessFlags.of(values.access()));
                case PARTITION_KEY_INDEX ->
                    struct.set(JAVA_CHAR, QpAttributes.PARTITION_KEY_INDEX, (char) values.partitionKeyIndex());
                case PORT -> setByte(struct, QpAttributes.PORT, values.port());
                case QUEUE_KEY -> struct.set(JAVA_INT, QpAttributes.QUEUE_KEY, values.queueKey());
                case ROUTE -> write(values.route(), struct.asSlice(QpAttributes.ROUTE));
                case PATH_MTU ->
                    struct.set(
                            JAVA_INT,
                            QpAttributes.PATH_MTU,
                            Integer.numberOfTrailingZeros(values.pathMtu().bytes() / 128));
                case TIMEOUT -> setByte(struct, QpAttributes.TIMEOUT, values.timeout());
                case RETRY_COUNT -> setByte(struct, QpAttributes.RETRY_COUNT, values.retryCount());
                case RNR_RETRY_COUNT -> setByte(struct, QpAttributes.RNR_RETRY_COUNT, values.rnrRetryCount());
                case RECEIVE_PSN -> struct.set(JAVA_INT, QpAttributes.RECEIVE_PSN, values.receivePsn());
                case REQUESTER_READ_DEPTH -> setByte(struct, QpAttributes.REQUESTER_READS, values.requesterReadDepth());
                case MIN_RNR_TIMER -> setByte(struct, QpAttributes.MIN_RNR_TIMER, values.minRnrTimer());
                case SEND_PSN -> struct.set(JAVA_INT, QpAttributes.SEND_PSN, values.sendPsn());
                case RESPONDER_READ_DEPTH -> setByte(struct, QpAttributes.RESPONDER_READS, values.responderReadDepth());
                case DESTINATION_QUEUE_PAIR ->
                    struct.set(JAVA_INT, QpAttributes.DESTINATION, values.destinationQueuePair());
            }
        }
    }

    /** Keeps the requested PSNs, because some drivers report the first PSN and others the current PSN. */
    static QueuePairAttributes read(MemorySegment struct, QueuePairAttributes requested) {
        return read(struct, requested.names(), requested);
    }

    /** Reads the attributes that the kernel has chosen for a connection. */
    static QueuePairAttributes readMasked(MemorySegment struct, int mask) {
        List<Name> names = Arrays.stream(Name.values())
                .filter(name -> (bitOf(name) & mask) != 0)
                .toList();
        QueuePairAttributes.Builder given = QueuePairAttributes.builder();
        if (names.contains(Name.RECEIVE_PSN))
            given.receivePsn(struct.get(JAVA_INT, QpAttributes.RECEIVE_PSN) & MASK_24_BITS);
        if (names.contains(Name.SEND_PSN)) given.sendPsn(struct.get(JAVA_INT, QpAttributes.SEND_PSN) & MASK_24_BITS);
        if (names.contains(Name.ROUTE)) {
            MemorySegment route = struct.asSlice(QpAttributes.ROUTE);
            given.route(Route.builder()
                    .port(getByte(route, AddressAttributes.PORT))
                    .destinationLid(route.get(JAVA_CHAR, AddressAttributes.LID))
                    .serviceLevel(getByte(route, AddressAttributes.SERVICE_LEVEL))
                    .build());
        }
        return read(struct, names, given.build());
    }

    private static QueuePairAttributes read(
            MemorySegment struct, Collection<Name> names, QueuePairAttributes requested) {
        QueuePairAttributes.Builder values = requested.toBuilder();
        int rights = struct.get(JAVA_INT, QpAttributes.ACCESS);
        for (Name name : names) {
            switch (name) {
                case ACCESS ->
                    values.access(Arrays.stream(Access.values())
                            .filter(right -> (AccessFlags.of(right) & rights) != 0)
                            .toArray(Access[]::new));
                case PARTITION_KEY_INDEX ->
                    values.partitionKeyIndex(struct.get(JAVA_CHAR, QpAttributes.PARTITION_KEY_INDEX));
                case PORT -> values.port(Math.max(1, getByte(struct, QpAttributes.PORT)));
                case QUEUE_KEY -> values.queueKey(struct.get(JAVA_INT, QpAttributes.QUEUE_KEY));
                case ROUTE -> values.route(read(struct.asSlice(QpAttributes.ROUTE), requested.route()));
                case PATH_MTU -> values.pathMtu(mtuOf(struct.get(JAVA_INT, QpAttributes.PATH_MTU)));
                case TIMEOUT -> values.timeout(getByte(struct, QpAttributes.TIMEOUT));
                case RETRY_COUNT -> values.retryCount(getByte(struct, QpAttributes.RETRY_COUNT));
                case RNR_RETRY_COUNT -> values.rnrRetryCount(getByte(struct, QpAttributes.RNR_RETRY_COUNT));
                case REQUESTER_READ_DEPTH -> values.requesterReadDepth(getByte(struct, QpAttributes.REQUESTER_READS));
                case MIN_RNR_TIMER -> values.minRnrTimer(getByte(struct, QpAttributes.MIN_RNR_TIMER));
                case RESPONDER_READ_DEPTH -> values.responderReadDepth(getByte(struct, QpAttributes.RESPONDER_READS));
                case DESTINATION_QUEUE_PAIR ->
                    values.destinationQueuePair(struct.get(JAVA_INT, QpAttributes.DESTINATION) & MASK_24_BITS);
                case RECEIVE_PSN, SEND_PSN -> {}
            }
        }
        return values.build();
    }

    static void write(Route route, MemorySegment struct) {
        struct.set(JAVA_CHAR, AddressAttributes.LID, (char) route.destinationLid());
        setByte(struct, AddressAttributes.SERVICE_LEVEL, route.serviceLevel());
        setByte(struct, AddressAttributes.PORT, route.port());
        Gid gid = route.destinationGid().orElse(Gid.ZERO);
        if (gid.equals(Gid.ZERO)) return;
        setByte(struct, AddressAttributes.IS_GLOBAL, 1);
        MemorySegment.copy(gid.toBytes(), 0, struct, JAVA_BYTE, AddressAttributes.GID, Gid.BYTES);
        struct.set(JAVA_INT, AddressAttributes.FLOW_LABEL, route.flowLabel());
        setByte(struct, AddressAttributes.GID_INDEX, route.sourceGidIndex());
        setByte(struct, AddressAttributes.HOP_LIMIT, route.hopLimit());
        setByte(struct, AddressAttributes.TRAFFIC_CLASS, route.trafficClass());
    }

    /** Reads only the global route fields, because RoCE drivers do not keep the LID or the service level. */
    private static Route read(MemorySegment struct, Route requested) {
        if (getByte(struct, AddressAttributes.IS_GLOBAL) == 0) return requested;
        return requested.toBuilder()
                .destinationGid(Gid.fromBytes(
                        struct.asSlice(AddressAttributes.GID, Gid.BYTES).toArray(JAVA_BYTE)))
                .sourceGidIndex(getByte(struct, AddressAttributes.GID_INDEX))
                .hopLimit(getByte(struct, AddressAttributes.HOP_LIMIT))
                .trafficClass(getByte(struct, AddressAttributes.TRAFFIC_CLASS))
                .flowLabel(struct.get(JAVA_INT, AddressAttributes.FLOW_LABEL) & 0xF_FFFF)
                .build();
    }

    private static void setByte(MemorySegment struct, long offset, int value) {
        struct.set(JAVA_BYTE, offset, (byte) value);
    }

    private static int getByte(MemorySegment struct, long offset) {
        return Byte.toUnsignedInt(struct.get(JAVA_BYTE, offset));
    }
}
