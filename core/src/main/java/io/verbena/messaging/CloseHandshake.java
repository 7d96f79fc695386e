package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.GracefulClose;
import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The protocol of a graceful close. After its last message this end sends a FINISH record, which makes the peer close
 * too. Once all of this end's messages have their results and the peer has finished, this end sends the control code
 * CLOSED, which ends the connection.
 */
final class CloseHandshake {
    private final Session session;
    private final GracefulClose deadline;

    /** How long to wait for a peer that sends neither messages nor FINISH. Its process may only be paused. */
    private final long idlePeerNanos;

    private boolean hasSentFinish;
    private boolean hasSentClosed;

    CloseHandshake(EndpointState shared, Session session) {
        Duration timeout = shared.options.closeTimeout();
        this.session = session;
        this.idlePeerNanos = shared.peerTimeout.toNanos();
        this.deadline = new GracefulClose(
                shared.loop,
                timeout,
                session::progress,
                () -> shared.readyList.add(session),
                () -> session.fail(
                        RdmaException.Kind.TIMED_OUT,
                        "Gave up closing gracefully: %s took nothing for %s. Check that it polls, or raise closeTimeout."
                                .formatted(session, OptionChecks.time(timeout))));
        deadline.start();
    }

    /** Sends FINISH and CLOSED when they are due. Returns true once it has sent CLOSED. */
    boolean advance(MessageFlow messages, @Nullable MessageFlow replies) {
        FrameWriter frameWriter = messages.sender;
        MessageReceiver receiver = messages.receiver;
        // The peer ends the connection once it has FINISH, so FINISH must not overtake a reply.
        if (!hasSentFinish && !receiver.hasPeerFinished && (replies == null || replies.sender.isDrained()))
            hasSentFinish = messages.sender.issueFinish();
        boolean isReplyArriving = replies != null && replies.receiver.isInMidMessage();
        boolean isPeerIdle = (session.isPaused || receiver.isHoldingBack())
                ? deadline.hasStalledFor(1)
                : deadline.hasStalledFor(idlePeerNanos) && !receiver.isInMidMessage() && !isReplyArriving;
        boolean mayClose = session.isDrained() && (receiver.hasPeerFinished || isPeerIdle);
        if (!mayClose || !frameWriter.flush() || !frameWriter.makeRoomForControl()) return false;
        hasSentClosed = true;
        frameWriter.sendControl(FrameTag.CLOSED);
        return true;
    }

    boolean hasSentClosed() {
        return hasSentClosed;
    }

    void stop() {
        deadline.stop();
    }
}
