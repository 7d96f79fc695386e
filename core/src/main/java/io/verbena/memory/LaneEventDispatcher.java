package io.verbena.memory;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.BiasedLock;
import io.verbena.verbs.CompletionQueue;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Hands a lane's events to its handler, on the lane's thread. All pending events are taken at once, so that the handler
 * runs without the lane's lock.
 */
final class LaneEventDispatcher {
    long failures;
    long immediates;
    long breaks;

    /**
     * The events being delivered. Filled under the lane's lock. Events beyond a poll's limit stay for the next poll.
     */
    final LaneEventQueue taken = new LaneEventQueue();

    private final LaneState state;
    private final OperationSubmitter submitter;
    private volatile @Nullable Poller ownPoller;

    LaneEventDispatcher(LaneState state, OperationSubmitter submitter) {
        this.state = state;
        this.submitter = submitter;
    }

    int poll(LaneHandler handler, int limit) {
        if (limit <= 0) throw new IllegalArgumentException("The limit must be at least 1, not " + limit + ".");
        if (taken.size() == 0 && !take(limit)) throw closed();
        int delivered = 0;
        for (; delivered < limit && taken.size() > 0; delivered++) deliver(taken.take(), handler);
        return delivered;
    }

    /** Delivers every event that a closed lane has left. */
    void deliverRemaining(LaneHandler handler) {
        while (taken.size() > 0 || take(1)) deliver(taken.take(), handler);
    }

    /** Returns false if the lane has closed and has no event left. */
    private boolean take(int limit) {
        LaneState shared = state;
        BiasedLock lock = shared.lock;
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!shared.isClosed) shared.pollCompletions(limit);
            if (shared.pending.size() > 0) shared.pending.moveTo(taken);
            shared.repostReceives();
            return !shared.isClosed || taken.size() > 0;
        } finally {
            lock.unlock(ticket);
        }
    }

    private static IllegalStateException closed() {
        return new IllegalStateException("This lane is closed.");
    }

    private void deliver(int event, LaneHandler handler) {
        switch (taken.kind(event)) {
            case LaneEventQueue.COMPLETED -> handler.onCompleted(taken.node(event), taken.first(event));
            case LaneEventQueue.ATOMIC -> handler.onAtomic(taken.node(event), taken.first(event), taken.second(event));
            case LaneEventQueue.IMMEDIATE -> {
                immediates++;
                handler.onImmediate(taken.node(event), (int) taken.first(event), taken.second(event));
            }
            case LaneEventQueue.FAILED -> {
                failures++;
                handler.onFailed((OperationFailure) Objects.requireNonNull(taken.failure(event)));
            }
            default -> deliverChange(event, handler);
        }
    }

    private void deliverChange(int event, LaneHandler handler) {
        int node = taken.node(event);
        RdmaException cause = taken.failure(event);
        if (cause == null) {
            handler.onConnected(node, taken.second(event));
            return;
        }
        long breaksReported = taken.first(event);
        if (taken.second(event) != 0) taken.putBackWithoutFailure();
        breaks++;
        state.locked(() -> submitter.peerOf(node).acknowledge(breaksReported));
        handler.onBroken(node, cause);
    }

    int await(LaneHandler handler, int limit, Duration timeout) throws InterruptedException {
        int delivered = poll(handler, limit);
        if (delivered > 0) return delivered;
        Platform platform = state.resources.contextState.platform;
        boolean waitsForRoom = submitter.wasRefused;
        long nanos = NANOSECONDS.convert(timeout);
        long start = platform.nanoTime();
        for (long left = nanos;
                delivered == 0 && left > 0 && waitsForRoom == submitter.wasRefused;
                left = nanos - (platform.nanoTime() - start)) {
            sleep(left);
            delivered = poll(handler, limit);
        }
        return delivered;
    }

    private void sleep(long nanos) throws InterruptedException {
        try {
            ownPoller().awaitNanos(nanos);
        } catch (IllegalStateException failure) {
            // Another thread has closed the lane, which may have left events for the next poll.
            if (!state.isClosed) throw failure;
        }
    }

    private Poller ownPoller() {
        Poller poller = ownPoller;
        if (poller != null) return poller;
        poller = state.resources.contextState.platform.pollers().get();
        ownPoller = poller;
        try {
            var _ = join(poller);
        } catch (IllegalStateException closed) {
            poller.close();
            throw closed;
        }
        return poller;
    }

    Poller.Membership join(Poller poller) {
        BiasedLock.Ticket ticket = state.lock.lock();
        try {
            if (state.isClosed) throw closed();
            state.pollers.removeIf(old -> !old.isOpen());
            Poller.Membership membership = poller.add(this::prepareToSleep);
            membership.include(state.channel.join(poller));
            state.pollers.add(membership);
            return membership;
        } finally {
            state.lock.unlock(ticket);
        }
    }

    /** The completion queue is armed and emptied under the lock, because the background loop polls it too. */
    private long prepareToSleep() {
        BiasedLock.Ticket ticket = state.lock.lock();
        try {
            if (state.isClosed || taken.size() > 0) return 0;
            CompletionQueue fired;
            do fired = state.channel.poll();
            while (fired != null);
            state.completions.arm();
            state.pollCompletions();
            if (state.pending.size() > 0) return 0;
            state.repostReceives();
            if (!submitter.wasRefused || !state.hasProgressed) return Long.MAX_VALUE;
            submitter.wasRefused = false;
            return 0;
        } finally {
            state.lock.unlock(ticket);
        }
    }

    void close() {
        Poller poller = ownPoller;
        if (poller != null) poller.close();
    }
}
