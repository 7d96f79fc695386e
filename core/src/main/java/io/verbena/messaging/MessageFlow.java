package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.EstablishedConnection;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * One ordered sequence of records in each direction, with its own acknowledgements and window. Every connection has the
 * message flow. Replies to a blocking endpoint use a second flow, so that they arrive even while its inbox is full.
 */
final class MessageFlow {

    final MessageReceiver receiver;
    final MessageSender sender;

    private boolean isWindowRequested;

    /** @param messages the connection's message flow if this is the reply flow, and otherwise null */
    MessageFlow(
            EndpointState shared,
            Session session,
            EstablishedConnection established,
            MessageSender sender,
            @Nullable MessageFlow messages) {
        this.sender = sender;
        sender.start(established.fields(), messages == null ? null : messages.sender);
        this.receiver = new MessageReceiver(
                shared, session, sender, established.peerNonce().getMostSignificantBits());
    }

    /** Handles a frame's control code and records, but not its acknowledgements. Returns false on a protocol error. */
    boolean onFrame(MemorySegment memory, long offset, int length, int control) {
        if (control == FrameTag.WINDOW_REQUEST) isWindowRequested = true;
        if (control == FrameTag.WINDOW_GRANT && !sender.onGranted()) return false;
        if (control == FrameTag.WINDOW_RETURN && !receiver.backlog.tryNarrow()) return false;
        return receiver.onFrame(memory, offset, length);
    }

    boolean hasWork() {
        return receiver.hasDeferred() || sender.hasWork() || isWindowRequested;
    }

    boolean isWindowRequested() {
        return isWindowRequested;
    }

    /** Consumes deferred records, and grants a requested window. Returns the work done. */
    int receive() {
        int work = receiver.hasDeferred() ? receiver.advance() : 0;
        if (isWindowRequested && !receiver.isHoldingBack() && receiver.backlog.tryWiden()) {
            isWindowRequested = false;
            sender.queueControl(FrameTag.WINDOW_GRANT);
        }
        return work;
    }

    /** Frees the flow's memory and fails its pending sends. The channel must have closed. */
    void release(RdmaException cause) {
        sender.stopIdleCheck();
        receiver.release();
        sender.failAll(cause);
    }
}
