package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.link.Promise;
import io.verbena.site.Bounds;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.SequencedSet;
import java.util.UUID;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A blocking peer's sends and requests that have not ended. Under the driver's lock. */
final class Outstanding {
    /** One send. {@code taken} is kept when the peer has accepted it, and {@code onSent} hears of its success. */
    private static final class Send {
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
    private final Queue<Send> accepted = new ArrayDeque<>();

    private final Map<UUID, Request> requests = new HashMap<>();

    Outstanding(Peer peer) {
        this.peer = peer;
    }

    void send(Draft draft, Duration timeout, Promise<Long> taken, Promise<Long> result) {
        begin(new Send(draft, result, taken, result::succeed), timeout, "did not take a message");
    }

    void request(
            Draft draft,
            @Nullable Lease buffer,
            Duration timeout,
            Promise<Long> taken,
            Promise<ReceivedMessage> reply) {
        var id = new UUID(draft.idHigh, draft.idLow);
        if (requests.containsKey(id)) {
            throw new IllegalArgumentException(
                    "A request with the id %s is under way. Leave the id out.".formatted(id));
        }
        requests.put(id, new Request(reply, buffer));
        reply.whenDone(() -> requests.remove(id));

        begin(new Send(draft, reply, taken, _ -> {}), timeout, "did not reply");
    }

    private void begin(Send send, Duration timeout, String complaint) {
        send.outcome.whenDone(() -> forget(send));
        send.outcome.after(
                timeout,
                () -> send.outcome.fail(new RdmaException(
                        RdmaException.Kind.TIMED_OUT,
                        "%s %s within %s. It may be slow or stuck; check it, or allow longer."
                                .formatted(peer, complaint, Bounds.time(timeout)))));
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
        RdmaException failure = send.outcome.failure();
        if (failure != null && send.handle != Peer.BACK_PRESSURED && !send.hasResult) {
            peer.session.outbox.withdraw(send.handle, failure);
        }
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

    /** A reply that nobody waits for any more is dropped. */
    void onReply(Message reply, BlockingPeer sender) {
        Request request = requests.get(reply.id());
        if (request != null) request.onReply(reply, sender);
    }

    @Nullable
    Lease bufferFor(Message announcedReply) {
        Request request = requests.get(announcedReply.id());
        return request == null ? null : request.bufferFor(announcedReply);
    }

    void onDisconnected() {
        offerWaiting();
        RdmaException cause = peer.failure()
                .orElseGet(() -> new RdmaException(
                        RdmaException.Kind.DISCONNECTED,
                        "The connection to " + peer + " was closed before the reply came."));
        List.copyOf(requests.values()).forEach(request -> request.reply.fail(cause));
    }
}
