package io.verbena.internal.runtime;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Decides which of a {@link BlockingDriver}'s blocked callers poll, and which park. Thread-safe.
 *
 * <p>Every caller polls for about a round trip. After that only a <em>leader</em> goes on, so that waiters do not take
 * the processors from the peers that they wait for.
 *
 * <p>Switching threads costs several round trips. So <em>quick</em> callers, which do nothing between their calls, take
 * turns: one makes call after call, while the others stay parked even if their results have come, and then it wakes the
 * next of those and parks. A caller that does other work is always woken at once.
 *
 * <p>A <em>worker</em> of a pool waits only for its next task, and always beside an idle worker. Waking the driver's thread for
 * that idle one would cost more than a brief task, so a worker whose tasks are brief counts as its own successor.
 */
final class CallerScheduler {
    /** The driver's part. */
    @FunctionalInterface
    interface Polling {
        /**
         * Polls, unless another thread holds the lock.
         *
         * @param defersWakeUps whether the quick callers whose promises end are to wait for their turns
         * @param maxDispatched how many other waiting callers may be given work that this one could take later
         */
        void tryPoll(Promise<?> awaited, boolean defersWakeUps, int maxDispatched);
    }

    /** Within this time a peer that is running has answered. */
    private static final long ROUND_TRIP_NANOS = Math.min(4_000, BlockingDriver.SPIN_NANOS);

    /** Within this time a peer has answered even if it has had to switch threads first. */
    private static final long THREAD_SWITCH_NANOS = Math.min(30_000, BlockingDriver.SPIN_NANOS);

    private static final long TURN_NANOS = 100_000;

    /** The other half of the processors is for the peers. */
    private static final int MAX_RUNNING = Math.max(1, Runtime.getRuntime().availableProcessors() / 2);

    /** A leader polls at least this often, because it may have spent its spin time without a processor. */
    private static final int MIN_LEADER_POLLS = BlockingDriver.SPIN_NANOS > 0 ? 16 : 1;

    /** While the peers are too slow for turns, one caller in up to this many finds out whether they still are. */
    private static final int MAX_PROBE_INTERVAL = 31;

    private final Polling polling;
    private final ProcessorYielder yielder;
    private final ThreadLocal<CallerHistory> histories = ThreadLocal.withInitial(CallerHistory::new);
    private final AtomicInteger pollers = new AtomicInteger();
    private final AtomicInteger leaders = new AtomicInteger();

    /**
     * The ended promises whose callers wait for their turns. A thread that has seen its result before it could park
     * leaves its entry behind, which only wastes a turn.
     */
    private final Queue<Promise<?>> ready = new ConcurrentLinkedQueue<>();

    /** When a caller last ran. One that has yielded may wait for a processor or a carrier for any time. */
    private final AtomicLong activeAt = new AtomicLong(System.nanoTime());

    /** Whether a caller has run since the driver's thread was last asked to poll. */
    private volatile boolean isRelieved;

    private volatile long turnBeganAt = System.nanoTime();
    private volatile boolean isTurnStarting;
    private long spinNanos = BlockingDriver.SPIN_NANOS;

    // Threads race for these estimates, where a lost update only moves a probe.
    private int probeInterval;
    private int callsToProbe;

    CallerScheduler(Polling polling, ProcessorYielder yielder) {
        this.yielder = yielder;
        this.polling = polling;
    }

    /** Sets how long a leader polls. With more than the usual time, every caller is a leader. */
    void setSpin(long nanos) {
        spinNanos = nanos;
    }

    private int maxRunning() {
        return isBusyPolling() ? Integer.MAX_VALUE : MAX_RUNNING;
    }

    private boolean isBusyPolling() {
        return spinNanos > BlockingDriver.SPIN_NANOS;
    }

    /**
     * Polls until the promise ends or its caller should park.
     *
     * @return whether some caller is polling, or is expected to within a moment
     */
    boolean pollFor(Promise<?> promise) {
        CallerHistory history = histories.get();
        long start = System.nanoTime();
        history.onCall(start);
        promise.isCallerQuick = history.isQuick() && (!promise.isForWorker || history.isBrief());
        boolean hasSuccessor;
        boolean isLast;
        pollers.incrementAndGet();
        try {
            // A call that ends at once does not poll, so a loop of such calls must not keep the driver's thread away.
            if (!promise.isDone()) onActive(start);
            hasSuccessor = isTurnOver(start) && wakeNext() && promise.isCallerQuick;
            if (hasSuccessor || promise.isDone()) history.onReturn(start);
            else hasSuccessor = poll(promise, history, start);
        } finally {
            isLast = pollers.decrementAndGet() == 0;
        }
        boolean isBackSoon = promise.isCallerQuick || (promise.isForWorker && history.isBrief());
        return hasSuccessor || !isLast || (isBackSoon && promise.isReported());
    }

