package io.verbena.internal.runtime;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.Threads;
import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Makes a polled endpoint thread-safe, by one lock, and keeps it polled. A blocked caller polls for itself briefly and
 * then parks. The driver's own thread polls whenever no caller does, and never runs user code.
 */
public final class BlockingDriver extends PromiseOwner {
    /** About what it costs to sleep and be woken. With one processor, spinning only delays the peer. */
    public static final long SPIN_NANOS = Runtime.getRuntime().availableProcessors() > 1 ? 50_000 : 0;
    /** While callers keep polling, the driver's thread checks only this often, and leaves the queues unarmed. */
    private static final long NAP_NANOS = 1_000_000;

    /** For this long a lone caller polls without a pause. Then it yields between polls. */
    private static final long EAGER_NANOS = 5_000;

    /** Up to this many callers, polling and yielding in turn costs less than parking and waking each. */
    private static final int MAX_SPINNERS = 8 * Runtime.getRuntime().availableProcessors();

    /** A caller polls at least this often, because it may have spent its spin time without a processor. */
    private static final int MIN_TURNS = SPIN_NANOS > 0 ? 16 : 1;

    /** Closing a broken endpoint takes memory, which may be what has run out, so it is retried for about a minute. */
    private static final int MAX_RELEASE_ATTEMPTS = 600;

    private static final long RELEASE_RETRY_NANOS = 100_000_000;

    private final IntSupplier poll;
    private final Poller poller;
    private final Thread thread;
    private final AtomicInteger spinners = new AtomicInteger();
    /** Whether a caller has polled since the driver's thread last checked. */
    private volatile boolean hasCallerPolled;
    /** When a spinner last ran. A virtual thread that has yielded may wait for a carrier for any time. */
    private volatile long spunAt;

    /** What a poll or a call has thrown that leaves the endpoint in an unknown state. */
    private volatile @Nullable Throwable thrown;

    private volatile @Nullable RdmaException failure;
    private Runnable release = () -> {};
    private long callerSpinNanos = SPIN_NANOS;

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
        callerSpinNanos = nanos;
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
        return locked(() -> {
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
        });
    }

    /** The lock is held only briefly, so a few tries cost less than parking. */
    @Override
    @SuppressWarnings("LockNotBeforeTry") // The caller unlocks.
    public void lock() {
        for (int turn = 0; turn < MIN_TURNS; turn++) {
            if (lock.tryLock()) return;
            yieldProcessor();
        }
        lock.lock();
    }

    @SuppressWarnings("ThreadPriorityCheck") // Whoever this thread waits for may be waiting for its processor.
    private static void yieldProcessor() {
        Thread.yield();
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

    @Override
    void runCleanUp(Runnable cleanUp) {
        cleanUp.run();
    }

    /** Polls until the promise ends or it is time to park. The last caller to stop hands over to the thread. */
    @Override
    void pollFor(Promise<?> promise) {
        boolean isLast;
        int rank = spinners.incrementAndGet();
        try {
            if (rank <= MAX_SPINNERS) spin(promise);
        } finally {
            hasCallerPolled = true;
            isLast = spinners.decrementAndGet() == 0;
        }
        // The thread may sleep on deadlines that a caller has changed, or other promises may need polling.
        if (!isLast || (promise.isReported() && locked(pending::isEmpty))) poller.wakeup();
        else wake();
    }

    /** A virtual thread that yields may be scheduled again ahead of all others, so it must park in the end. */
    public static long spinLimit(long wantedNanos) {
        return Thread.currentThread().isVirtual() ? Math.min(wantedNanos, SPIN_NANOS) : wantedNanos;
    }

    private void spin(Promise<?> promise) {
        long limitNanos = spinLimit(callerSpinNanos);
        long start = System.nanoTime();
        spunAt = start;
        for (int turns = 1; !promise.isDone(); ) {
            if (!lock.hasQueuedThreads() && lock.tryLock()) pollAndUnlock();
            long spent = System.nanoTime() - start;
            if (promise.isDone()
                    || Thread.currentThread().isInterrupted()
                    || (spent >= limitNanos && turns >= MIN_TURNS)) return;
            if (spent < EAGER_NANOS && spinners.get() == 1) continue;
            spunAt = start + spent;
            yieldProcessor();
            turns = Math.min(turns + 1, MIN_TURNS);
        }
    }

    /** Has the driver's thread take over at once. */
    @Override
    public void wake() {
        hasCallerPolled = false;
        poller.wakeup();
        LockSupport.unpark(thread);
    }

    private int pollAndUnlock() {
        try {
            return isRunning() ? poll.getAsInt() : 0;
        } catch (RuntimeException | Error cause) {
            onBroken(cause);
            return 0;
        } finally {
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
        while (isRunning()) {
            if (hasCallerPolled || (spinners.get() > 0 && System.nanoTime() - spunAt < NAP_NANOS)) {
                hasCallerPolled = false;
                LockSupport.parkNanos(NAP_NANOS);
                continue;
            }
            lock();
            if (pollAndUnlock() > 0) workedAt = System.nanoTime();
            // It yields after work too, because the work has most likely woken a caller.
            if (System.nanoTime() - workedAt < SPIN_NANOS) yieldProcessor();
            else sleep();
        }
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
        RdmaException broken = PollGuard.broken(cause);
        lock.lock();
        try {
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
            wake();
            Threads.awaitEnd(thread);
            poller.close();
        }
    }
}
