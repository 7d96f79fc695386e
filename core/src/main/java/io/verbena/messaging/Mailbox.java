package io.verbena.messaging;

import io.verbena.link.Promise;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.Set;

/** A blocking endpoint's messages that nobody has received yet, and the receivers that wait. Under the driver's lock. */
final class Mailbox {
    private final Deque<ReceivedMessage> messages = new ArrayDeque<>();
    private final SequencedSet<Promise<Optional<ReceivedMessage>>> receivers = new LinkedHashSet<>();
    private final Set<Peer> paused = new LinkedHashSet<>();
    private final int depth;
    private final int mostPeers;
    private final long mostBytes;
    private long bytes;

    /** Large messages hold the pool's buffers, of which replies need some too. */
    Mailbox(EndpointOptions options, long mostBytes) {
        this.depth = options.inboxDepth();
        this.mostPeers = options.maxPeers();
        this.mostBytes = mostBytes;
    }

    /** It always has room, but then pauses the sender, so that it is never more than one message a peer over its bounds. */
    void add(ReceivedMessage message, Peer sender) {
        if (handToReceiver(message)) return;
        messages.add(message);
        bytes += message.size();
        if (messages.size() >= depth || bytes >= mostBytes) pause(sender);
    }

    /** Peers that each leave one message and go would otherwise never be held back. */
    void onConnected(Peer peer) {
        if (messages.size() >= depth + mostPeers) pause(peer);
    }

    void onDisconnected(Peer peer) {
        paused.remove(peer);
    }

    private void pause(Peer peer) {
        peer.pause();
        paused.add(peer);
    }

    private boolean handToReceiver(ReceivedMessage message) {
        if (receivers.isEmpty()) return false;
        receivers.getFirst().succeed(Optional.of(message));
        return true;
    }

    void take(Promise<Optional<ReceivedMessage>> receiver, Duration timeout) {

        ReceivedMessage message = messages.poll();
        if (message == null) {
            receivers.add(receiver);
            receiver.whenDone(() -> receivers.remove(receiver));
            receiver.after(timeout, () -> receiver.succeed(Optional.empty()));
            return;
        }
        bytes -= message.size();
        receiver.succeed(Optional.of(message));
        if (messages.size() > depth / 2 || bytes > mostBytes / 2) return;
        paused.forEach(Peer::resume);
        paused.clear();
    }

    /** Returns how many messages were never received. */
    int close() {

        int left = messages.size();
        messages.forEach(ReceivedMessage::close);
        messages.clear();
        return left;
    }
}
