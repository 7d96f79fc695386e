package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A blocking peer's sends and requests that have not ended. Under the driver's lock. */
final class PendingCalls {
    private final Peer peer;
    private final PendingSends messages;
    private final PendingSends replies;
    private final Map<UUID, PendingRequest> requests = new HashMap<>();

    PendingCalls(Peer peer) {
        this.peer = peer;
        this.messages = new PendingSends(peer);
        this.replies = new PendingSends(peer);
    }

    void send(Draft draft, Duration timeout, Promise<Long> taken, Promise<Long> result) {
        PendingSends flow = peer.session.takesReplyFlow(draft) ? replies : messages;
        flow.begin(new PendingSends.Send(draft, result, taken, result::succeed), timeout, "did not take a message");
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
        requests.put(id, new PendingRequest(peer.session, id, reply, buffer));
        reply.whenDone(() -> requests.remove(id));

        messages.begin(new PendingSends.Send(draft, reply, taken, _ -> {}), timeout, "did not reply");
    }

    void onResult(long handle, @Nullable RdmaException failure) {
        (MessageSender.isOfReplyFlow(handle) ? replies : messages).onResult(handle, failure);
    }

    void offerWaiting() {
        replies.offerWaiting();
        messages.offerWaiting();
    }

    boolean awaits(Message reply) {
        return requests.containsKey(reply.id());
    }

    /** A reply that nobody waits for any more is dropped. */
    void onReply(Message reply, BlockingPeer sender) {
        PendingRequest request = requests.get(reply.id());
        if (request != null) request.onReply(reply, sender);
    }

    @Nullable
    Lease bufferFor(Message announcedReply) {
        PendingRequest request = requests.get(announcedReply.id());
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
