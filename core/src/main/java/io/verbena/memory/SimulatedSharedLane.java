package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.runtime.PromiseOwner;
import java.lang.foreign.MemorySegment;
import java.util.OptionalLong;

/**
 * Runs a lane's calls on the node's background loop, because a simulation has no threads. Only timers and signals give
 * that loop a turn, so the lane is polled regularly while it has calls, and less often the longer nothing happens.
 */
final class SimulatedSharedLane implements SharedLane {
    private static final long MIN_POLL_NANOS = 2_000;
    private static final long MAX_POLL_NANOS = 1_000_000;

    private final BackgroundLoop background;
    private final PromiseOwner promises;
    private final CallScheduler calls;
    private final EventLoop.Timer pollTimer;
    private long pollNanos = MIN_POLL_NANOS;

    SimulatedSharedLane(Lane lane, ServerRestarts restarts) {
        this.background = lane.state.resources.background();
        this.promises = background.newPromiseOwner();
        this.calls = new CallScheduler(lane, restarts, background.loop);
        this.pollTimer = background.loop.newTimer(this::poll);
    }

    @Override
    public boolean transferDirectly(Operation operation, long address, MemorySegment local) {
        return false;
    }

    @Override
    public OptionalLong atomicDirectly(Operation operation, long address, long operand, long expected) {
        return OptionalLong.empty();
    }

    @Override
    public <T> Promise<T> begin(RemoteCall<T> call) {
        Promise<T> promise = promises.newPromise();
        background.execute(() -> {
            calls.add(call, promise);
            pollNanos = MIN_POLL_NANOS;
            pollTimer.start(pollNanos);
        });
        return promise;
    }

    private void poll() {
        pollNanos = calls.poll() > 0 ? MIN_POLL_NANOS : Math.min(2 * pollNanos, MAX_POLL_NANOS);
        if (calls.hasWork()) pollTimer.start(pollNanos);
    }

    @Override
    public void close() {
        calls.close(false);
        promises.failAll(new RdmaException(RdmaException.Kind.DISCONNECTED, "This node has closed."));
    }
}
