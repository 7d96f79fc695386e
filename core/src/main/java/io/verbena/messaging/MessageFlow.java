package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.mesh.Established;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * One ordered sequence of records in each direction, with its own acknowledgements and window. Every connection has the
 * message flow. Replies to a blocking endpoint take a second one, so that they move while its inbox is full.
 */
final class MessageFlow {
    final Frames frames;
    final Inbox inbox;
    final Outbox outbox;

    private boolean isWindowRequested;

    /** @param messages the connection's message flow, if this one is its reply flow */
    MessageFlow(Hub hub, Session session, Established established, Outbox outbox, @Nullable MessageFlow messages) {
        this.frames = new Frames(hub, session, established.connection(), messages == null ? null : messages.frames);
        this.inbox = new Inbox(hub, session, frames, established.serial());
        this.outbox = outbox;
        outbox.start(frames, established.terms());
    }

    /** Takes in a frame of this flow, whose acknowledgements have been seen to. Returns false if it breaks the protocol. */
    boolean onFrame(MemorySegment memory, long offset, int length, int notice) {
        if (notice == Wire.WINDOW_REQUEST) isWindowRequested = true;
        if (notice == Wire.WINDOW_GRANT && !frames.onGranted()) return false;
        if (notice == Wire.WINDOW_RETURN && !inbox.backlog.tryNarrow()) return false;
        return inbox.onFrame(memory, offset, length);
    }

    void onCompleted(int request) {
        if (request == Frames.SENT) frames.onSent();
        else if (request == Frames.READ) inbox.onRead();
    }

    boolean hasWork() {
        return frames.hasWork() || inbox.hasPending() || outbox.hasWork() || isWindowRequested;
    }

    /** Returns the work done. */
    int receive() {
        int work = inbox.hasPending() ? inbox.advance() : 0;
        if (isWindowRequested && !inbox.isHolding() && inbox.backlog.tryWiden()) {
            isWindowRequested = false;
            frames.owe(Wire.WINDOW_GRANT);
        }
        return work;
    }

    /** Once the connection has been retired. */
    void release(RdmaException cause) {
        frames.release();
        inbox.release();
        outbox.failAll(cause);
    }
}
