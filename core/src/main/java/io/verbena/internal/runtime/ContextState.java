package io.verbena.internal.runtime;

import io.verbena.internal.metrics.CounterRegistry;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.LatencyWatchers;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.pool.PoolWaitQueue;
import java.time.Duration;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** What a context's transports share: the platform, the devices and the pool. It closes them in order. Thread-safe. */
public final class ContextState {
    public static final CounterSchema<ContextState> COUNTERS = CounterSchema.<ContextState>empty()
            .level(
                    "pool.leased_bytes",
                    "Bytes of the pool that are in use",
                    contextState -> contextState.sum(BlockPool::leasedBytes))
            .level(
                    "pool.mapped_bytes",
                    "Bytes that the pool has taken from the system",
                    contextState -> contextState.sum(BlockPool::mappedBytes))
            .level(
                    "pool.max_bytes",
                    "The most that the pool may take, which is the option poolBytes",
                    contextState -> contextState.poolBytes)
            .count(
                    "pool.shortages",
                    "Times that the pool had no room for a buffer",
                    contextState -> contextState.sum(BlockPool::shortages));

    public final Platform platform;
    public final Adapters adapters;
    public final FailedPaths failedPaths;
    public final Duration peerTimeout;
    public final @Nullable WireTrace trace;
    public final CounterRegistry counterRegistry = new CounterRegistry();
    public final LatencyWatchers requestLatency = new LatencyWatchers();

    // The pool has four shares, so that no use of it can starve another: two peers that fill their pools with
    // messages for each other can still receive.
    /** The share for the buffers that users lease. */
    public final BlockPool leases;
    /** The share for large messages that arrive. */
    public final BlockPool arrivals;
    /** The order in which large messages get room in {@link #arrivals}. */
    public final PoolWaitQueue arrivalWaiters;
    /** The share for the transports' copies of outgoing bytes. */
    public final BlockPool staging;
    /** The share for frames that cannot be delivered yet. Each block is reserved before it is needed. */
    public final BlockPool backlogs;

    private final List<BlockPool> shares;
    private final long poolBytes;

    /** Maps each child's close action to a check that throws if the child cannot close now. */
    private final Map<Runnable, Runnable> closers = new LinkedHashMap<>();

    private final ReentrantLock closing = new ReentrantLock();
    private volatile boolean isClosed;
    private volatile boolean isAborting;

    public ContextState(
            Platform platform, Adapters adapters, long poolBytes, Duration peerTimeout, @Nullable WireTrace trace) {
        this.peerTimeout = peerTimeout;
        this.poolBytes = poolBytes;
        this.trace = trace;
        this.platform = platform;
        this.adapters = adapters;
        this.failedPaths = new FailedPaths(platform.clock());
        this.leases = new BlockPool(adapters, poolBytes / 16 * 7, this::freeIfUnused);
        this.arrivals = new BlockPool(adapters, poolBytes / 16 * 7, this::freeIfUnused);
        this.arrivalWaiters = new PoolWaitQueue(arrivals);
        this.staging = new BlockPool(adapters, poolBytes / 32 * 3, this::freeIfUnused);
        this.backlogs = new BlockPool(adapters, poolBytes / 32, this::freeIfUnused);
        this.shares = List.of(leases, arrivals, staging, backlogs);
        adapters.onLockedMemoryShort(() -> shares.stream().anyMatch(BlockPool::freeIdleSlab));
        counterRegistry.add("context", COUNTERS.of(this));
        counterRegistry.add("shm", adapters.countersOf(Adapter.Kind.SHM));
        counterRegistry.add("nic", adapters.countersOf(Adapter.Kind.NIC));
        counterRegistry.add("tcp", adapters.countersOf(Adapter.Kind.TCP));
        counterRegistry.add("udp", adapters.countersOf(Adapter.Kind.UDP));
    }

    private long sum(ToLongFunction<BlockPool> figure) {
        return shares.stream().mapToLong(figure).sum();
    }

    /** Something that closes with its context. */
    public interface CloseHook {
        /** Tells the context that the child has closed. */
        void leave();
    }

    /** Has {@code closer} run when the context closes, unless the child has left. Children close newest first. */
    public CloseHook adopt(Runnable closer) {
        return adopt(closer, () -> {});
    }

    /** If {@code checkClosable} throws, the context stays open. */
    public synchronized CloseHook adopt(Runnable closer, Runnable checkClosable) {
        checkOpen();
        closers.put(closer, checkClosable);
        return () -> remove(closer);
    }

    public void checkOpen() {
        if (isClosed) throw new IllegalStateException("This context is closed.");
    }

    private synchronized void remove(Runnable closer) {
        closers.remove(closer);
    }

    /** Closes without draining, and cuts short a close that is under way. */
    public void abort() {
        checkClosable();
        isAborting = true;
        close();
    }

    /** Whether a child that is told to close should do so at once. */
    public boolean isAborting() {
        return isAborting;
    }

    private synchronized void checkClosable() {
        if (!isClosed) closers.values().forEach(Runnable::run);
    }

    /** A second caller waits for the first, so that neither returns before everything has been delivered. */
    public void close() {
        closing.lock();
        try {
            if (!isClosed) closeInTurn(markClosed().iterator());
        } finally {
            closing.unlock();
        }
    }

    private synchronized List<Runnable> markClosed() {
        checkClosable();
        isClosed = true;
        return List.copyOf(closers.keySet()).reversed();
    }

    /** Closes the remaining children and the resources even if a child throws. */
    private void closeInTurn(Iterator<Runnable> children) {
        try {
            while (children.hasNext()) children.next().run();
        } finally {
            if (children.hasNext()) closeInTurn(children);
            else closeResources();
        }
    }

    private void closeResources() {
        if (trace != null) trace.close();
        platform.sockets().close();
        adapters.closeAllButHome();
        shares.forEach(BlockPool::close);
        freeIfUnused();
    }

    /** The device that owns the pool's memory stays open until the last lease has come back. */
    private void freeIfUnused() {
        if (shares.stream().allMatch(BlockPool::isFinished))
            adapters.home().device.close();
    }
}
