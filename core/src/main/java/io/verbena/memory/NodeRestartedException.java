package io.verbena.memory;

import io.verbena.base.RdmaException;

/**
 * Thrown by {@link RemoteMemory} for a server that has restarted, and whose region may therefore hold other bytes. Every
 * call to that server fails in this way until {@link RemoteMemory#acceptRestart}. The call has not changed the new region.
 */
public final class NodeRestartedException extends RdmaException {
    private static final long serialVersionUID = 1;

    private final int node;

    NodeRestartedException(int node) {
        super(
                Kind.REFUSED,
                "Node %d has restarted, so its region may hold other bytes. Call acceptRestart(%d), and restore what it has lost."
                        .formatted(node, node));
        this.node = node;
    }

    /** The id of the server. */
    public int node() {
        return node;
    }
}
