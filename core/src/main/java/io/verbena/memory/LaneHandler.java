package io.verbena.memory;

import io.verbena.base.RdmaException;

/**
 * Receives the events of {@link Lane#poll}. The events of one node come in order. A handler may call any method. If it
 * throws, the poll throws that exception, and the later events wait for the next poll.
 */
public interface LaneHandler {
    /**
     * A signalled write, read or doorbell has succeeded, and so has every earlier operation of this lane to that node.
     */
    default void onCompleted(int node, long id) {}

    /** A signalled atomic has succeeded, and found {@code oldValue}. By default this calls {@link #onCompleted}. */
    default void onAtomic(int node, long id, long oldValue) {
        onCompleted(node, id);
    }

    /**
     * A write with an immediate has arrived, or a doorbell if the length is 0. The sending lane's earlier writes are
     * visible too.
     */
    default void onImmediate(int node, int value, long length) {}

    /** An operation has failed, whether or not it was signalled. By default this throws the failure. */
    default void onFailed(OperationFailure failure) {
        throw failure;
    }

    /**
     * The lane to this node has broken, or that node is rebuilding it. This event follows the failures of the
     * operations that were under way.
     */
    default void onBroken(int node, RdmaException cause) {}

    /** The lane to this node works, for the first time or again. The node may have restarted, with other contents. */
    default void onConnected(int node, long generation) {}
}
