package io.verbena.internal.runtime;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.Threads;
import java.lang.System.Logger.Level;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Makes a polled endpoint thread-safe, by one lock, and keeps it polled. Blocked callers poll for themselves as their
 * {@link CallerScheduler} allows, and never queue for the lock to do so. The driver's own thread polls whenever no
 * caller does, and never runs user code.
 */
public final class BlockingDriver extends PromiseOwner {
    /** About what it costs to sleep and be woken. With one processor, spinning only delays the peer. */
    public static final long SPIN_NANOS = Runtime.getRuntime().availableProcessors() > 1 ? 50_000 : 0;

    /** The driver's thread takes over when no caller has polled for this long. Until then the queues stay unarmed. */
    private static final long NAP_NANOS = 1_000_000;

    /** The same while some callers wait, and rely on another that is expected to poll for them. */
    private static final long SHORT_NAP_NANOS = 250_000;

    /** After work that comes more rarely, such as timers and long copies, spinning would only take a processor. */
    private static final long FREQUENT_WORK_NANOS = 4 * SPIN_NANOS;

    /** Taking the lock and reading the clock cost as much as several polls. */
    private static final int POLLS_PER_LOCK = 8;

    private static final int LOCK_TRIES = SPIN_NANOS > 0 ? 128 : 1;
    private static final int PAUSES_FOR_LOCK = 4;

    /** Closing a broken endpoint takes memory, which may be what has run out, so it is retried for about a minute. */
    private static final int MAX_RELEASE_ATTEMPTS = 600;

    private static final long RELEASE_RETRY_NANOS = 100_000_000;

    private final IntSupplier poll;
    private final Poller poller;
    private final Thread thread;
    private final ProcessorYielder yielder = new ProcessorYielder();
    private final CallerScheduler callers = new CallerScheduler(this::tryPoll, yielder);

    /** Whether the last caller to leave has left others waiting, without waking the driver's thread. */
    private volatile boolean hasLeftWaiters;

    private volatile boolean isInLongNap;

    /** Asks a caller that is polling to leave the lock free for a moment. */
    private volatile boolean isLockWanted;

    /** What a poll or a call has thrown that leaves the endpoint in an unknown state. */
    private volatile @Nullable Throwable thrown;

    private volatile @Nullable RdmaException failure;

    /** Whether the present poll leaves quick callers parked until their turns. The lock guards it. */
    private boolean isDeferringWakeUps;

    private Runnable release = () -> {};
    private Dispatcher dispatcher = (_, _) -> {};

    /** Gives what has arrived to the callers that wait for it. */
    @FunctionalInterface
    public interface Dispatcher {
        /**
         * Runs under the lock, after polling.
         *
         * @param polling the promise of the caller that has polled, or null for the driver's thread
         * @param maxOthers how many other callers should get anything. It is low if the polling caller is likely to
         *     come back for more before a parked one could wake. If it does not, a call without a limit follows soon
         */
        void dispatch(@Nullable Promise<?> polling, int maxOthers);
    }

    /** @param poll polls the endpoint, under the lock, and returns the work done */
    public BlockingDriver(
            Platform platform,
            EventLoop loop,
            IntSupplier poll,
            Function<Poller, Poller.Membership> join,
            String name) {
        super(loop, Thread::startVirtualThread);
        this.poll = poll;
        this.poller = platform.pollers().get();
        this.thread = Thread.ofPlatform().daemon().name("verbena-" + name).unstarted(this::drive);
        var _ = join.apply(poller);
    }

    @Override
    public @Nullable RdmaException failure() {
        return failure;
    }

    /** Sets how long a blocked caller polls for itself. Call this before {@link #start}. */
    public void setCallerSpin(long nanos) {
        callers.setSpin(nanos);
    }

    /** Call this before {@link #start}. */
    public void setDispatcher(Dispatcher next) {
        dispatcher = next;
    }

    /** @param abort closes the polled endpoint at once if it breaks, and is run again after an {@link Error} */
    void start(Runnable abort) {
        release = abort;
        thread.start();
    }

