package io.verbena.internal.runtime;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.Threads;
import java.lang.System.Logger.Level;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The blocking layer: makes a polled endpoint thread-safe, and keeps it polled. A blocked caller polls for itself
 * briefly and then parks. The driver's thread polls whenever no caller does, and never runs user code.
 */
public final class BlockingDriver {
    /** About what it costs to sleep and be woken. With one processor, spinning only delays the peer. */
    public static final long SPIN_NANOS = Runtime.getRuntime().availableProcessors() > 1 ? 50_000 : 0;
    /** While callers keep polling, the thread only looks in this often, and leaves the queues unarmed. */
    private static final long NAP_NANOS = 1_000_000;

    /** For this long a lone poller keeps its processor. Then it gives way to any thread that waits for one. */
    private static final long EAGER_NANOS = 5_000;

    /** Callers who poll and give way in turn cost less than waking each, but only so many of them. */
    private static final int MAX_SPINNERS = 8 * Runtime.getRuntime().availableProcessors();

    /** A caller who has spent its time without a processor still has this many turns. */
    private static final int MIN_TURNS = SPIN_NANOS > 0 ? 16 : 1;

    /** Closing a broken endpoint takes memory, which may be what is short. It is tried for about a minute. */
    private static final int MAX_RELEASE_ATTEMPTS = 600;

    private static final long RELEASE_RETRY_NANOS = 100_000_000;

    /** Guards the endpoint. */
    private final ReentrantLock lock = new ReentrantLock();

    final EventLoop loop;

    private final IntSupplier poll;
    private final Poller poller;
    private final Thread thread;
    private final Set<Promise<?>> pending = new HashSet<>();
    private final AtomicInteger spinners = new AtomicInteger();
    /** A caller has polled since the thread last looked. */
    private volatile boolean isAttended;
    /** When a spinner last ran. A virtual thread that has given way may wait for a carrier for any time. */
    private volatile long spunAt;

    /** What a poll or a call has thrown that leaves the endpoint in an unknown state. */
    private volatile @Nullable Throwable thrown;

    private volatile @Nullable RdmaException failure;
    private volatile @Nullable RdmaException end;
    private Runnable release = () -> {};
    private long callerSpinNanos = SPIN_NANOS;

    /** @param poll polls the endpoint, under the lock, and returns the work done */
    public BlockingDriver(
            Platform platform,
            EventLoop loop,
            IntSupplier poll,
            Function<Poller, Poller.Membership> join,
            String name) {
        this.loop = loop;
        this.poll = poll;
        this.poller = platform.pollers().get();
        this.thread = Thread.ofPlatform().daemon().name("verbena-" + name).unstarted(this::drive);
        var _ = join.apply(poller);
    }

    public static void checkPossible(Platform platform) {
        if (!platform.hasThreads())
            throw new IllegalArgumentException("A simulation has no threads to block. Use the polled endpoint.");
    }

    public boolean hasEnded() {
        return end != null;
    }

    /** Why the endpoint has broken, if it has. */
    public @Nullable RdmaException failure() {
        return failure;
    }

    public void run(Runnable action) {
        call(() -> {
            action.run();
            return this;
        });
    }

    /** Before {@link #start}: how long a blocked caller polls for itself. */
    public void setCallerSpin(long nanos) {
        callerSpinNanos = nanos;
    }

    /** @param abort closes the polled endpoint without waiting, if it breaks. After an {@link Error} it is run again. */
    public void start(Runnable abort) {
        release = abort;
        thread.start();
    }

    /** Calls the endpoint, and has whatever that begins seen to. */
    public <T> T call(Supplier<T> action) {
        T result = locked(action);
        wake();
        return result;
    }

