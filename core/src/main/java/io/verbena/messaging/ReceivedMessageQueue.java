package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.internal.runtime.Promise;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** A blocking endpoint's messages that nobody has received yet, and the receivers that wait. Under the driver's lock. */
final class ReceivedMessageQueue {
    private static final long FINISH_CHECK_NANOS = 1_000_000;

    private final Deque<ReceivedMessage> messages = new ArrayDeque<>();
    private final SequencedSet<Promise<Optional<ReceivedMessage>>> receivers = new LinkedHashSet<>();
    private final SequencedSet<Peer> paused = new LinkedHashSet<>();
    private final AtomicInteger unfinished = new AtomicInteger();
    private final Runnable onFinished = unfinished::decrementAndGet;
    private final int depth;
    private final int maxPeers;
    private final long maxBytes;
    private long bytes;
    private int takenWhilePaused;

    /** Large messages hold the pool's buffers, of which replies need some too. */
    ReceivedMessageQueue(EndpointState shared) {
        this.depth = shared.options.inboxDepth();
        this.maxPeers = shared.options.maxPeers();
        this.maxBytes = shared.contextState.arrivals.capacity() / 4;
    }

    /** Whether every message has been received, and closed or answered. Any thread may ask. */
    boolean isFinished() {
        return unfinished.get() == 0;
    }

    /** Waits for that without the driver's lock. An interrupt ends the wait, and is kept. */
    void awaitFinished(Duration timeout) {
        long start = System.nanoTime();
        while (!isFinished()
                && System.nanoTime() - start < NANOSECONDS.convert(timeout)
                && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(FINISH_CHECK_NANOS);
        }
    }

    int size() {
        return messages.size();
    }

    /** It always has room, but then pauses the sender, so that it is never more than one message a peer over its bounds. */
    void add(BlockingPeer sender, Message delivered) {
        var message = new ReceivedMessage(sender, delivered, onFinished);
        unfinished.incrementAndGet();
        if (handToReceiver(message)) return;
        messages.add(message);
        bytes += message.size();
        if (isFull()) pause(delivered.sender());
    }

    private boolean isFull() {
        return messages.size() >= depth || bytes >= maxBytes;
    }

    /** Peers that each leave one message and go would otherwise never be held back. */
    void onConnected(Peer peer) {
        if (messages.size() >= depth + maxPeers) pause(peer);
    }

    void onDisconnected(Peer peer) {
        paused.remove(peer);
    }

    private void pause(Peer peer) {
        if (paused.isEmpty()) takenWhilePaused = 0;
        peer.pause();
        paused.add(peer);
    }

    private boolean handToReceiver(ReceivedMessage message) {
        if (receivers.isEmpty()) return false;
        receivers.getFirst().succeed(Optional.of(message));
        return true;
    }

    void take(Promise<Optional<ReceivedMessage>> receiver, Duration timeout) {
        Optional<ReceivedMessage> message = poll();
        if (message.isPresent()) {
            receiver.succeed(message);
            return;
        }
        receivers.add(receiver);
        receiver.whenDone(() -> receivers.remove(receiver));
        receiver.after(timeout, () -> receiver.succeed(Optional.empty()));
    }

    Optional<ReceivedMessage> poll() {
        ReceivedMessage message = messages.poll();
        if (message == null) return Optional.empty();
        bytes -= message.size();
        if (!paused.isEmpty()) resumeIfDue();
        return Optional.of(message);
    }

    private void resumeIfDue() {
        boolean isHalfEmpty = messages.size() <= depth / 2 && bytes <= maxBytes / 2;
        // Peers that are not paused can keep it more than half full for ever.
        if (!isHalfEmpty && (++takenWhilePaused < depth / 2 || isFull())) return;
        // The first to be resumed can fill it again alone, so the peers take turns at being first.
        paused.addLast(paused.removeFirst());
        paused.forEach(Peer::resume);
        paused.clear();
    }

    /** The endpoint has closed. What it has acknowledged can still be received. */
    void close() {
        try {
            messages.forEach(ReceivedMessage::leavePool);
        } catch (OutOfMemoryError _) {
            // The rest stay in the pool, whose memory is then freed when they have been received and closed.
        }
    }
}
