package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.NotAcceptingException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.ConnectionState;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** A {@link RequestClient}'s requests that have not ended. It decides which are sent again. Callers hold the driver's lock. */
final class ClientCalls implements ClientConnector.Listener {
    /** One request, through all of its attempts. Its caller makes it before taking the lock. */
    static final class Call {
        final long startedAt;

        /** Exists only if the caller of an {@code Async} method has to wait, and succeeds when it no longer has. */
        @Nullable
        Promise<Boolean> room;

        private final Draft draft;
        private final Duration timeout;
        private final boolean isIdempotent;
        private Promise<ReceivedMessage> reply;
        private @Nullable Promise<ReceivedMessage> attempt;
        private boolean mayHaveArrived;

        @SuppressWarnings("NullAway.Init") // begin() sets the reply.
        Call(Draft draft, Duration timeout, long startedAt, boolean isIdempotent) {
            this.draft = draft;
            this.timeout = timeout;
            this.startedAt = startedAt;
            this.isIdempotent = isIdempotent;
        }

        private void onWaitOver() {
            if (room != null) room.succeed(true);
        }
    }

    final ClientConnector connector;
    final RequestCounters counters;

    private final BlockingEndpoint endpoint;
    private final BlockingDriver driver;

    /** The calls that wait for a connection. Each is within the queue's depth, is blocked, or was sent before. */
    private final SequencedSet<Call> waiting = new LinkedHashSet<>();

    /** Those of the waiting calls that are past the queue's depth, and whose callers are therefore blocked. */
    private final SequencedSet<Call> blocked = new LinkedHashSet<>();

    private String lastFailure =
            "The connection was still being made. Check the address, and test the network with `verbena doctor`.";
    private boolean isClosed;

    ClientCalls(BlockingEndpoint endpoint, String host, int port) {
        this.endpoint = endpoint;
        this.driver = endpoint.driver;
        this.connector = new ClientConnector(endpoint, host, port, this);
        this.counters = endpoint.newRequestCounters();
    }

    void begin(Call call, Promise<ReceivedMessage> reply) {
        if (isClosed) throw new IllegalStateException("This client is closed.");
        call.reply = reply;
        BlockingPeer peer = waiting.isEmpty() ? connector.peer() : null;
        if (peer == null) awaitConnection(call);
        else if (!send(call, peer) && !reply.isDone()) call.room = driver.newPromise();
        counters.track(reply, call.timeout, () -> timeoutOf(call));
        reply.whenDone(() -> onEnded(call));
    }

    private void awaitConnection(Call call) {
        if (!hasRoom()) {
            blocked.add(call);
            call.room = driver.newPromise();
        }
        waiting.add(call);
        connector.dial();
    }

    private boolean hasRoom() {
        return waiting.size() - blocked.size() < endpoint.options().queueDepth();
    }

    /** Returns false under back pressure. */
    private boolean send(Call call, BlockingPeer peer) {
        var send = new BlockingSendQueue.Send(call.draft, call.timeout);
        Promise<ReceivedMessage> attempt = driver.newStep();
        try {
            peer.calls.attempt(send, null, attempt);
        } catch (RuntimeException mistake) {
            attempt.abandon();
            throw mistake;
        }
        call.attempt = attempt;
        attempt.whenDone(() -> onAttemptEnded(call, attempt, peer, send.mayHaveLeft()));
        if (send.room == null) call.onWaitOver();
        else send.room.whenDone(call::onWaitOver);
        return send.room == null;
    }