    /** Begins an operation, whose promise the caller is about to {@link Promise#await} or to turn into a future. */
    public <T> Promise<T> begin(Consumer<Promise<T>> operation) {
        return locked(() -> {
            Promise<T> promise = newPromise();
            try {
                operation.accept(promise);
            } catch (RuntimeException refused) {
                promise.abandon();
                throw refused;
            }
            return promise;
        });
    }

    /** Hold the lock. */
    public <T> Promise<T> newPromise() {
        RdmaException ended = end;
        if (ended != null) throw new IllegalStateException(ended.getMessage(), ended);
        var promise = new Promise<T>(this);
        pending.add(promise);
        return promise;
    }

    /** It is held only briefly, so a few tries cost less than a sleep. */
    @SuppressWarnings("LockNotBeforeTry") // The caller unlocks.
    public void lock() {
        for (int turn = 0; turn < MIN_TURNS; turn++) {
            if (lock.tryLock()) return;
            giveWay();
        }
        lock.lock();
    }

    public void unlock() {
        lock.unlock();
    }

    @SuppressWarnings("ThreadPriorityCheck") // Whoever this thread waits for may be waiting for its processor.
    private static void giveWay() {
        Thread.yield();
    }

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

    void forget(Promise<?> promise) {
        pending.remove(promise);
    }

    /** Polls until the promise is kept or it is time to sleep. The last caller to stop hands over to the thread. */
    void pollFor(Promise<?> promise) {
        boolean isLast;
        int rank = spinners.incrementAndGet();
        try {
            if (rank <= MAX_SPINNERS) spin(promise);
        } finally {
            isAttended = true;
            isLast = spinners.decrementAndGet() == 0;
        }
        // The thread may sleep on deadlines that a caller has changed, or others may rely on it.
        if (!isLast || (promise.isReported() && locked(pending::isEmpty))) poller.wakeup();
        else wake();
    }

    /** A virtual thread that gives way may be taken up again ahead of all others, so it must park in the end. */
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
            giveWay();
            turns = Math.min(turns + 1, MIN_TURNS);
        }
    }

    /** Has the thread take over at once. */
    public void wake() {
        isAttended = false;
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
                failLoudly(cause, attempt == MAX_RELEASE_ATTEMPTS);
                return;
            } catch (Error _) {
                LockSupport.parkNanos(RELEASE_RETRY_NANOS);
            }
        }
    }

    private void pollUntilStopped() {
        long workedAt = System.nanoTime();
        while (isRunning()) {
            if (isAttended || (spinners.get() > 0 && System.nanoTime() - spunAt < NAP_NANOS)) {
                isAttended = false;
                LockSupport.parkNanos(NAP_NANOS);
                continue;
            }
            lock();
            if (pollAndUnlock() > 0) workedAt = System.nanoTime();
            // After work too, since that has most likely woken a caller.
            if (System.nanoTime() - workedAt < SPIN_NANOS) giveWay();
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

    /** It allocates nothing, and leaves the rest to the driver's thread. */
    private void onBroken(Throwable cause) {
        if (thrown == null) thrown = cause;
        wake();
    }

    /** Closes the endpoint, which its peers then find dead, and fails every call. */
    private void failLoudly(Throwable cause, boolean isLastAttempt) {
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
        run(() -> failAll(broken));
        System.getLogger(BlockingDriver.class.getName())
                .log(Level.ERROR, thread.getName() + ": " + broken.getMessage(), broken);
    }

    private void failAll(RdmaException cause) {
        if (end == null) end = cause;
        for (Promise<?> promise : List.copyOf(pending)) {
            promise.fail(cause);
            promise.report();
        }
    }

    /** Runs {@code close}, which closes the endpoint, under the lock. Then fails what is pending and ends the thread. */
    public void stop(Runnable close) {
        lock.lock();
        try {
            close.run();
        } finally {
            failAll(new RdmaException(RdmaException.Kind.DISCONNECTED, "This endpoint is closed."));
            lock.unlock();
            wake();
            Threads.awaitEnd(thread);
            poller.close();
        }
    }
}
