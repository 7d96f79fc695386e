package io.verbena.memory;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.GracefulClose;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Platform;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Closes a lane: lets the operations finish, stops the queue pairs, and waits for the device to flush them. Every
 * operation and every immediate then has its event, and the device uses no buffer any more. One thread at a time.
 */
final class LaneCloser {
    private static final long POLL_NANOS = 100_000;

    /** How many immediates nobody had polled when the lane closed. */
    long unpolledImmediates;

    private final LaneState state;
    private final LaneEventQueue taken;
    private final Platform platform;
    private final BooleanSupplier isAborting;

    /** The closing thread runs the deadline itself, because the node's background loop may have failed. */
    private final EventLoop loop;

    private final GracefulClose deadline;
    private final List<LaneConnection> working = new ArrayList<>();
    private List<Integer> unconfirmed = List.of();
    private boolean hasTimedOut;
    private boolean isDone;
    private boolean isInterrupted;

    LaneCloser(LaneState state, LaneEventQueue taken, BooleanSupplier isAborting) {
        this.state = state;
        this.taken = taken;
        this.platform = state.resources.contextState.platform;
        this.isAborting = isAborting;
        this.loop = new EventLoop(platform);
        this.deadline = new GracefulClose(
                loop,
                state.resources.context.options().peerTimeout(),
                this::progress,
                () -> {},
                () -> hasTimedOut = true);
    }

    void run() {
        state.locked(() -> {
            state.isClosing = true;
            state.peers.stream()
                    .filter(peer -> peer.isUp)
                    .forEach(peer -> working.add(Objects.requireNonNull(peer.connection)));
            deadline.start();
        });
        try (Poller poller = platform.pollers().get()) {
            for (state.locked(this::drain); !isDone; state.locked(this::drain)) pause(poller);
            state.locked(state::stop);
            for (state.locked(this::flush); !isDone; state.locked(this::flush)) pause(poller);
        } finally {
            state.locked(this::finish);
            if (isInterrupted) Thread.currentThread().interrupt();
        }
    }

    private void pause(Poller poller) {
        try {
            poller.awaitNanos(POLL_NANOS);
        } catch (InterruptedException _) {
            isInterrupted = true;
        }
    }

    private void drain() {
        isDone = isInterrupted || isAborting.getAsBoolean() || state.drain() || hasTimedOut;
        if (!isDone && loop.isTickDue()) loop.tick();
    }

    private long progress() {
        return working.stream().mapToLong(LaneConnection::progress).sum();
    }

    private void flush() {
        isDone = true;
        for (RemoteNodeState peer : state.peers) isDone &= peer.finishDraining();
    }

    private void finish() {
        state.close();
        unpolledImmediates = taken.immediates() + state.pending.immediates();
        unconfirmed = IntStream.concat(taken.failedNodes(), state.pending.failedNodes())
                .distinct()
                .sorted()
                .boxed()
                .toList();
    }

    /** Returns an exception for the failed operations that no poll has reported, or null if there are none. */
    @Nullable
    RdmaException unreportedFailure() {
        if (unconfirmed.isEmpty()) return null;
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED,
                "Lane %d closed with operations that the nodes %s did not confirm. Check that they run and poll. A poll of the lane tells which operations failed."
                        .formatted(state.number, unconfirmed));
    }
}
