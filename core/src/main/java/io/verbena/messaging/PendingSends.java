package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Queue;
import java.util.SequencedSet;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A blocking peer's sends in one flow that have no result yet. Under the driver's lock. */
final class PendingSends {
    /** One send. {@code taken} is kept when the peer has accepted it, and {@code onSent} hears of its success. */
    static final class Send {
        final Draft draft;
        final Promise<?> outcome;
        final Promise<Long> taken;
        final LongConsumer onSent;
        long handle = Peer.BACK_PRESSURED;
        boolean hasResult;

        Send(Draft draft, Promise<?> outcome, Promise<Long> taken, LongConsumer onSent) {
            this.draft = draft;
            this.outcome = outcome;
            this.taken = taken;
            this.onSent = onSent;
        }
    }

    private final Peer peer;
    /** Each has a blocked caller, which bounds them. */
    private final SequencedSet<Send> waiting = new LinkedHashSet<>();
    /** Results come in this order. */
    private final Queue<Send> accepted = new ArrayDeque<>(1);

    PendingSends(Peer peer) {
        this.peer = peer;
    }

    void begin(Send send, Duration timeout, String complaint) {
        send.outcome.whenDone(() -> forget(send));
        send.outcome.after(
                timeout,
                () -> send.outcome.fail(new RdmaException(
                        RdmaException.Kind.TIMED_OUT,
                        "%s %s within %s. It may be slow or stuck; check it, or allow longer."
                                .formatted(peer, complaint, OptionChecks.time(timeout)))));
        // Back pressure may let it wait. Memory that cannot be sent is the caller's mistake, and thrown to the caller.
        if (!waiting.isEmpty() || !offer(send)) waiting.add(send);
    }

    /** Returns false under back pressure. */
    private boolean offer(Send send) {
        try {
            send.handle = peer.trySend(send.draft);
        } catch (RdmaException failure) {
            send.outcome.fail(failure);
            return true;
        }
        if (send.handle == Peer.BACK_PRESSURED) return false;
        accepted.add(send);
        send.taken.succeed(send.handle);
        return true;
    }

    /** The caller gets its memory back, so the endpoint must stop reading it. */
    private void forget(Send send) {
        waiting.remove(send);
        send.taken.succeed(send.handle);
        if (send.handle == Peer.BACK_PRESSURED || send.hasResult) return;
        // A request can be answered before it has arrived whole, if the peer knows its id.
        RdmaException failure = send.outcome.failure();
        peer.session.withdraw(
                send.handle,
                failure != null ? failure : new RdmaException(RdmaException.Kind.REFUSED, "It has been answered."));
    }

    void onResult(long handle, @Nullable RdmaException failure) {
        Send send = accepted.remove();
        send.hasResult = true;
        if (failure == null) send.onSent.accept(handle);
        else send.outcome.fail(failure);
    }

    void offerWaiting() {
        while (!waiting.isEmpty()) {
            Send send = waiting.getFirst();
            try {
                if (!offer(send)) return;
            } catch (RuntimeException mistake) {
                send.outcome.fail(new RdmaException(
                        RdmaException.Kind.REFUSED,
                        "A message's memory could not be used: " + mistake.getMessage(),
                        mistake));
            }
            waiting.remove(send);
        }
    }
}
