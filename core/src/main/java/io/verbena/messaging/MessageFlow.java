package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.EstablishedConnection;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * One ordered sequence of records in each direction, with its own acknowledgements and window. Every connection has the
 * message flow. Replies to a blocking endpoint take a second one, so that they move while its inbox is full.
 */
final class MessageFlow {
    final FrameWriter frames;
    final MessageReceiver inbox;
    final MessageSender outbox;

    private boolean isWindowRequested;

    /** @param messages the connection's message flow, if this one is its reply flow */
    MessageFlow(
            EndpointState shared,
            Session session,
            EstablishedConnection established,
            MessageSender outbox,
            @Nullable MessageFlow messages) {
        this.frames = new FrameWriter(shared, session, session.channel(), messages == null ? null : messages.frames);
        this.inbox = new MessageReceiver(
                shared, session, frames, established.peerNonce().getMostSignificantBits());
        this.outbox = outbox;
        outbox.start(frames, established.fields());
    }

    /** Takes in a frame of this flow, whose acknowledgements have been seen to. Returns false if it breaks the protocol. */
    boolean onFrame(MemorySegment memory, long offset, int length, int notice) {
        if (notice == MessagingProtocol.WINDOW_REQUEST) isWindowRequested = true;
        if (notice == MessagingProtocol.WINDOW_GRANT && !frames.onGranted()) return false;
        if (notice == MessagingProtocol.WINDOW_RETURN && !inbox.backlog.tryNarrow()) return false;
        return inbox.onFrame(memory, offset, length);
    }

    boolean hasWork() {
        return frames.hasWork() || inbox.hasPending() || outbox.hasWork() || isWindowRequested;
    }

    /** Returns the work done. */
    int receive() {
        int work = inbox.hasPending() ? inbox.advance() : 0;
        if (isWindowRequested && !inbox.isHolding() && inbox.backlog.tryWiden()) {
            isWindowRequested = false;
            frames.owe(MessagingProtocol.WINDOW_GRANT);
        }
        return work;
    }

    /** Once the connection has closed. */
    void release(RdmaException cause) {
        frames.stopIdleCheck();
        inbox.release();
        outbox.failAll(cause);
    }
}
