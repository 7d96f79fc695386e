package io.verbena.memory;

import io.verbena.base.RdmaException;

/**
 * Hears what a {@link Lane#poll} finds. The events of one node come in order. A handler may call anything. What it
 * throws, the poll throws, and the later events wait for the next poll.
 */
public interface LaneHandler {
    /** A signalled write, read or doorbell has succeeded, and so has all that the lane gave that node before it. */
    default void onCompleted(int node, long id) {}

    /** Likewise for an atomic, with what the word held before. By default it counts as {@link #onCompleted}. */
    default void onAtomic(int node, long id, long oldValue) {
        onCompleted(node, id);
    }

    /** A write with an immediate has come, or with a length of 0 a doorbell. That lane's earlier writes are visible too. */
    default void onImmediate(int node, int value, long length) {}

    /** An operation has failed, whether or not it was signalled. By default this throws the failure. */
    default void onFailed(OperationFailure failure) {
        throw failure;
    }

    /** The lane to this node has broken, or that node is rebuilding it. It comes after the failures of what was under way. */
    default void onBroken(int node, RdmaException cause) {}

    /** The lane to this node works, for the first time or again. The node may have restarted, with other contents. */
    default void onConnected(int node, long generation) {}
}
