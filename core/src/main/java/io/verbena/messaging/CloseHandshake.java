package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.GracefulClose;
import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A graceful close. After its last message this end sends FINISH, on which the peer closes too. Once all of its own
 * messages have their results, and the peer has finished, it sends the notice CLOSED, which ends the connection.
 */
final class CloseHandshake {
    private final Session session;
    private final GracefulClose deadline;

    /** How long a peer that shows no sign of having anything to send is waited for. It may be pausing. */
    private final long quietNanos;

    private boolean hasFinished;
    private boolean isSaid;

    CloseHandshake(EndpointState shared, Session session) {
        Duration timeout = shared.options.closeTimeout();
        this.session = session;
        this.quietNanos = shared.peerTimeout.toNanos();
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

    /** Returns true when it has sent the last frame. */
    boolean proceed(MessageFlow messages, @Nullable MessageFlow replies) {
        FrameWriter frames = messages.frames;
        MessageReceiver inbox = messages.inbox;
        // The peer ends the connection once it has FINISH, which must therefore not pass a reply.
        if (!hasFinished && !inbox.hasFinished && (replies == null || replies.outbox.isSettled()))
            hasFinished = messages.outbox.issueFinish();
        boolean isReplyArriving = replies != null && replies.inbox.isInMidMessage();
        boolean isPeerIdle = (session.isPaused || inbox.isHolding())
                ? deadline.hasStalledFor(1)
                : deadline.hasStalledFor(quietNanos) && !inbox.isInMidMessage() && !isReplyArriving;
        boolean isTime = session.isSettled() && (inbox.hasFinished || isPeerIdle);
        if (!isTime || !frames.flush() || !frames.hasRoom()) return false;
        isSaid = true;
        frames.notify(MessagingProtocol.CLOSED);
        return true;
    }

    boolean isSaid() {
        return isSaid;
    }

    void stop() {
        deadline.stop();
    }
}
