package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.Lease;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A blocking peer's sends and requests that have not ended. Callers hold the driver's lock. */
final class BlockingCalls {
    private final Peer peer;
    private final BlockingSendQueue messages;
    private final BlockingSendQueue replies;
    private final Map<UUID, BlockingRequest> requests = new HashMap<>();

    BlockingCalls(BlockingDriver driver, Peer peer) {
        this.peer = peer;
        this.messages = new BlockingSendQueue(driver, peer);
        this.replies = new BlockingSendQueue(driver, peer);
    }

    void send(BlockingSendQueue.Send send, Promise<Long> result) {
        BlockingSendQueue flow = peer.session.takesReplyFlow(send.draft) ? replies : messages;
        flow.begin(send, result, result::succeed, "did not take a message");
        peer.session.expectAcknowledgement();
    }

    void request(BlockingSendQueue.Send send, @Nullable Lease buffer, Promise<ReceivedMessage> reply) {
        var id = new UUID(send.draft.idHigh, send.draft.idLow);
        if (requests.containsKey(id)) {
            throw new IllegalArgumentException(
                    "A request with the id %s is under way. Leave the id out.".formatted(id));
        }
        var request = new BlockingRequest(peer.session, id, reply, buffer);
        messages.begin(send, reply, _ -> {}, "did not reply");
        requests.put(id, request);
        reply.whenDone(() -> requests.remove(id));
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
