package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.util.OptionChecks;
import org.jspecify.annotations.Nullable;

/**
 * A graceful close. After its last message this end sends FINISH, on which the peer closes too. Once all of its own
 * messages have their results, and the peer has finished, it sends the notice CLOSED, which ends the connection.
 */
final class CloseHandshake {
    private static final long LONGEST_PERIOD_NANOS = MILLISECONDS.toNanos(250);

    private final EndpointState shared;
    private final Session session;
    private final EventLoop.Timer watch;
    private final long patienceNanos;
    private final long periodNanos;
    /** How long a peer that shows no sign of having anything to send is waited for. It may be pausing. */
    private final long quietNanos;

    private long lastProgress;
    private long stalledNanos;
    private boolean hasFinished;
    private boolean isSaid;

    CloseHandshake(EndpointState shared, Session session) {
        this.shared = shared;
        this.session = session;
        this.patienceNanos = shared.options.closeTimeout().toNanos();
        this.periodNanos = Math.min(LONGEST_PERIOD_NANOS, patienceNanos / 2);
        this.quietNanos = Math.min(shared.peerTimeoutNanos, patienceNanos - periodNanos);
        this.lastProgress = session.progress();
        this.watch = shared.loop.newTimer(this::check);
        watch.start(periodNanos);
    }

    /** Counted in periods, so that a pause of this process is not held against the peer. */
    private void check() {
        stalledNanos = session.progress() == lastProgress ? stalledNanos + periodNanos : 0;
        lastProgress = session.progress();
        if (stalledNanos < patienceNanos) {
            watch.start(periodNanos);
            shared.readyList.add(session);
            return;
        }
        session.fail(
                RdmaException.Kind.TIMED_OUT,
                "Gave up closing gracefully: %s took nothing for %s. Check that it polls, or raise closeTimeout."
                        .formatted(session, OptionChecks.time(shared.options.closeTimeout())));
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
                ? stalledNanos > 0
                : stalledNanos >= quietNanos && !inbox.isInMidMessage() && !isReplyArriving;
        boolean isTime = session.isSettled() && (inbox.hasFinished || isPeerIdle);
        if (!isTime || !frames.flush() || !frames.connection.hasRoom()) return false;
        isSaid = true;
        frames.notify(MessagingProtocol.CLOSED);
        return true;
    }

    boolean isSaid() {
        return isSaid;
    }

    void stop() {
        watch.stop();
    }
}
