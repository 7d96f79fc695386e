package io.verbena.provider.spi;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueueSizes;
import org.jspecify.annotations.Nullable;

/**
 * A provider's queue pair. Completions of its own requests may remain after a reset or a close, because the verbs layer
 * drops them. Completions of receives from a shared receive queue must survive both, or the user would never get those
 * buffers back.
 */
public interface QueuePairHandle extends ReceiveQueueHandle {
    int number();

    QueueSizes sizes();

    QueuePairState state();

    /** Returns the current values of the attributes that are set in {@code requested}. */
    QueuePairAttributes query(QueuePairAttributes requested);

    void modify(QueuePairState target, QueuePairAttributes attributes);

    /** Posts the first {@code count} requests, which fit. The caller may then reuse them and their inline data. */
    void postSends(WorkRequest[] requests, int count);

    /**
     * Starts a single-buffer request on a connected queue pair, if the provider can do so without storing the request.
     * Otherwise does nothing and returns false, and the caller uses {@link #postSends}.
     *
     * @param operand the immediate, or the value that an atomic adds or swaps in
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

    /** Returns null unless the provider can execute this pair's one-sided operations within a call. */
    default @Nullable DirectAccess newDirectAccess(long remoteAddress, long remoteBytes, int remoteKey) {
        return null;
    }

    /** Like {@link DirectAccess#tryRead}, for a remote range that is read only once. */
    default boolean tryReadNow(RegionHandle region, long address, long length, long remoteAddress, int remoteKey) {
        return false;
    }

    void close();

    /** Once its connection has been closed, returns whether the driver still holds the pair for an unanswered call. */
    default boolean wouldCloseBlock() {
        return false;
    }

    /** In ERROR, returns whether the peer has stopped writing. Can be false only where peers do their own copying. */
    default boolean isSettled() {
        return true;
    }

    /** Gives a connected queue pair of the {@code tcp} device its connection, which the queue pair closes. */
    default void attach(ByteStream stream) {
        throw new UnsupportedOperationException("Only a queue pair on tcp takes a connection.");
    }

    /**
     * Tells that the next post need not leave before the post or poll that follows it. A provider that holds it back
     * sends it within 10 ms even if neither comes.
     */
    default void deferNextPost() {}

    /** Returns true if the provider knows that it will not read the buffers of the posted requests again. */
    default boolean hasSentAll() {
        return false;
    }

    /** Returns null unless the two ends share memory, and a SEND of the peer's has arrived. */
    default @Nullable SharedAreas sharedAreas() {
        return null;
    }
}
