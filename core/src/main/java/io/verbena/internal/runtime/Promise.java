package io.verbena.internal.runtime;

import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The outcome of one operation. Its caller either {@link #await}s it or turns it into a {@link #future}. The first
 * outcome counts, and the caller learns of it only once the operation has let go of the caller's memory. Thread-safe.
 */
public final class Promise<T> {
    private static final long REPORT_CHECK_NANOS = 1_000_000;

    /** See {@link CallerScheduler}. The caller sets this before {@link #waiter}. */
    boolean isCallerQuick;

    /** Whether the caller is a pool's worker that waits for its next task. See {@link CallerScheduler}. */
    boolean isForWorker;

    private final PromiseOwner owner;
    private final int number;
    private final List<Runnable> cleanUps = new ArrayList<>(4);
    private volatile boolean isDone;
    /** Whether the caller may be told, which is later than {@link #isDone} while there are holds. */
    private volatile boolean isReported;

    private volatile @Nullable Thread waiter;
    private @Nullable Runnable onReported;
    private int holds;
    private boolean isAbandoned;
    private @Nullable T value;
    private @Nullable RuntimeException failure;

    Promise(PromiseOwner owner) {
        this.owner = owner;
        this.number = owner.promiseCount++;
    }

    /** Promises are kept in hash sets, and an object's first identity hash costs a call into the JVM. */
    @Override
    public int hashCode() {
        return number;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return this == other;
    }

    /** Returns the future of the operation that {@code begin} begins, or a failed future if that cannot begin. */
    public static <T> CompletableFuture<T> futureOf(Supplier<Promise<T>> begin) {
        try {
            return begin.get().future();
        } catch (RdmaException refusal) {
            return CompletableFuture.failedFuture(refusal);
        }
    }

    public boolean isDone() {
        return isDone;
    }

    boolean isReported() {
        return isReported;
    }

    /** Returns null unless the promise has failed. */
    public @Nullable RuntimeException failure() {
        return failure;
    }

    /** Returns null unless the promise has succeeded. */
    public @Nullable T result() {
        return value;
    }

    /** Returns whether the promise has failed because its caller gave up. Hold the owner's lock. */
    public boolean isAbandoned() {
        return isAbandoned;
    }

    /**
     * Keeps the outcome from the caller until the returned action has run, for an operation that has been given up
     * while a device still uses its buffer. Hold the owner's lock for this call and for the action.
     */
    public Runnable hold() {
        holds++;
        return this::releaseHold;
    }

    private void releaseHold() {
        if (--holds == 0 && isDone) report();
    }

    /** Has the owner run {@code cleanUp} when the promise ends in any way, which includes that its caller gives up. */
    public void whenDone(Runnable cleanUp) {
        boolean hasLocked = owner.lockUnlessHeld();
        try {
            if (isDone) owner.runCleanUp(cleanUp);
            else cleanUps.add(cleanUp);
        } finally {
            if (hasLocked) owner.unlock();
        }
    }

    /** Runs {@code action} unless the promise ends in time. Call this only where the owner's loop may be used. */
    public void onTimeout(Duration timeout, Runnable action) {
        if (isDone) return;
        EventLoop.Timer timer = owner.loop.newTimer(action);
        timer.start(timeout);
        whenDone(timer::stop);
    }

    /** Returns false if the promise had ended already. */
    public boolean succeed(T result) {
        return finish(result, null);
    }

    /** Returns false if the promise had ended already. */
    public boolean fail(RuntimeException cause) {
        return finish(null, Objects.requireNonNullElse(owner.failure(), cause));
    }

    /** Gives the operation up. Returns false if the promise had ended already. */
    public boolean abandon() {
        return owner.locked(() -> {
            if (isDone) return false;
            isAbandoned = true;
            return fail(new RdmaException(RdmaException.Kind.FAILED, "The caller gave up waiting."));
        });
    }

    private boolean finish(@Nullable T result, @Nullable RuntimeException cause) {
        boolean hasLocked = owner.lockUnlessHeld();
        try {
            if (isDone) return false;
            value = result;
            failure = cause;
            isDone = true;
            runCleanUps();
            return true;
        } finally {
            if (hasLocked) owner.unlock();
        }
    }

    private void runCleanUps() {
        holds++;
        try {
            for (int i = 0; i < cleanUps.size(); i++) owner.runCleanUp(cleanUps.get(i));
        } finally {
            releaseHold();
        }
    }

    /** Tells the caller, whatever the holds. If that throws, the promise stays pending, so that it is tried again. */
    void report() {
        if (!isReported) {
            isReported = true;
            if (waiter != null) owner.wakeCaller(this);
        }
        if (onReported != null) onReported.run();
        onReported = null;
        owner.pending.remove(this);
    }

    void unparkCaller() {
        LockSupport.unpark(waiter);
    }

    /** Runs {@code action} under the owner's lock when the caller may be told. A promise has only one such action. */
    void onReported(Runnable action) {
        owner.run(() -> {
            if (isReported) action.run();
            else onReported = action;
        });
    }

    /** Like {@link #await}, for a pool's worker, which must yield its carrier by itself now and then. */
    public T awaitAsWorker() throws InterruptedException {
        isForWorker = true;
        return await();
    }

    /** An interrupt abandons the operation. If the operation has just ended, the thread keeps its interrupt status. */
    public T await() throws InterruptedException {
        owner.pollFor(this);
        if (!isReported) {
            waiter = Thread.currentThread();
            while (!isDone && !Thread.currentThread().isInterrupted()) LockSupport.park(this);
            owner.onResumed();
        }
        boolean isInterrupted = !isDone && abandon();
        if (isInterrupted) owner.wake();
        awaitReport();
        if (isInterrupted) {
            Thread.interrupted();
            throw new InterruptedException();
        }
        // A new exception shows the caller's stack.
        if (failure instanceof RdmaException cause) throw new RdmaException(cause.kind(), cause.getMessage(), cause);
        if (failure != null) throw failure;
        return Objects.requireNonNull(value);
    }

    /** A hold waits for a device, which has a deadline of its own, so an interrupt is kept for later. */
    private void awaitReport() {
        boolean isInterrupted = false;
        while (!isReported) {
            isInterrupted |= Thread.interrupted();
            // Only one thread is unparked, and several may cancel one future.
            LockSupport.parkNanos(this, REPORT_CHECK_NANOS);
        }
        if (isInterrupted) Thread.currentThread().interrupt();
    }

    /** Cancelling or completing the future abandons the operation. If that has just ended, its own outcome stands. */
    public CompletableFuture<T> future() {
        var future = new Future();
        Runnable deliver = future::deliver;
        if (isReported) owner.run(deliver);
        else onReported(() -> owner.completer.execute(deliver));
        return future;
    }

    /** Like {@link #future()}, but all futures of one {@code order} complete in the order of their promises' ends. */
    public CompletableFuture<T> future(OrderedCompleter order) {
        var future = new Future();
        Runnable deliver = future::deliver;
        owner.run(() -> {
            if (!isReported) onReported = () -> order.execute(deliver);
            else if (order.isIdle()) deliver.run();
            else order.execute(deliver);
        });
        return future;
    }

    private final class Future extends CompletableFuture<T> {
        private volatile boolean isGivenUp;

        void deliver() {
            if (isGivenUp) return;
            T result = value;
            if (result != null) super.complete(result);
            else super.completeExceptionally(Objects.requireNonNull(failure));
        }

        /** The operation must have let go of the user's memory before anything that is chained to the future runs. */
        private boolean giveUp() {
            owner.run(() -> {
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
