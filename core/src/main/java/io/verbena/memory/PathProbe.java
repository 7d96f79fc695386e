package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.verbs.SendFlags;

/**
 * Proves that a new connection carries packets of full size, because some paths drop only those. Each end READs one, which
 * the peer's device answers however busy the peer is. A READ tests only one direction at full size, so each end confirms
 * its own with a SEND, and waits for the other's. An end that is connected can then close at once without leaving the
 * other end's probe unanswered. The server of a one-sided lane READs nothing, so the SEND to it has the full size.
 *
 * <p>Used under the lane's lock.
 */
final class PathProbe {
    /** The READ and its confirmation are the first two requests of a connection. */
    private static final int REQUESTS = 2;

    /** Whether the queue pair failed before the lane was connected through it. */
    boolean hasFailed;

    private final LaneConnection connection;
    private final LaneState state;
    private final long bytes;
    private final long scratchOffset;
    private boolean isConfirmedByPeer;

    PathProbe(LaneConnection connection, LaneState state, long bytes) {
        this.connection = connection;
        this.state = state;
        this.bytes = bytes;
        this.scratchOffset = state.scratch.size() - bytes;
        this.isConfirmedByPeer = connection.peer.node == state.resources.membership.id();
    }

    void start() {
        connection.pair.tryRead(connection.nextTag(), state.scratch, scratchOffset, bytes, connection.remote, 0);
        connection.recordInternal(Operation.READ);
    }

    /** Whether this end's READ has returned, and the peer's device has taken the confirmation of that. */
    boolean isAnswered() {
        return connection.succeeded() >= REQUESTS;
    }

    /** Whether the next SEND to arrive is the peer's confirmation. */
    boolean awaitsConfirmation() {
        return !isConfirmedByPeer;
    }

    void onPeerConfirmed(int immediate) {
        isConfirmedByPeer = true;
        if (state.resources.takesKeyFromConfirmation(state.resources.membership.id())) connection.useKey(immediate);
    }

    void onProgress() {
        if (!isAnswered()) {
            if (connection.succeeded() == connection.posted() && connection.hasPosted()) confirm();
        } else if (isConfirmedByPeer) {
            connection.peer.exchange.onPathVerified();
        }
    }

    private void confirm() {
        long length = state.isOneSided ? bytes : 0;
        int immediate = state.isOneSided ? 0 : state.resources.confirmationFor(connection.peer.node);
        try {
            connection.pair.trySendWithImmediate(
                    connection.nextTag(), state.scratch, scratchOffset, length, immediate, SendFlags.SIGNALED);
            connection.recordInternal(Operation.WRITE);
        } catch (RdmaException refusal) {
            fail(refusal.getMessage());
        }
    }

    void fail(String why) {
        hasFailed = true;
        connection.peer.disconnect(why);
    }
}
