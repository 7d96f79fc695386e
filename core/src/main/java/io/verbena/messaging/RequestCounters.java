package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Promise;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Counts and times the requests of a peer, of a client or of a whole endpoint. */
final class RequestCounters {
    static final CounterSchema<RequestCounters> COUNTERS = CounterSchema.<RequestCounters>empty()
            .count("requests.sent", "Requests that callers have made", it -> it.sent)
            .count("requests.failed", "Requests that ended in a failure, errors and timeouts included", it -> it.failed)
            .count("requests.timed_out", "Requests that had no reply by their deadline", it -> it.timedOut)
            .count(
                    "requests.cancelled",
                    "Requests whose callers cancelled them or were interrupted",
                    it -> it.cancelled)
            .level("requests.outstanding", "Requests that wait for their replies", it -> it.outstanding);

    private final ContextState contextState;
    private final @Nullable RequestCounters endpointTotals;
    private @Nullable Runnable onIdle;
    private long sent;
    private long failed;
    private long timedOut;
    private long cancelled;
    private long outstanding;

    RequestCounters(ContextState contextState, @Nullable RequestCounters endpointTotals) {
        this.contextState = contextState;
        this.endpointTotals = endpointTotals;
    }

    /** Counts a request, and fails it at its deadline. Hold the driver's lock. */
    void track(Promise<ReceivedMessage> reply, Duration timeout, Supplier<RdmaException> timeoutFailure) {
        onSent();
        reply.onTimeout(timeout, () -> {
            onTimedOut();
            reply.fail(timeoutFailure.get());
        });
        reply.whenDone(() -> onEnded(reply));
    }

    private void onSent() {
        sent++;
        outstanding++;
        if (endpointTotals != null) endpointTotals.onSent();
    }

    private void onTimedOut() {
        timedOut++;
        if (endpointTotals != null) endpointTotals.onTimedOut();
    }

    private void onEnded(Promise<?> reply) {
        if (reply.isAbandoned()) cancelled++;
        else if (reply.failure() != null) failed++;
        if (--outstanding == 0 && onIdle != null) onIdle.run();
        if (endpointTotals != null) endpointTotals.onEnded(reply);
    }

    /** Runs the action once no request is outstanding. Hold the driver's lock. */
    void whenIdle(Runnable action) {
        if (outstanding == 0) action.run();
        else onIdle = action;
    }

    /** Awaits the reply, and reports its latency on the caller's thread, since the driver runs no code of users. */
    ReceivedMessage await(Promise<ReceivedMessage> reply, long startedAt) throws InterruptedException {
        try {
            return reply.await();
        } finally {
            if (!contextState.requestLatency.isEmpty()) recordLatency(startedAt);
        }
    }

    CompletableFuture<ReceivedMessage> future(Promise<ReceivedMessage> reply, long startedAt) {
        CompletableFuture<ReceivedMessage> future = reply.future();
        if (!contextState.requestLatency.isEmpty()) {
            var _ = future.whenComplete((_, _) -> recordLatency(startedAt));
        }
        return future;
    }

    private void recordLatency(long startedAt) {
        contextState.requestLatency.record(contextState.platform.nanoTime() - startedAt);
    }
}
