package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.ConnectionState;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * The replies that a {@link RequestServer} has for one peer, and that the peer has not taken yet. No handler waits for
 * them. While they pile up, the peer is paused and its requests are set aside, so that a caller that takes no replies
 * holds up only itself, and costs bounded memory. The driver's lock guards it.
 */
final class ReplyBacklog {
    private static final long MAX_BYTES = 8 << 20;

    private final Peer peer;
    private final BlockingCalls calls;
    private final ReceivedMessageQueue inbox;
    private final Deque<ReceivedMessage> setAside = new ArrayDeque<>(1);
    private int replies;
    private int repliesWithoutRoom;
    private long bytes;

    /** This is false while a request may be handled without asking {@link #admit}. Any thread may read it. */
    volatile boolean needsAdmission;

    ReplyBacklog(Peer peer, BlockingCalls calls, ReceivedMessageQueue inbox) {
        this.peer = peer;
        this.calls = calls;
        this.inbox = inbox;
    }

    /** Sends the reply, and then closes the request. If the peer refuses the reply, it gets an error instead. */
    void send(BlockingSendQueue.Send reply, ReceivedMessage request) {
        long size = reply.draft.size();
        Promise<Long> result = calls.sendUnawaited(reply);
        replies++;
        bytes += size;
        if (reply.room != null) {
            repliesWithoutRoom++;
            reply.room.whenDone(() -> {
                repliesWithoutRoom--;
                update();
            });
        }
        result.whenDone(() -> {
            replies--;
            bytes -= size;
            if (!(result.failure() instanceof RdmaException failure && tryError(reply, failure, request)))
                request.close();
            update();
        });
        update();
    }

    /** An error can be too large for the caller as well, and then goes without its reason. */
    private boolean tryError(BlockingSendQueue.Send failed, RdmaException failure, ReceivedMessage request) {
        boolean wasError = (failed.draft.flags & RecordFormat.ERROR) != 0;
        if (failure.kind() != RdmaException.Kind.REFUSED || peer.state() != ConnectionState.CONNECTED) return false;
        if (wasError && failed.draft.size() == 0) return false;
        String reason = wasError ? "" : "The reply was refused. " + failure.getMessage();
        send(new BlockingSendQueue.Send(new Draft().errorReplyTo(request.id(), reason), failed.timeout), request);
        return true;
    }

    /** One reply of any size never counts as too much, so that the next handler can run while it travels. */
    private boolean isFull() {
        return !peer.state().hasEnded() && (repliesWithoutRoom > 0 || (replies > 1 && bytes >= MAX_BYTES));
    }

    boolean isHoldingPeer() {
        return !setAside.isEmpty();
    }

    /** Returns whether the request may be handled now. If not, it comes to the inbox again later. */
    boolean admit(ReceivedMessage request) {
        boolean isAdmitted = !isFull();
        if (!isAdmitted) {
            setAside.add(request);
            peer.pause();
        }
        update();
        return isAdmitted;
    }

    /** Requests go back one at a time, each when the previous one has been admitted, since few may fill the backlog again. */
    private void update() {
        boolean isFull = isFull();
        if (!isFull && isHoldingPeer()) {
            ReceivedMessage next = setAside.remove();
            if (!isHoldingPeer()) peer.resume();
            inbox.putBack(next);
        }
        boolean isNeeded = isFull || isHoldingPeer();
        if (needsAdmission != isNeeded) needsAdmission = isNeeded;
    }

    void onDisconnected() {
        while (isHoldingPeer()) inbox.putBack(setAside.removeLast());
    }
}
