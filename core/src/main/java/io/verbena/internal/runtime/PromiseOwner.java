package io.verbena.internal.runtime;

import io.verbena.base.RdmaException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Makes promises and guards them with one lock. It keeps those that are pending, so that none is left hanging when the
 * owner ends. A {@link BlockingDriver} is an owner, and a {@link BackgroundLoop} makes owners. Thread-safe.
 */
public abstract class PromiseOwner {
    final ReentrantLock lock = new ReentrantLock();
    final Set<Promise<?>> pending = new LinkedHashSet<>();
    final EventLoop loop;

    /** Numbers the promises. Threads may race for a number, which only has to differ from most others. */
    int promiseCount;

    /** Completes futures. What users chain to a future may block, so it must not run on the loop's thread. */
    final Executor completer;

    /** What every promise fails with once the owner has ended. */
    volatile @Nullable RdmaException end;

    PromiseOwner(EventLoop loop, Executor completer) {
        this.loop = loop;
        this.completer = completer;
    }

    /** Runs an action that was given to {@link Promise#whenDone}, in a place where it may use the loop. */
    abstract void runCleanUp(Runnable cleanUp);

    /** Lets a thread that awaits the promise do the owner's work before that thread parks. */
    abstract void pollFor(Promise<?> promise);

    /** Has the loop see to whatever a caller has begun or given up. */
    void wake() {}

    /** Wakes the thread that has parked for the promise, now or soon. The caller holds the lock. */
    void wakeCaller(Promise<?> ended) {
        ended.unparkCaller();
    }

    /** Called by a thread that has parked for a promise, when it runs again. */
    void onResumed() {}

    /** Returns why the owner has broken, or null. From then on, that is the cause of every promise that fails. */
    public @Nullable RdmaException failure() {
        return null;
    }

    public final boolean hasEnded() {
        return end != null;
    }

    public void lock() {
        lock.lock();
    }

    public final void unlock() {
        lock.unlock();
    }

    /** Returns whether it has taken the lock. Taking it again would cost two fences, several times in each call. */
    final boolean lockUnlessHeld() {
        if (lock.isHeldByCurrentThread()) return false;
        lock();
        return true;
    }

    public <T> T locked(Supplier<T> action) {
        lock();
        try {
            return action.get();
        } finally {
            unlock();
        }
    }

    /** Runs the action under the lock, and then wakes the loop. */
    public final <T> T call(Supplier<T> action) {
        T result = locked(action);
        wake();
        return result;
    }

    /** Like {@link #call}. */
    public final void run(Runnable action) {
        call(() -> {
            action.run();
            return this;
        });
    }

    /** Returns a pending promise, or a failed one if the owner has ended. */
    public final <T> Promise<T> newPromise() {
        var promise = new Promise<T>(this);
        boolean hasLocked = lockUnlessHeld();
        try {
            RdmaException cause = end;
            if (cause == null) pending.add(promise);
            else promise.fail(cause);
        } finally {
            if (hasLocked) unlock();
        }
        return promise;
    }

    /** Returns a promise for one step of a pending promise, whose clean-up must end it. It costs less than a pending one. */
    public final <T> Promise<T> newStep() {
        return new Promise<>(this);
    }

    /** Returns a promise that has succeeded, even if the owner has ended. */
    public final <T> Promise<T> succeeded(T result) {
        var promise = new Promise<T>(this);
        promise.succeed(result);
        return promise;
    }

    /** Ends the owner: fails every pending promise, whatever holds it, and every promise that is made later. */
    public final void failAll(RdmaException cause) {
        run(() -> {
            if (end == null) end = cause;
            for (Promise<?> promise : List.copyOf(pending)) {
                promise.fail(cause);
                promise.report();
            }
        });
    }
}