    /**
     * Begins an operation under the lock. If {@code operation} throws an {@link RdmaException}, the promise fails. Any
     * other exception is the caller's mistake, and is thrown.
     */
    public <T> Promise<T> begin(Consumer<Promise<T>> operation) {
        lock();
        try {
            RdmaException ended = end;
            if (ended != null) throw new IllegalStateException(ended.getMessage(), ended);
            Promise<T> promise = newPromise();
            try {
                operation.accept(promise);
            } catch (RdmaException refusal) {
                promise.fail(refusal);
            } catch (RuntimeException mistake) {
                promise.abandon();
                throw mistake;
            }
            return promise;
        } catch (Error error) {
            onBroken(error);
            throw error;
        } finally {
            lock.unlock();
        }
    }

    /**
     * The lock is held only briefly, so a few tries cost less than parking, unless its holder has lost its processor.
     */
    @Override
    @SuppressWarnings("LockNotBeforeTry") // The caller unlocks.
    public void lock() {
        callers.onBegin();
        if (lock.tryLock()) return;
        for (int tries = 0; tries < LOCK_TRIES; tries++) {
            if (!isLockWanted) isLockWanted = true;
            Thread.onSpinWait();
            if (!lock.isLocked() && lock.tryLock()) return;
        }
        lock.lock();
    }

    /** An {@link Error} leaves the endpoint in an unknown state, and so breaks it. */
    @Override
    public <T> T locked(Supplier<T> action) {
        lock();
        try {
            return action.get();
        } catch (Error error) {
            onBroken(error);
            throw error;
        } finally {
            lock.unlock();
        }
    }

    /**
     * Runs an operation that its caller does not wait for, under the lock. As in a call that waits, its time does not count as
     * the caller's own work, so a caller that only sends between its waits stays a quick one.
     */
    public void runAsCall(long now, Runnable operation) {
        lock();
        try {
            operation.run();
        } catch (Error error) {
            onBroken(error);
            throw error;
        } finally {
            lock.unlock();
        }
        callers.onCallWithoutWait(now);
    }

    @Override
    void runCleanUp(Runnable cleanUp) {
        cleanUp.run();
    }

    /** Polls until the promise ends or it is time to park. The last caller to stop hands over to the thread. */
    @Override
    void pollFor(Promise<?> promise) {
        boolean hasSuccessor;
        try {
            hasSuccessor = callers.pollFor(promise);
        } catch (Error error) {
            // The operation is under way, so its caller must go on waiting until it has ended or been failed.
            onBroken(error);
            return;
        }
        boolean isAnyWaiting = !promise.isReported() || !pending.isEmpty() || callers.hasDeferred();
        if (isAnyWaiting != hasLeftWaiters) hasLeftWaiters = isAnyWaiting;
        if (isAnyWaiting && !hasSuccessor) {
            wake();
            return;
        }
        poller.wakeup(); // The thread may sleep on deadlines that a caller has changed.
        if (isAnyWaiting && isInLongNap) {
            isInLongNap = false;
            LockSupport.unpark(thread);
        }
    }

    @Override
    void onResumed() {
        try {
            callers.onResumed();
        } catch (Error error) {
            onBroken(error);
        }
    }

    @Override
    void wakeCaller(Promise<?> ended) {
        boolean isDeferred = false;
        try {
            isDeferred = isDeferringWakeUps && ended.isCallerQuick && callers.defer(ended);
        } finally {
            if (!isDeferred) ended.unparkCaller();
        }
    }

    /** A virtual thread that yields may be scheduled again ahead of all others, so it must park in the end. */
    public static long spinLimit(long wantedNanos) {
        return Thread.currentThread().isVirtual() ? Math.min(wantedNanos, SPIN_NANOS) : wantedNanos;
    }

    /**
     * A caller that finds the lock taken leaves the polling to its holder, and so never queues for the lock. It does
     * not wait for threads that are queued, because each of those takes a thread switch, and it yields between polls.
     */
    private void tryPoll(Promise<?> awaited, boolean defersWakeUps, int maxDispatched) {
        if (!isLockWanted && !lock.isLocked() && lock.tryLock()) {
            isDeferringWakeUps = defersWakeUps;
            pollAndUnlock(awaited, maxDispatched);
            return;
        }
        if (isLockWanted) isLockWanted = false;
        for (int i = 0; i < PAUSES_FOR_LOCK; i++) Thread.onSpinWait();
    }

