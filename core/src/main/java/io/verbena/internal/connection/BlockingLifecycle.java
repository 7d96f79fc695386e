package io.verbena.internal.connection;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.transport.Context;
import java.time.Duration;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/** How all blocking endpoints start and close. Any thread may close one, and so does its context. */
public final class BlockingLifecycle {
    private static final Duration DRAIN_CHECK = Duration.ofMillis(1);

    private final Context context;
    private final boolean ownsContext;
    private final BlockingDriver driver;
    private final BooleanSupplier drain;
    private final Runnable release;
    private final ContextState.Child child;
    private final ReentrantLock closing = new ReentrantLock();
    private volatile boolean isAborting;
    private boolean isClosed;

    /**
     * Starts the driver, under whose lock the two actions run.
     *
     * @param drain as for {@link PollGuard#close}
     * @param release closes the polled endpoint without waiting
     */
    public BlockingLifecycle(
            Context context, boolean ownsContext, BlockingDriver driver, BooleanSupplier drain, Runnable release) {
        this.context = context;
        this.ownsContext = ownsContext;
        this.driver = driver;
        this.drain = drain;
        this.release = release;
        closing.lock(); // The context may close on another thread meanwhile.
        try {
            this.child = InternalAccess.contextState(context).adopt(this::close);
            driver.start(release);
        } catch (IllegalStateException contextClosed) {
            driver.stop(release);
            throw contextClosed;
        } finally {
            closing.unlock();
        }
    }

    /** Opens an endpoint on a context with the options that the environment gives. */
    public static <T> T onOwnContext(Function<Context, T> open) {
        Context context = Context.open();
        try {
            return open.apply(context);
        } catch (RuntimeException failure) {
            context.close();
            throw failure;
        }
    }

    /** Closes without draining, and cuts short a close that is under way. */
    public void abort() {
        isAborting = true;
        close();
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
            if (ownsContext) context.close();
        }
    }

    /** Whether {@link #abort} or the context's was called, so that what is left undelivered need not be reported. */
    public boolean isAborting() {
        return isAborting || InternalAccess.contextState(context).isAborting();
    }

    private void drainAndStop() {
        try {
            while (!isAborting() && !driver.hasEnded() && !driver.call(drain::getAsBoolean)) Thread.sleep(DRAIN_CHECK);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        } finally {
            stop();
        }
    }

    private void stop() {
        try {
            driver.stop(release);
        } finally {
            child.leave(); // Only now, so that a context that closes meanwhile waits for this.
        }
    }
}
