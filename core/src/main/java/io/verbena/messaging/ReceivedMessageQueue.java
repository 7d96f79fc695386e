package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.runtime.PromiseQueue;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** A blocking endpoint's inbox: unreceived messages, and waiting receivers. Callers hold the driver's lock. */
final class ReceivedMessageQueue {
    private static final long FINISH_CHECK_NANOS = 1_000_000;

    private final Deque<ReceivedMessage> messages = new ArrayDeque<>();
    private final PromiseQueue<Optional<ReceivedMessage>> receivers = new PromiseQueue<>();
    private final SequencedSet<Peer> paused = new LinkedHashSet<>();
    private final AtomicInteger unfinished = new AtomicInteger();
    private final Runnable onFinished = unfinished::decrementAndGet;
    private final int depth;
    private final int maxPeers;
    private final long maxBytes;
    private long bytes;
    private int takenWhilePaused;

    ReceivedMessageQueue(EndpointState shared) {
        this.depth = shared.options.inboxDepth();
        this.maxPeers = shared.options.maxPeers();
        // Large messages hold the pool's buffers, and replies need some of those too.
        this.maxBytes = shared.contextState.arrivals.capacity() / 4;
    }

    /** Whether every message has been received, and closed or answered. Any thread may ask. */
    boolean isFinished() {
        return unfinished.get() == 0;
    }

    /** Waits for {@link #isFinished}, without the driver's lock. An interrupt ends the wait, and is kept. */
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

    /** A full queue still takes the message, but pauses its sender, so it exceeds its bounds by one message a peer. */
    void add(BlockingPeer sender, Message delivered) {
        var message = new ReceivedMessage(sender, delivered, onFinished);
        unfinished.incrementAndGet();
        if (receivers.succeedFirst(Optional.of(message))) return;
        messages.add(message);
        bytes += message.size();
        if (isFull()) pause(delivered.sender());
    }

    private boolean isFull() {
        return messages.size() >= depth || bytes >= maxBytes;
    }

    /** Pauses a new peer at once if need be, or peers that each leave one message and go would never be held back. */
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

    /** A message that has been queued can be taken even after the driver has ended. */
    Promise<Optional<ReceivedMessage>> take(BlockingDriver driver, Duration timeout) {
        ReceivedMessage message = messages.peek();
        if (message != null) {
            // The message leaves the queue only once nothing can run out of memory, or it would be lost.
            Promise<Optional<ReceivedMessage>> taken = driver.succeeded(Optional.of(message));
            bytes -= messages.remove().size();
            if (!paused.isEmpty()) resumeIfDue();
            return taken;
        }
        Promise<Optional<ReceivedMessage>> receiver = driver.newPromise();
        receivers.add(receiver);
        receiver.onTimeout(timeout, () -> receiver.succeed(Optional.empty()));
        return receiver;
    }

    private void resumeIfDue() {
        boolean isHalfEmpty = messages.size() <= depth / 2 && bytes <= maxBytes / 2;
        // Peers that are not paused can keep the queue more than half full for ever.
        if (!isHalfEmpty && (++takenWhilePaused < depth / 2 || isFull())) return;
        // The first peer to be resumed can fill the queue alone, so the peers take turns at being first.
        paused.addLast(paused.removeFirst());
        paused.forEach(Peer::resume);
        paused.clear();
    }

    /** Copies the messages out of the pool when the endpoint has closed. They were acknowledged, so they must stay. */
    void close() {
        try {
            messages.forEach(ReceivedMessage::leavePool);
        } catch (OutOfMemoryError _) {
            // The rest stay in the pool, whose memory is then freed when they have been received and closed.
        }
    }
}
