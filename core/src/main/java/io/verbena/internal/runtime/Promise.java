package io.verbena.internal.runtime;

import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The outcome of one operation of the blocking layer, which a thread awaits or a future reports. Keep it, break it and
 * set it up under the driver's lock. Only the first outcome counts.
 */
public final class Promise<T> {
    private static final long REPORT_CHECK_NANOS = 1_000_000;

    private final BlockingDriver driver;
    private final List<Runnable> cleanUps = new ArrayList<>(2);
    private volatile boolean isDone;
    /** Whether the caller may be told, which is later than {@link #isDone} while there are holds. */
    private volatile boolean isReported;

    private volatile @Nullable Thread waiter;
    private @Nullable Runnable onReported;
    private int holds;
    private @Nullable T value;
    private @Nullable RdmaException failure;

    Promise(BlockingDriver driver) {
        this.driver = driver;
    }

    public boolean isDone() {
        return isDone;
    }

    boolean isReported() {
        return isReported;
    }

    /**
     * Keeps the outcome from the caller until the returned action has run, once, under the driver's lock. It is for an
     * operation that has been given up while a device still uses its buffer. Stopping the driver ends every hold.
     */
    public Runnable hold() {
        holds++;
        return () -> {
            if (--holds == 0 && isDone) report();
        };
    }

    /** Runs when it ends in any way, which includes that nobody waits for it any more. */
    public void whenDone(Runnable cleanUp) {
        if (isDone) cleanUp.run();
        else cleanUps.add(cleanUp);
    }

    public void after(Duration timeout, Runnable action) {
        if (isDone) return;
        EventLoop.Timer timer = driver.loop.newTimer(action);
        timer.start(timeout);
        whenDone(timer::stop);
    }

    public void succeed(T result) {
        if (isDone) return;
        value = result;
        finish();
    }

    public void fail(RdmaException cause) {
        if (isDone) return;
        failure = Objects.requireNonNullElse(driver.failure(), cause);
        finish();
    }

    /** The failure, once there is one. */
    public @Nullable RdmaException failure() {
        return failure;
    }

    /** Returns false if it had ended already. */
    public boolean abandon() {
        return driver.locked(() -> {
            if (isDone) return false;
            fail(new RdmaException(RdmaException.Kind.FAILED, "The caller gave up waiting."));
            return true;
        });
    }

    private void finish() {
        isDone = true;
        holds++;
        try {
            cleanUps.forEach(Runnable::run);
        } finally {
            if (--holds == 0) report();
        }
    }

    /** Tells the caller, whatever the holds. */
    void report() {
        if (isReported) return;
        isReported = true;
        driver.forget(this);
        LockSupport.unpark(waiter);
        if (onReported != null) onReported.run();
    }

    /** An interrupt abandons the operation, unless that has ended: then the thread keeps its interrupt status. */
    public T await() throws InterruptedException {
        driver.pollFor(this);
        waiter = Thread.currentThread();
        while (!isDone && !Thread.currentThread().isInterrupted()) LockSupport.park(this);
        boolean isAbandoned = !isDone && abandon();
        if (isAbandoned) driver.wake();
        awaitReport();
        if (isAbandoned) {
            Thread.interrupted();
            throw new InterruptedException();
        }
        RdmaException cause = failure;
        if (cause != null) throw new RdmaException(cause.kind(), cause.getMessage(), cause);
        return Objects.requireNonNull(value);
    }

    /** The wait is for the device, which has a deadline of its own. An interrupt is kept for later. */
    private void awaitReport() {
        boolean isInterrupted = false;
        while (!isReported) {
            isInterrupted |= Thread.interrupted();
            // Only one thread is unparked, and several may cancel one future.
            LockSupport.parkNanos(this, REPORT_CHECK_NANOS);
        }
        if (isInterrupted) Thread.currentThread().interrupt();
    }

    /** Ending the future, as by cancelling it, abandons the operation first. If that has just ended, its outcome stands. */
    public CompletableFuture<T> future() {
        var future = new Report();
        driver.run(() -> {
            // What users chain to a future may block, so each gets a thread of its own.
            if (isReported) future.deliver();
            else onReported = () -> Thread.startVirtualThread(future::deliver);
        });
        return future;
    }

    /** Like {@link #future()}, but the futures of one {@code order} complete in the order in which their promises did. */
    public CompletableFuture<T> future(OrderedCompleter order) {
        var future = new Report();
        driver.run(() -> {
            if (!isReported) onReported = () -> order.execute(future::deliver);
            else if (order.isIdle()) future.deliver();
            else order.execute(future::deliver);
        });
        return future;
    }

    private final class Report extends CompletableFuture<T> {
        private volatile boolean isGivenUp;

        void deliver() {
            if (isGivenUp) return;
            T result = value;
            if (result != null) super.complete(result);
            else super.completeExceptionally(Objects.requireNonNull(failure));
        }

        /** The operation must have let go of the user's memory before anything that is chained to the future runs. */
        private boolean giveUp() {
            driver.run(() -> {
                isGivenUp |= !isDone;
                waiter = Thread.currentThread();
                abandon();
            });
            awaitReport();
            deliver();
            return isGivenUp;
        }

        @Override
        public boolean cancel(boolean mayInterrupt) {
            return giveUp() && super.cancel(mayInterrupt);
        }

        @Override
        public boolean complete(T result) {
            return giveUp() && super.complete(result);
        }

        @Override
        public boolean completeExceptionally(Throwable cause) {
            return giveUp() && super.completeExceptionally(cause);
        }
    }
}
