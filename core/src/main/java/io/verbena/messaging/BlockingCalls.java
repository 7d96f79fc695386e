package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A blocking peer's sends and requests that have not ended. Callers hold the driver's lock. */
final class BlockingCalls {
    final InboundRequests inbound;
    final RequestCounters counters;

    private final BlockingDriver driver;
    private final Peer peer;
    private final BlockingSendQueue messages;
    private final BlockingSendQueue replies;
    private final Map<UUID, BlockingRequest> requests = new HashMap<>();

    BlockingCalls(BlockingEndpoint endpoint, Peer peer) {
        this.driver = endpoint.driver;
        this.peer = peer;
        this.messages = new BlockingSendQueue(driver, peer);
        this.replies = new BlockingSendQueue(driver, peer);
        this.inbound = new InboundRequests(driver, peer, endpoint.endpoint.shared.loop);
        this.counters = endpoint.newRequestCounters();
    }

    /** @param what the thing that the peer has failed to do */
    static RdmaException timedOut(Object peer, String what, Duration timeout) {
        return new RdmaException(
                RdmaException.Kind.TIMED_OUT,
                "%s %s within %s. It may be slow or stuck; check it, or allow longer."
                        .formatted(peer, what, OptionChecks.time(timeout)));
    }

    void send(BlockingSendQueue.Send send, Promise<Long> result) {
        begin(send, result);
        startTimeout(send, result);
        peer.session.expectAcknowledgement();
    }

    private void begin(BlockingSendQueue.Send send, Promise<Long> result) {
        BlockingSendQueue flow = peer.session.takesReplyFlow(send.draft) ? replies : messages;
        flow.begin(send, result, result::succeed);
        if ((send.draft.flags & RecordFormat.REPLY) != 0) inbound.onAnswered(send.draft.id());
    }

    private void startTimeout(BlockingSendQueue.Send send, Promise<Long> result) {
        result.onTimeout(send.timeout, () -> result.fail(timedOut(peer, "did not take a message", send.timeout)));
    }

    /** Like {@link #send}, for a sender that does not wait, and so needs no prompt acknowledgement. */
    Promise<Long> sendUnawaited(BlockingSendQueue.Send send) {
        Promise<Long> result = driver.newPromise();
        begin(send, result);
        // A small message that has been queued holds no memory of the sender's, so a timeout would free nothing.
        if (send.room != null || send.draft.size() > Endpoint.EAGER_BYTES) startTimeout(send, result);
        return result;
    }

    void request(BlockingSendQueue.Send send, @Nullable Lease buffer, Promise<ReceivedMessage> reply) {
        attempt(send, buffer, reply);
        counters.track(reply, send.timeout, () -> timedOut(peer, "did not reply", send.timeout));
    }

    /** Like {@link #request}, for a caller that keeps the deadline and the counts itself. */
    void attempt(BlockingSendQueue.Send send, @Nullable Lease buffer, Promise<ReceivedMessage> reply) {
        UUID id = send.draft.id();
        if (requests.containsKey(id)) {
            throw new IllegalArgumentException(
                    "A request with the id %s is under way. Leave the id out.".formatted(id));
        }
        var request = new BlockingRequest(peer.session, id, reply, buffer);
        peer.session.forgetCancellation(id);
        messages.begin(send, reply, _ -> {
            request.isDelivered = true;
            cancelIfGivenUp(id, request);
        });
        requests.put(id, request);
        reply.whenDone(() -> {
            requests.remove(id);
            cancelIfGivenUp(id, request);
        });
    }

    /** The notice waits until the request has been delivered, which it could otherwise overtake. */
    private void cancelIfGivenUp(UUID id, BlockingRequest request) {
        if (request.isDelivered && request.reply.isDone() && !request.isAnswered && !requests.containsKey(id))
            peer.session.cancelRequest(id);
    }

    void onResult(long handle, @Nullable RdmaException failure) {
        (MessageSender.isOfReplyFlow(handle) ? replies : messages).onResult(handle, failure);
    }

    void retryWaiting() {
        replies.retryWaiting();
        messages.retryWaiting();
    }

    boolean awaits(Message reply) {
        return requests.containsKey(reply.id());
    }

    /** A reply that nobody waits for any more is dropped. */
    void onReply(Message reply, BlockingPeer sender) {
        BlockingRequest request = requests.get(reply.id());
        if (request != null) request.onReply(reply, sender);
    }

    @Nullable
    Lease bufferFor(Message announcedReply) {
        BlockingRequest request = requests.get(announcedReply.id());
        return request == null ? null : request.bufferFor(announcedReply);
    }

    void onDisconnected() {
        retryWaiting();
        RdmaException cause = peer.failure()
                .orElseGet(() -> new RdmaException(
                        RdmaException.Kind.DISCONNECTED,
                        "The connection to " + peer + " was closed before the reply came."));
        List.copyOf(requests.values()).forEach(request -> request.reply.fail(cause));
    }
}
