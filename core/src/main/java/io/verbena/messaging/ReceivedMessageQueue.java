package io.verbena.messaging;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.Promise;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.SequencedSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A blocking endpoint's inbox: unreceived messages, and waiting receivers. Callers hold the driver's lock. */
final class ReceivedMessageQueue implements BlockingDriver.Dispatcher {
    private static final long FINISH_CHECK_NANOS = 1_000_000;

    /** A running caller that has not asked for a message after this many other calls is not going to. */
    private static final int MAX_CALLS_WITHOUT_RECEIVE = 2;

    /** @param buffer where the receiver wants its message, if it has said so */
    private record Receiver(
            Promise<Optional<ReceivedMessage>> promise,
            @Nullable Lease buffer) {}

    private final Deque<ReceivedMessage> messages = new ArrayDeque<>();
    private final SequencedMap<Promise<?>, Receiver> receivers = new LinkedHashMap<>();
    private final SequencedSet<Peer> paused = new LinkedHashSet<>();
    private final AtomicInteger unfinished = new AtomicInteger();
    private final Runnable onFinished = unfinished::decrementAndGet;
    private final int depth;
    private final int maxPeers;
    private final long maxBytes;
    private long bytes;
    private int takenWhilePaused;
    private int waitingFutures;
    private int callsWithoutReceive;

    ReceivedMessageQueue(EndpointState shared) {
        this.depth = shared.options.inboxDepth();
        this.maxPeers = shared.options.maxPeers();
        // Large messages hold the pool's buffers, and replies need some of those too.
        this.maxBytes = shared.contextState.arrivals.capacity() / 4;
    }

    /** Whether every message has been received, and closed or answered. Any thread may ask. */
    boolean isFinished() {
        return unfinished() == 0;
    }

    int unfinished() {
        return unfinished.get();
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

    /** Any thread may ask, for a gauge. */
    int size() {
        return messages.size();
    }

    /** A full queue still takes the message, but pauses its sender, so it exceeds its bounds by one message a peer. */
    void add(BlockingPeer sender, Message delivered) {
        var message = new ReceivedMessage(sender, delivered, onFinished);
        unfinished.incrementAndGet();
        messages.add(message);
        bytes += message.size();
        if (waitingFutures > 0 || delivered.isInBlock() || isFull()) dispatchAll();
        if (isFull()) pause(delivered.sender());
    }

    /** Makes a message that has been taken, and is not finished, the next one again. */
    void putBack(ReceivedMessage message) {
        messages.addFirst(message);
        bytes += message.size();
        dispatchAll();
    }

    /** See {@link EndpointState#waitingBuffer}. {@link #add} gives a large message to that receiver at once. */
    @Nullable
    Lease waitingBuffer(long size) {
        dispatchAll();
        Lease buffer = receivers.isEmpty() ? null : receivers.firstEntry().getValue().buffer;
        return buffer != null && size <= buffer.size() ? buffer : null;
    }

    /**
     * Waking a parked receiver costs more than answering a small request. So the polling caller is served first, and
     * other messages stay queued for a moment if that caller is likely to come for them.
     */
    @Override
    public void dispatch(@Nullable Promise<?> polling, int maxOthers) {
        if (messages.isEmpty() || receivers.isEmpty()) return;
        Receiver running = polling == null ? null : receivers.get(polling);
        if (running != null) handOver(running.promise);
        else if (polling != null && polling.isDone()) callsWithoutReceive++;
        int left = callsWithoutReceive > MAX_CALLS_WITHOUT_RECEIVE ? Integer.MAX_VALUE : maxOthers;
        // The newest receiver is the likeliest not to have parked yet.
        for (; left > 0 && !messages.isEmpty() && !receivers.isEmpty(); left--)
            handOver(receivers.lastEntry().getValue().promise);
    }

    private void dispatchAll() {
        while (!messages.isEmpty() && !receivers.isEmpty())
            handOver(receivers.firstEntry().getValue().promise);
    }

    private void handOver(Promise<Optional<ReceivedMessage>> receiver) {
        Optional<ReceivedMessage> message = Optional.of(messages.element());
        receivers.remove(receiver);
        removeFirst();
        receiver.succeed(message);
        resumeIfDue();
    }

    private void removeFirst() {
        bytes -= messages.remove().size();
        callsWithoutReceive = 0;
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
    Promise<Optional<ReceivedMessage>> take(
            BlockingDriver driver, @Nullable Lease buffer, boolean isFuture, Duration timeout) {
        ReceivedMessage message = messages.peek();
        if (message != null) {
            // The message leaves the queue only once nothing can run out of memory, or it would be lost.
            Promise<Optional<ReceivedMessage>> taken = driver.succeeded(Optional.of(message));
            removeFirst();
            resumeIfDue();
            return taken;
        }
        Promise<Optional<ReceivedMessage>> promise = driver.newPromise();
        receivers.put(promise, new Receiver(promise, buffer));
        if (isFuture) waitingFutures++;
        promise.whenDone(() -> {
            receivers.remove(promise);
            if (isFuture) waitingFutures--;
        });
        promise.onTimeout(timeout, () -> {
            dispatchAll();
            promise.succeed(Optional.empty());
        });
        return promise;
    }

    private void resumeIfDue() {
        if (paused.isEmpty()) return;
        boolean isHalfEmpty = messages.size() <= depth / 2 && bytes <= maxBytes / 2;
        // Peers that are not paused can keep the queue more than half full for ever.
        if (!isHalfEmpty && (++takenWhilePaused < depth / 2 || isFull())) return;
        // The first peer to be resumed can fill the queue alone, so the peers take turns at being first.
        paused.addLast(paused.removeFirst());
        for (Peer peer : paused) {
            if (!(peer.attachment() instanceof BlockingPeer held && held.replyBacklog.isHoldingPeer())) peer.resume();
        }
        paused.clear();
    }

    /** Copies the messages out of the pool when the endpoint has closed. They were acknowledged, so they must stay. */
    void close() {
        dispatchAll();
        try {
            messages.forEach(ReceivedMessage::leavePool);
        } catch (OutOfMemoryError _) {
            // The rest stay in the pool, whose memory is then freed when they have been received and closed.
        }
    }
}