    /** Has the driver's thread take over at once. */
    @Override
    public void wake() {
        callers.handOver();
        poller.wakeup();
        LockSupport.unpark(thread);
    }

    private int pollAndUnlock(@Nullable Promise<?> polling, int maxDispatched) {
        try {
            if (!isRunning()) return 0;
            int work = poll.getAsInt();
            for (int polls = 1; work == 0 && polls < POLLS_PER_LOCK && !isLockWanted; polls++) work = poll.getAsInt();
            dispatcher.dispatch(polling, maxDispatched);
            return work;
        } catch (RuntimeException | Error cause) {
            onBroken(cause);
            return 0;
        } finally {
            isDeferringWakeUps = false;
            lock.unlock();
        }
    }

    private boolean isRunning() {
        return end == null && thrown == null;
    }

    private void drive() {
        try {
            pollUntilStopped();
        } catch (RuntimeException | Error cause) {
            onBroken(cause);
        }
        Throwable cause = thrown;
        for (int attempt = 1; cause != null && attempt <= MAX_RELEASE_ATTEMPTS; attempt++) {
            try {
                closeBroken(cause, attempt == MAX_RELEASE_ATTEMPTS);
                return;
            } catch (Error _) {
                LockSupport.parkNanos(RELEASE_RETRY_NANOS);
            }
        }
    }

    private void pollUntilStopped() {
        long workedAt = System.nanoTime();
        boolean isWorkFrequent = false;
        while (isRunning()) {
            if (nap()) continue;
            callers.wakeAll();
            lock();
            long now = System.nanoTime();
            if (pollAndUnlock(null, Integer.MAX_VALUE) > 0) {
                isWorkFrequent = now - workedAt < FREQUENT_WORK_NANOS;
                workedAt = now;
            }

            // The work has most likely woken a caller, so a thread that must not yield to it sleeps instead.
            boolean spins = isWorkFrequent && System.nanoTime() - workedAt < SPIN_NANOS;
            if (!spins || !yielder.giveWay()) sleep();
        }
    }

    /** Returns false at once if it is time to take over. */
    private boolean nap() {
        isInLongNap = true; // This comes first, so that a caller that leaves waiters either sees it or is seen.
        boolean isShort = hasLeftWaiters;
        if (isShort) isInLongNap = false;
        long nanos = callers.nanosToTakeOver(isShort ? SHORT_NAP_NANOS : NAP_NANOS);
        if (nanos > 0) LockSupport.parkNanos(nanos);
        isInLongNap = false;
        return nanos > 0;
    }

    private void sleep() {
        lock.lock();
        try {
            if (isRunning()) poller.awaitNanos(Long.MAX_VALUE, lock);
        } catch (InterruptedException _) {
            // Only stop() ends this thread.
        } finally {
            lock.unlock();
        }
    }

    /** Allocates nothing, because memory may have run out, and leaves the rest to the driver's thread. */
    private void onBroken(Throwable cause) {
        if (thrown == null) thrown = cause;
        wake();
    }

    /** Closes the endpoint, which its peers then find dead, and fails every call. */
    private void closeBroken(Throwable cause, boolean isLastAttempt) {
        callers.wakeAll();
        RdmaException broken = PollGuard.broken(cause);
        lock.lock();
        try {
            callers.wakeAll();
            failure = end = broken;
            if (!isLastAttempt) release.run();
        } catch (RuntimeException undelivered) {
            broken.addSuppressed(undelivered);
        } finally {
            lock.unlock();
        }
        failAll(broken);
        System.getLogger(BlockingDriver.class.getName())
                .log(Level.ERROR, thread.getName() + ": " + broken.getMessage(), broken);
    }

    /** Closes the endpoint with {@code close}, under the lock. Then fails what is pending and ends the thread. */
    void stop(Runnable close) {
        lock.lock();
        try {
            close.run();
        } finally {
            failAll(PollGuard.closed());
            lock.unlock();
            callers.wakeAll();
            wake();
            Threads.awaitEnd(thread);
            poller.close();
        }
    }
}
