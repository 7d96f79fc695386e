package io.verbena.provider.spi;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueueSizes;

/**
 * A queue pair. Completions of its own requests may linger after a reset or a close, and are dropped above. Those of a
 * shared receive queue must survive both, or their buffers would be lost to the user.
 */
public interface QueuePairHandle extends ReceiveQueueHandle {
    int number();

    QueueSizes sizes();

    QueuePairState state();

    /** The values in force for the attributes that {@code requested} has. */
    QueuePairAttributes query(QueuePairAttributes requested);

    void modify(QueuePairState target, QueuePairAttributes attributes);

    /** Posts the first {@code count} requests, for which there is room. They and their inline data may be reused. */
    void postSends(WorkRequest[] requests, int count);

    /**
     * A short cut for a request of one piece on a connected queue pair, if the provider can start it without storing it.
     * Returns false, having done nothing, to have the request posted the ordinary way.
     *
     * @param operand the immediate, or what an atomic adds or swaps in
     */
    default boolean trySendOnFastPath(
            long tag,
            int operation,
            int flags,
            RegionHandle region,
            long address,
            long length,
            long remoteAddress,
            int remoteKey,
            long operand,
            long expected) {
        return false;
    }

    void close();

    /** In ERROR: whether the peer has stopped writing. Only a device whose peers write by themselves has to wait. */
    default boolean isSettled() {
        return true;
    }
}