    private void onAttemptEnded(Call call, Promise<ReceivedMessage> attempt, BlockingPeer peer, boolean mayHaveLeft) {
        call.attempt = null;
        if (call.reply.isDone()) return;
        if (!(attempt.failure() instanceof RdmaException failure)) {
            connector.onAnswered();
            call.reply.succeed(Objects.requireNonNull(attempt.result()));
            return;
        }
        boolean isAnswered = failure.kind() == RdmaException.Kind.SERVER_ERROR;
        if (isAnswered) connector.onAnswered();
        boolean isShuttingDown = failure instanceof NotAcceptingException;
        if (isShuttingDown) connector.onShuttingDown(peer);
        boolean isLost = peer.state() != ConnectionState.CONNECTED
                && !isAnswered
                && failure.kind() != RdmaException.Kind.REFUSED;
        call.mayHaveArrived |= isLost && mayHaveLeft;
        boolean mayRepeat = isShuttingDown || (isLost && (!mayHaveLeft || call.isIdempotent));
        if (!mayRepeat || isEnding()) {
            fail(call, failure);
            return;
        }
        lastFailure = failure.getMessage();
        waiting.add(call);
        sendWaiting();
    }

    private boolean isEnding() {
        return isClosed || driver.hasEnded() || endpoint.endpoint.pollGuard.isClosing();
    }

    private void sendWaiting() {
        while (!waiting.isEmpty()) {
            BlockingPeer peer = connector.peer();
            if (peer == null) {
                connector.dial();
                return;
            }
            Call call = waiting.removeFirst();
            blocked.remove(call);
            try {
                var _ = send(call, peer);
            } catch (IllegalArgumentException mistake) {
                call.reply.fail(mistake);
            } catch (RuntimeException mistake) {
                fail(call, QueuedSend.unusableMemory(mistake));
            }
        }
    }

    private void onEnded(Call call) {
        if (call.attempt != null) call.attempt.abandon();
        else if (!waiting.isEmpty() && waiting.remove(call)) blocked.remove(call);
        call.onWaitOver();
        if (!blocked.isEmpty() && hasRoom()) blocked.removeFirst().onWaitOver();
    }

    private RdmaException timeoutOf(Call call) {
        if (call.attempt != null) return BlockingCalls.timedOut(connector, "did not reply", call.timeout);
        String unreachable = "Cannot reach %s within %s".formatted(connector, OptionChecks.time(call.timeout));
        return call.mayHaveArrived
                ? new RdmaException(
                        RdmaException.Kind.TIMED_OUT, "%s to repeat a request. %s".formatted(unreachable, lastFailure))
                : new RdmaException(
                        RdmaException.Kind.UNAVAILABLE,
                        "%s, so the request was not delivered. %s".formatted(unreachable, lastFailure));
    }

    @Override
    public void onConnected() {
        sendWaiting();
    }

    /** A wrong secret, an older release or this end's own limit does not mend by waiting. */
    @Override
    public void onDialFailed(RdmaException cause) {
        lastFailure = cause.getMessage();
        boolean isLasting = switch (cause.kind()) {
            case REFUSED -> !(cause instanceof NotAcceptingException);
            case UNSUPPORTED, EXHAUSTED -> true;
            default -> false;
        };
        if (isLasting || isEnding()) failWaiting(cause);
        else sendWaiting();
    }

    private void failWaiting(RdmaException cause) {
        List.copyOf(waiting).forEach(call -> fail(call, cause));
    }

    /** Two kinds promise the caller that no attempt has been delivered. */
    private static void fail(Call call, RdmaException cause) {
        boolean deniesDelivery =
                cause.kind() == RdmaException.Kind.REFUSED || cause.kind() == RdmaException.Kind.UNAVAILABLE;
        call.reply.fail(
                call.mayHaveArrived && deniesDelivery
                        ? new RdmaException(
                                RdmaException.Kind.DISCONNECTED,
                                "A request was lost with its connection. " + cause.getMessage(),
                                cause)
                        : cause);
    }

    /** Fails the calls that wait for a connection, and returns the connections for the caller to close. */
    List<BlockingPeer> close() {
        isClosed = true;
        failWaiting(new RdmaException(
                RdmaException.Kind.DISCONNECTED, "The client was closed before it reached " + connector + "."));
        return connector.close();
    }
}