    /** Called by a thread that is about to take the driver's lock. */
    void onBegin() {
        CallerHistory history = histories.get();
        if (!history.isAlwaysQuick()) history.onBegin(System.nanoTime());
    }

    /** Called by a thread that has just run an operation for which it does not wait. */
    void onCallWithoutWait(long startedAt) {
        CallerHistory history = histories.get();
        history.onCall(startedAt);
        history.onReturn(System.nanoTime());
    }

    private boolean isTurnOver(long now) {
        return now - turnBeganAt >= TURN_NANOS && !ready.isEmpty();
    }

    /** Returns whether it has passed the turn on. */
    private boolean poll(Promise<?> promise, CallerHistory history, long start) {
        if (history.expectsLongWait() && !promise.isCallerQuick && !isBusyPolling()) {
            pollOnce(promise, 0);
            if (promise.isReported()) history.onReturn(System.nanoTime());
            return false;
        }
        boolean isPatient = ready.isEmpty() || --callsToProbe <= 0;
        long now = start;
        while (isPatient && !promise.isDone() && now - start < ROUND_TRIP_NANOS) {
            pollOnce(promise, 0);
            now = System.nanoTime();
        }
        boolean hasPassed = false;
        if (!promise.isDone()) {
            hasPassed = leadOrFollow(promise, start, isPatient ? THREAD_SWITCH_NANOS : 0);
            now = System.nanoTime();
        }
        if (isPatient && (hasPassed || probeInterval > 0)) {
            probeInterval = hasPassed ? Math.min(2 * probeInterval + 1, MAX_PROBE_INTERVAL) : 0;
            callsToProbe = probeInterval;
        }
        if (promise.isReported()) history.onWaited(now, now);
        return hasPassed;
    }

    private void pollOnce(Promise<?> promise, int maxDispatched) {
        boolean isQuick = promise.isCallerQuick;
        polling.tryPoll(promise, isQuick, isQuick ? maxDispatched : Integer.MAX_VALUE);
        if (ready.isEmpty()) return;
        for (int idle = maxRunning() - pollers.get(); idle > 0 && wakeNext(); ) idle--;
    }

    private boolean leadOrFollow(Promise<?> promise, long start, long patienceNanos) {
        try {
            if (leaders.incrementAndGet() <= maxRunning()) return lead(promise, start, patienceNanos);
            pollOnce(promise, 0);
            return false;
        } finally {
            leaders.decrementAndGet();
        }
    }

    /** Returns whether it has passed the turn on, which it does once its patience is over. */
    private boolean lead(Promise<?> promise, long start, long patienceNanos) {
        // A worker has not waited for its reply's acknowledgement, so it polls for that call's time too.
        long limitNanos = BlockingDriver.spinLimit(spinNanos) * (promise.isForWorker ? 2 : 1);
        for (int polls = 1; ; polls = Math.min(polls + 1, MIN_LEADER_POLLS)) {
            long now = System.nanoTime();
            boolean mayPass = now - start >= patienceNanos;
            onActive(now);
            pollOnce(promise, mayPass ? 1 : 0);
            if (promise.isDone() || Thread.currentThread().isInterrupted()) return false;
            if (mayPass && wakeNext()) return true;
            if (now - start >= limitNanos && polls >= MIN_LEADER_POLLS) return false;
            if (!yielder.giveWay(promise.isForWorker)) polls = MIN_LEADER_POLLS;
        }
    }

    private void onActive(long now) {
        activeAt.setRelease(now);
        if (!isRelieved) isRelieved = true;
    }

    /** Notes that a caller that has parked is running again. */
    void onResumed() {
        CallerHistory history = histories.get();
        long now = System.nanoTime();
        history.onWaited(now, activeAt.get());
        // A turn counts from when its caller runs, or a slow wake-up would use it up.
        if (isTurnStarting && history.isQuick()) {
            isTurnStarting = false;
            turnBeganAt = now;
        }
    }

    /** Has the promise's parked caller wait for its turn. */
    boolean defer(Promise<?> ended) {
        return ready.add(ended);
    }

    boolean hasDeferred() {
        return !ready.isEmpty();
    }

    private boolean wakeNext() {
        Promise<?> next = ready.poll();
        if (next == null) return false;
        turnBeganAt = System.nanoTime();
        isTurnStarting = true;
        next.unparkCaller();
        return true;
    }

    void wakeAll() {
        for (Promise<?> next = ready.poll(); next != null; next = ready.poll()) next.unparkCaller();
    }

    /** Makes {@link #nanosToTakeOver} 0 until a caller runs again. */
    void handOver() {
        isRelieved = false;
    }

    /**
     * Returns how long the driver's thread should wait, if it is to take over after {@code idleNanos} without callers.
     */
    long nanosToTakeOver(long idleNanos) {
        return isRelieved ? Math.max(0, activeAt.get() + idleNanos - System.nanoTime()) : 0;
    }
}
