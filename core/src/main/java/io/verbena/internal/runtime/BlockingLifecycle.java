package io.verbena.internal.runtime;

import java.time.Duration;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/** How all blocking endpoints start and close. Any thread may close an endpoint, and so does its context. */
public final class BlockingLifecycle {
    private static final Duration DRAIN_CHECK = Duration.ofMillis(1);

    public final BlockingDriver driver;

    private final PollGuard endpoint;
    private final boolean ownsContext;
    private final ReentrantLock closing = new ReentrantLock();
    private ContextState.CloseHook closeHook = () -> {};
    private Runnable beforeDrain = () -> {};
    private Runnable afterRelease = () -> {};
    private volatile boolean isAborting;
    private boolean isClosed;

    /** @param name names the driver's thread */
    public BlockingLifecycle(PollGuard endpoint, String name, boolean ownsContext) {
        this.endpoint = endpoint;
        this.ownsContext = ownsContext;
        this.driver =
                new BlockingDriver(endpoint.contextState.platform, endpoint.loop, endpoint::poll, endpoint::join, name);
    }

    /** Call this before opening the polled endpoint. */
    public static void checkHasThreads(ContextState contextState) {
        if (!contextState.platform.hasThreads())
            throw new IllegalArgumentException("A simulation has no threads to block. Use the polled endpoint.");
    }

    /** Opens an endpoint on a context that was made for it, and closes the context if that fails. */
    public static <T> T onOwnContext(Runnable closeContext, Supplier<T> open) {
        try {
            return open.get();
        } catch (RuntimeException failure) {
            closeContext.run();
            throw failure;
        }
    }

    /**
     * Starts the driver. Both actions run under its lock.
     *
     * @param beforeDrain runs once, when a graceful close begins
     * @param afterRelease runs when the polled endpoint has closed, and may throw to tell of what was not delivered
     */
    public void start(Runnable beforeDrain, Runnable afterRelease) {
        closing.lock(); // The context may close on another thread meanwhile.
        try {
            this.beforeDrain = beforeDrain;
            this.afterRelease = afterRelease;
            closeHook = endpoint.contextState.adopt(this::close);
            driver.start(this::release);
        } catch (IllegalStateException contextClosed) {
            driver.stop(this::release);
            throw contextClosed;
        } finally {
            closing.unlock();
        }
    }

    /** Closes without draining, and cuts short a close that is under way. */
    public void abort() {
        isAborting = true;
        close();
    }

    /** Whether the endpoint or its context was aborted, so that what is left undelivered need not be reported. */
    public boolean isAborting() {
        return isAborting || endpoint.contextState.isAborting();
    }

    public void close() {
        closing.lock();
        try {
            if (isClosed) return;
            isClosed = true;
            drainAndStop();
        } finally {
            closing.unlock();
            // Outside the lock, for which a context that is closing waits.
            if (ownsContext) endpoint.contextState.close();
        }
    }

    private void drainAndStop() {
        try {
            while (!isAborting() && !driver.hasEnded() && !driver.call(this::drain)) Thread.sleep(DRAIN_CHECK);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        } finally {
            try {
                driver.stop(this::release);
            } finally {
                closeHook.leave(); // Only now, so that a context that closes meanwhile waits for this endpoint.
            }
        }
    }

    private boolean drain() {
        if (!endpoint.isClosing()) beforeDrain.run();
        return endpoint.drain();
    }

    private void release() {
        endpoint.release(driver.failure());
        afterRelease.run();
    }
}
