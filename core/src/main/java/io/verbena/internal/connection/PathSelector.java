package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.util.OptionChecks;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Connects to one peer by the best way that works. A silent way is given up only when a worse one has answered, so a
 * peer that is merely slow to poll does not end up on a slow device.
 */
final class PathSelector {
    /** How long a way has to itself before the next is tried beside it. */
    private static final long HEAD_START_NANOS = MILLISECONDS.toNanos(200);
    /** How long a way that has answered waits for a better one. */
    private static final long GRACE_NANOS = MILLISECONDS.toNanos(500);

    private static final long PROBE_NANOS = MILLISECONDS.toNanos(1500);
    private static final long FIRST_REPEAT_NANOS = MILLISECONDS.toNanos(20);
    private static final long LAST_REPEAT_NANOS = MILLISECONDS.toNanos(200);

    final UUID peer;

    private final Connector mesh;
    private final List<PathCandidate> ways;
    private final Consumer<RdmaException> onFailed;
    private final EventLoop.Timer repeater;
    private final EventLoop.Timer deadline;
    private long repeatNanos = FIRST_REPEAT_NANOS;
    private boolean isOver;

    /** Nothing happens before {@link #decide}. */
    PathSelector(Connector mesh, PeerAddress address, long timeoutNanos, Consumer<RdmaException> onFailed) {
        this.mesh = mesh;
        this.peer = address.identity();
        this.ways = PathCandidate.to(address, mesh);
        this.onFailed = onFailed;
        this.repeater = mesh.loop.newTimer(this::repeat);
        this.deadline = mesh.loop.newTimer(this::onDeadline);
        repeater.start(repeatNanos);
        deadline.start(timeoutNanos);
    }

    private void repeat() {
        for (PathCandidate way : ways) {
            if (way.call != null && way.call.stage() != OutboundConnection.Stage.ANSWERED) way.call.repeat();
        }
        repeatNanos = Math.min(2 * repeatNanos, LAST_REPEAT_NANOS);
        repeater.start(mesh.contextState.platform.random().nextLong(repeatNanos / 2, repeatNanos));
        decide();
    }

    /** Takes whichever steps are due. */
    void decide() {
        // At most one meeting of two endpoints is past its confirmation, which makes two dials one connection.
        while (!isOver && !mesh.reception.isProbing(peer)) {
            List<PathCandidate> open =
                    ways.stream().filter(way -> way.failure == null).toList();
            if (open.isEmpty()) {
                fail(RdmaException.Kind.UNAVAILABLE, "Cannot reach %s: %s.", String.join("; ", failures(ways)));
            } else if (!step(open.getFirst(), open.subList(1, open.size()))) {
                return;
            }
        }
    }

    /** Returns whether anything changed. */
    private boolean step(PathCandidate best, List<PathCandidate> worse) {
        OutboundConnection call = best.call;
        if (call == null) return attempt(best, () -> best.begin(mesh, this));
        return switch (call.stage()) {
            case ANSWERED ->
                !call.dock.isCrowded()
                        && attempt(best, () -> call.confirm(failures(ways.subList(0, ways.indexOf(best)))));
            case PROBING ->
                call.nanosInStage() >= PROBE_NANOS
                        && (isAnyAnswered(worse, GRACE_NANOS)
                                ? drop(best, "a probe of full size got no answer")
                                : beginNext(worse));
            case GREETING ->
                isAnyAnswered(worse, GRACE_NANOS)
                        ? drop(best, silenceOf(best))
                        : call.nanosInStage() >= HEAD_START_NANOS && beginNext(worse);
        };
    }

    private static boolean isAnyAnswered(List<PathCandidate> ways, long forNanos) {
        return ways.stream().anyMatch(way -> way.isAt(OutboundConnection.Stage.ANSWERED, forNanos));
    }

    private boolean beginNext(List<PathCandidate> worse) {
        for (PathCandidate way : worse) {
            if (way.call == null) return attempt(way, () -> way.begin(mesh, this));
            if (!way.isAt(OutboundConnection.Stage.GREETING, HEAD_START_NANOS)) break;
        }
        return false;
    }

    private static boolean attempt(PathCandidate way, Runnable step) {
        try {
            step.run();
        } catch (RdmaException | IllegalArgumentException failure) {
            way.hangUp();
            way.failure = failure.getMessage();
        }
        return true;
    }

    private boolean drop(PathCandidate way, String why) {
        way.hangUp();
        way.failure = why;
        way.rememberAsFailed(mesh.contextState.failedPaths);
        return true;
    }

    private static String silenceOf(PathCandidate way) {
        boolean isShm = way.dock != null && way.dock.adapter.kind == Adapter.Kind.SHM;
        return isShm ? "no answer, as from a process of another user" : "no answer";
    }

    private List<String> failures(List<PathCandidate> among) {
        return Stream.concat(
                        mesh.problems().stream(),
                        among.stream().filter(way -> way.failure != null).map(way -> way.name + ": " + way.failure))
                .distinct()
                .toList();
    }

    void onRefused(OutboundConnection call, Refusal refusal) {
        if (refusal.scope() == Refusal.Scope.PEER) {
            fail(RdmaException.Kind.REFUSED, "%s refuses: %s.", refusal.reason());
            return;
        }
        for (PathCandidate way : ways) {
            if (!call.equals(way.call)) continue;
            way.hangUp();
            if (refusal.scope() == Refusal.Scope.PATH) way.failure = "at the peer, " + refusal.reason();
        }
        // A forgotten handshake begins again with the next repetition, so that two ends cannot spin on it.
        if (refusal.scope() == Refusal.Scope.PATH) decide();
    }

    boolean isProbing() {
        return ways.stream().anyMatch(way -> way.isAt(OutboundConnection.Stage.PROBING, 0));
    }

    /** Lets the peer's call go ahead. If that comes to nothing, this dial begins again. */
    void standBack() {
        ways.forEach(PathCandidate::hangUp);
    }

    private void onDeadline() {
        for (PathCandidate way : ways) {
            if (way.call == null) continue;
            way.failure = way.call.stage() == OutboundConnection.Stage.PROBING
                    ? "a probe of full size got no answer"
                    : "no answer";
        }
        fail(
                RdmaException.Kind.TIMED_OUT,
                "Cannot connect to %s within " + OptionChecks.time(mesh.options.connectTimeout())
                        + " (%s). Check that it runs and polls, that the address is its present one, and firewalls and MTUs.",
                String.join("; ", failures(ways)));
    }

    private void fail(RdmaException.Kind kind, String format, String detail) {
        cancel();
        onFailed.accept(new RdmaException(kind, format.formatted(PeerAddress.nameOf(peer), detail)));
    }

    /** A call that has been established is left alone. */
    void cancel() {
        isOver = true;
        repeater.stop();
        deadline.stop();
        ways.forEach(PathCandidate::hangUp);
        mesh.forget(this);
    }
}
