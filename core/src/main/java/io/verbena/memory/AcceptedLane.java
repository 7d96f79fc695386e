package io.verbena.memory;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A server's end of one one-sided lane. It plays the lower node of a {@link QueuePairConnector}: it connects a fresh queue
 * pair to the requester's, and replaces that queue pair when the requester has replaced its own. The old one must have
 * settled first, and for a new client with an old id so must all of its predecessor's. Used on the background loop.
 */
final class AcceptedLane {
    private static final long MIN_POLL_NANOS = 200_000;
    private static final long RETRY_NANOS = SECONDS.toNanos(1);

    private final LaneAcceptor acceptor;
    private final NodeResources resources;
    private final LaneAcceptor.LaneKey key;
    private final EventLoop.Timer timer;

    /** The requester's record, or null once that has gone. */
    private @Nullable LaneRecord request;

    private AcceptedLaneQueues.@Nullable Group group;
    private @Nullable RcQueuePair pair;

    /** Answers the requester's {@link LivenessProbe}, on a device that needs one. */
    private @Nullable RcQueuePair livenessPair;

    private long token;
    private long partner;
    private long partnerIncarnation;
    private boolean isConfirmed;
    private boolean isStopped;
    private long pollNanos;

    AcceptedLane(LaneAcceptor acceptor, LaneAcceptor.LaneKey key) {
        this.acceptor = acceptor;
        this.resources = acceptor.resources;
        this.key = key;
        this.timer = resources.background().loop.newTimer(this::advance);
    }

    boolean isWanted() {
        return request != null;
    }

    boolean isWantedBy(long incarnation) {
        return request != null && request.incarnation() == incarnation;
    }

    boolean isConnectedToOtherThan(long incarnation) {
        return partner != LaneRecord.NOBODY && partnerIncarnation != incarnation;
    }

    void onRequest(@Nullable LaneRecord record) {
        request = record;
        if (record == null) resources.membership.claim().withdraw(LaneRecord.nameOfAnswer(key.number(), key.node()));
        pollNanos = MIN_POLL_NANOS;
        advance();
    }

    private void advance() {
        timer.stop();
        if (resources.adapter.hasSlowControlCalls) resources.background().loop.onControlCall();
        try {
            if (!step()) {
                timer.start(pollNanos);
                pollNanos = Math.min(2 * pollNanos, RETRY_NANOS);
            }
            if (group != null) group.discardCompletions();
        } catch (RdmaException | IllegalArgumentException failure) {
            acceptor.onRefused(key, String.valueOf(failure.getMessage()));
            stop();
            timer.start(RETRY_NANOS);
        }
    }

    /** Returns false while it must poll: for old queue pairs to settle, or for the requester's address to resolve. */
    private boolean step() {
        LaneRecord wanted = request;
        if (wanted == null || (partner != LaneRecord.NOBODY && partner != wanted.token())) stop();
        if (isStopped) {
            if (mayBeWritten()) return false;
            closePairs();
        }
        if (wanted == null) {
            close();
            acceptor.forget(key);
            return true;
        }
        if (acceptor.hasPredecessor(key.node(), wanted.incarnation())) return false;
        RcQueuePair current = pair != null ? pair : makePairs();
        if (partner == LaneRecord.NOBODY) {
            // Otherwise the record of an unconnected queue pair has the requester renew its own, or report the
            // mismatch.
            if (wanted.partner() == LaneRecord.NOBODY && isOnSameFabric(wanted)) {
                if (!QueuePairs.tryResolve(
                        resources.adapter, current.path(), wanted.pair().gid(), () -> {})) return false;
                connect(current, wanted);
            }
            publish(current, wanted);
        } else if (wanted.partner() == token && !isConfirmed) {
            isConfirmed = true;
            current.trySendWithImmediate(0, scratch(), 0, 0, resources.confirmationFor(key.node()), SendFlags.SIGNALED);
        }
        return true;
    }

    private boolean isOnSameFabric(LaneRecord wanted) {
        return wanted.fabric().equals(resources.fabricDigest) && wanted.pair().linkLayer() == resources.linkLayer;
    }

    private Region scratch() {
        return Objects.requireNonNull(group).scratch;
    }

    private RcQueuePair makePairs() {
        if (group == null) group = acceptor.queues.join();
        CompletionQueue completions = group.completions;
        QueuePairOptions options = resources.pairOptions.toBuilder()
                .path(resources.path.get())
                .sendDepth(1)
                .receiveDepth(1)
                .sendPieces(1)
                .inlineBytes(0)
                .build();
        RcQueuePair made = resources.adapter.pin(() -> resources.domain.newRcQueuePair(completions, options));
        pair = made;
        if (LivenessProbe.isNeededOn(resources.adapter))
            livenessPair = resources.adapter.pin(
                    () -> resources.domain.newRcQueuePair(completions, LivenessProbe.optionsBeside(options)));
        token = resources.contextState.platform.random().nextLong(1, Long.MAX_VALUE);
        return made;
    }

    private void connect(RcQueuePair fresh, LaneRecord wanted) {
        fresh.connect(wanted.pair());
        if (livenessPair != null && wanted.liveness() != null) livenessPair.connect(wanted.liveness());
        fresh.tryReceive(0, scratch(), 0, scratch().size());
        if (resources.sockets != null) resources.sockets.expect(token, InternalAccess.handle(fresh)::attach);
        partner = wanted.token();
        partnerIncarnation = wanted.incarnation();
    }

    private void publish(RcQueuePair current, LaneRecord wanted) {
        var answer = new LaneRecord(
                resources.fabricDigest,
                key.number(),
                wanted.generation(),
                token,
                partner,
                current.address(),
                resources.published,
                resources.options.baseOffset(),
                HandshakeMessage.VERSION,
                resources.sockets == null ? null : resources.sockets.address,
                livenessPair == null ? null : livenessPair.address(),
                resources.incarnation);
        resources.membership.publish(LaneRecord.nameOfAnswer(key.number(), key.node()), answer.toFields());
    }

    private void stop() {
        if (pair == null || isStopped) return;
        isStopped = true;
        QueuePairs.stop(pair);
        if (livenessPair != null) QueuePairs.stop(livenessPair);
    }

    /** On {@code shm} a requester writes by itself, until it has stopped its own queue pair or has died. */
    private boolean mayBeWritten() {
        if (pair == null
                || partner == LaneRecord.NOBODY
                || !resources.membership.deployment().mayWrite(key.node())) return false;
        try {
            return !pair.isSettled();
        } catch (RdmaException _) {
            return false; // A device that has failed writes nothing.
        }
    }

    private void closePairs() {
        if (resources.sockets != null) resources.sockets.forget(token);
        if (pair != null) pair.close();
        if (livenessPair != null) livenessPair.close();
        pair = livenessPair = null;
        partner = LaneRecord.NOBODY;
        isConfirmed = isStopped = false;
    }

    void close() {
        timer.stop();
        closePairs();
        if (group != null) group.leave();
        group = null;
    }
}
