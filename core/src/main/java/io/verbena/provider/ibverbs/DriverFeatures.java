package io.verbena.provider.ibverbs;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.linux.SystemCallException;
import java.util.function.Consumer;

/**
 * What a driver does that no device attribute tells, found by trying.
 *
 * @param hasWindows whether the library makes memory windows, which Broadcom's does not although its kernel driver offers them
 * @param canQuery whether the driver has {@code ibv_query_qp}, which Azure's mana has not
 */
record DriverFeatures(boolean hasUc, boolean hasUd, boolean hasSqd, boolean hasWindows, boolean canQuery) {

    /** Throws {@link RdmaException} for a device on which no RC queue pair can be connected. */
    static DriverFeatures probe(LibIbverbs library, String name, long context) {
        boolean hasWindows;
        boolean canQuery;
        try (var pair = new TrialQueuePair(library, context, QueuePairType.RC)) {
            hasWindows = pair.canMakeWindow();
            canQuery = pair.canQuery();
        } catch (SystemCallException failure) {
            if (!IbverbsErrors.isShortage(failure) && TrialQueuePair.works(library, context, QueuePairType.UD, _ -> {}))
                throw unsupported(name, "it has no RC queue pairs, like AWS EFA. Use tcp");
            // Resources are short, and the user's own attempt will say which.
            return new DriverFeatures(true, true, true, true, true);
        }
        return new DriverFeatures(
                has(library, context, QueuePairType.UC, _ -> {}),
                has(library, context, QueuePairType.UD, _ -> {}),
                has(library, context, QueuePairType.UD, DriverFeatures::drainSendQueue),
                hasWindows,
                canQuery);
    }

    /** A refusal counts only if an RC queue pair can be made just after it, since otherwise resources are short. */
    private static boolean has(LibIbverbs library, long context, QueuePairType type, Consumer<TrialQueuePair> steps) {
        return TrialQueuePair.works(library, context, type, steps)
                || !TrialQueuePair.works(library, context, QueuePairType.RC, _ -> {});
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
