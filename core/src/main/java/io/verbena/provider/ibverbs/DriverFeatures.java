package io.verbena.provider.ibverbs;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;

/**
 * What a driver does that no device attribute tells, found by trying.
 *
 * @param canQuery whether the driver has {@code ibv_query_qp}, which Azure's mana has not
 */
record DriverFeatures(boolean hasUc, boolean hasUd, boolean hasSqd, boolean canQuery) {
    static final int IWARP = 1;

    /** Throws {@link RdmaException} for a device on which no RC queue pair can be connected. */
    static DriverFeatures probe(LibIbverbs library, String name, long context) {
        long device = LibIbverbs.longAt(context + StructLayouts.Context.DEVICE);
        if (LibIbverbs.intAt(device + StructLayouts.Device.TRANSPORT) == IWARP)
            throw unsupported(
                    name,
                    "it runs iWARP, which connects only through the RDMA connection manager. Switch it to RoCE if it has that mode, or use tcp");
        boolean hasRc = TrialQueuePair.works(library, context, QueuePairType.RC, _ -> {});
        boolean hasUd = TrialQueuePair.works(library, context, QueuePairType.UD, _ -> {});
        if (!hasRc && hasUd) throw unsupported(name, "it has no RC queue pairs, like AWS EFA. Use tcp");
        // Where no queue pair can be made at all, resources are short, and the user's own attempt will say which.
        if (!hasRc) return new DriverFeatures(true, true, true, true);
        return new DriverFeatures(
                TrialQueuePair.works(library, context, QueuePairType.UC, _ -> {}),
                hasUd,
                TrialQueuePair.works(library, context, QueuePairType.UD, DriverFeatures::drainSendQueue),
                TrialQueuePair.works(library, context, QueuePairType.RC, TrialQueuePair::query));
    }

    private static void drainSendQueue(TrialQueuePair pair) {
        pair.modify(
                QueuePairState.INIT,
                QueuePairAttributes.builder().port(1).partitionKeyIndex(0).queueKey(1));
        pair.modify(QueuePairState.RTR, QueuePairAttributes.builder());
        pair.modify(QueuePairState.RTS, QueuePairAttributes.builder().sendPsn(0));
        pair.modify(QueuePairState.SQD, QueuePairAttributes.builder());
    }

    private static RdmaException unsupported(String name, String why) {
        return new RdmaException(RdmaException.Kind.UNSUPPORTED, "Cannot use %s: %s.".formatted(name, why));
    }
}
