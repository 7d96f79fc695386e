package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.BlockingLifecycle;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.Promise;
import java.lang.foreign.MemorySegment;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Shares a lane among threads through the blocking layer: a blocked caller polls for itself, and a thread stands in. */
final class BlockingSharedLane implements SharedLane, PollGuard.Transport {
    private final EventLoop loop;
    private final CallScheduler calls;
    private final BlockingLifecycle lifecycle;
    private final BlockingDriver driver;
    private final Consumer<Throwable> onBroken;

    /** @param onBroken hears of an {@link Error} after which this lane takes no more calls */
    BlockingSharedLane(Lane lane, ServerRestarts restarts, Consumer<Throwable> onBroken) {
        this.onBroken = onBroken;
        NodeResources resources = lane.state.resources;
        var guard = new PollGuard(resources.contextState, this);
        this.loop = guard.loop;
        this.calls = new CallScheduler(lane, restarts, loop);
        loop.addSource(lane::join);
        this.lifecycle = new BlockingLifecycle(guard, "memory-" + resources.membership.id(), false);
        this.driver = lifecycle.driver;
        lifecycle.start(() -> {}, () -> {});
    }

    @Override
    public boolean transferDirectly(Operation operation, long address, MemorySegment local) {
        driver.lock();
        try {
            return calls.transferDirectly(operation, address, local);
        } finally {
            driver.unlock();
        }
    }

    @Override
    public OptionalLong atomicDirectly(Operation operation, long address, long operand, long expected) {
        driver.lock();
        try {
            return calls.atomicDirectly(operation, address, operand, expected);
        } finally {
            driver.unlock();
        }
    }

    @Override
    public <T> Promise<T> begin(RemoteCall<T> call) {
        return driver.begin(promise -> calls.add(call, promise));
    }

    @Override
    public int poll() {
        int work = calls.poll();
        return loop.isTickDue() ? work + loop.tick() : work;
    }

    /** The lane's own close waits for what is in flight. */
    @Override
    public boolean drain() {
        return true;
    }

    @Override
    public void release(@Nullable RdmaException cause) {
        if (cause != null) onBroken.accept(cause);
        calls.close(cause != null);
    }

    @Override
    public void close() {
        lifecycle.close();
    }
}
