package io.verbena.link;

import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The outcome of one operation of the blocking layer, which a thread awaits or a future reports. Keep it, break it and
 * set it up under the driver's lock. Only the first outcome counts.
 */
public final class Promise<T> {
    private final Driver driver;
    private final List<Runnable> cleanUps = new ArrayList<>(2);
    private volatile boolean isDone;
    private volatile @Nullable Thread waiter;
    private @Nullable T value;
    private @Nullable RdmaException failure;

    Promise(Driver driver) {
        this.driver = driver;
    }

    public boolean isDone() {
        return isDone;
    }

    /** Runs when it ends in any way, which includes that nobody waits for it any more. */
    public void whenDone(Runnable cleanUp) {
        if (isDone) cleanUp.run();
        else cleanUps.add(cleanUp);
    }

    public void after(Duration timeout, Runnable action) {
        if (isDone) return;
        Loop.Timer timer = driver.loop.newTimer(action);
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
        failure = cause;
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
        driver.forget(this);
        cleanUps.forEach(Runnable::run);
        LockSupport.unpark(waiter);
    }

    /** An interrupt abandons the operation, unless that has ended: then the thread keeps its interrupt status. */
    public T await() throws InterruptedException {
        driver.pollFor(this);
        waiter = Thread.currentThread();
        while (!isDone) {
            if (Thread.currentThread().isInterrupted() && abandon()) {
                Thread.interrupted();
                driver.rouse();
                throw new InterruptedException();
            }
            LockSupport.park(this);
        }
        // Under the lock, so that the clean-ups have run before the caller gets its memory back.
        RdmaException cause = driver.locked(() -> Optional.ofNullable(failure)).orElse(null);
        if (cause != null) throw new RdmaException(cause.kind(), cause.getMessage(), cause);
        return Objects.requireNonNull(value);
    }

    /** Ending the future, as by cancelling it, abandons the operation first. If that has just ended, its outcome stands. */
    public CompletableFuture<T> future() {
        var future = new Report();
        driver.run(() -> {
            // What users chain to a future may block, so each gets a thread of its own.
            if (isDone) future.deliver();
            else
                cleanUps.add(() -> {
                    if (!future.isGivenUp) Thread.startVirtualThread(future::deliver);
                });
        });
        return future;
    }

    private final class Report extends CompletableFuture<T> {
        private volatile boolean isGivenUp;

        void deliver() {
            T result = value;
            if (result != null) super.complete(result);
            else super.completeExceptionally(Objects.requireNonNull(failure));
        }

        /** The operation must have let go of the user's memory before anything that is chained to the future runs. */
        private boolean giveUp() {
            driver.run(() -> {
                isGivenUp |= !isDone;
                abandon();
            });
            if (!isGivenUp) deliver();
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
