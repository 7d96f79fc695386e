package io.verbena.internal.util;

import io.verbena.internal.linux.Membarrier;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * A non-reentrant lock that costs the thread that it is biased to only two plain stores and no fence. Another thread
 * pays a system call to revoke the bias. A thread gets the bias by taking the lock many times in a row.
 *
 * <p>This is Dekker's algorithm with one side paying for both fences. The biased thread sets its {@code inside} flag
 * and checks that it still has the bias. Another thread revokes the bias, makes every processor run a fence, and waits
 * until the flag is clear.
 */
public final class BiasedLock {
    private static final int MIN_STREAK = 256;
    private static final int MAX_STREAK = 1 << 16;

    /** A bias that is revoked sooner has cost more than it saved, so the next bias needs a longer streak. */
    private static final long BREAK_EVEN_NANOS = 500_000;

    private static final int SPINS_BEFORE_PAUSING = 1000;
    private static final long PAUSE_NANOS = 20_000;
    private static final int MAX_PAUSES_TO_YIELD = 100;
    private static final Ticket UNBIASED = new Ticket(null);

    private final ReentrantLock fallback = new ReentrantLock();
    private volatile Ticket bias = UNBIASED;
    private Ticket lastBias = UNBIASED;
    private long streakThreadId;
    private int streak;
    private int streakNeeded = MIN_STREAK;
    private long biasedAtNanos;
    private boolean shouldYield;

    /**
     * Proof of holding the lock. Each thread has its own flag, so a thread that lost the bias cannot clear another's.
     */
    public static final class Ticket {
        private static final VarHandle INSIDE = FieldHandles.handle(MethodHandles.lookup(), "inside", boolean.class);

        private final @Nullable Thread thread;

        @SuppressWarnings("unused") // Accessed through INSIDE.
        private boolean inside;

        private Ticket(@Nullable Thread thread) {
            this.thread = thread;
        }
    }

    @SuppressWarnings("ReferenceEquality")
    public Ticket lock() {
        Ticket ticket = bias;
        if (ticket.thread == Thread.currentThread()) {
            Ticket.INSIDE.setOpaque(ticket, true);
            if (bias == ticket) return ticket;
            Ticket.INSIDE.setRelease(ticket, false);
        }
        return lockSlowly();
    }

    public void unlock(Ticket ticket) {
        if (ticket.thread != null) Ticket.INSIDE.setRelease(ticket, false);
        else unlockSlowly();
    }

    /** Makes the next unlock let a waiting thread go first. For a long-running holder that will lock again at once. */
    public void yieldOnUnlock() {
        shouldYield = true;
    }

    /** Returns once the current holder, if any, has unlocked. */
    public void awaitHolder() {
        unlock(lock());
    }

    @SuppressWarnings("LockNotBeforeTry") // The caller unlocks.
    private Ticket lockSlowly() {
        fallback.lock();
        Ticket ticket = bias;
        if (ticket.thread == null) return UNBIASED;
        bias = UNBIASED;
        streakNeeded = System.nanoTime() - biasedAtNanos < BREAK_EVEN_NANOS
                ? Math.min(4 * streakNeeded, MAX_STREAK)
                : MIN_STREAK;
        Membarrier.run();
        for (int spins = 0; (boolean) Ticket.INSIDE.getAcquire(ticket); spins++) {
            if (spins < SPINS_BEFORE_PAUSING) Thread.onSpinWait();
            else LockSupport.parkNanos(PAUSE_NANOS);
        }
        return UNBIASED;
    }

    @SuppressWarnings("ReferenceEquality")
    private void unlockSlowly() {
        Thread thread = Thread.currentThread();
        streak = thread.threadId() == streakThreadId ? streak + 1 : 0;
        streakThreadId = thread.threadId();
        if (streak >= streakNeeded && Membarrier.IS_AVAILABLE && !(thread instanceof UnbiasedThread)) {
            if (lastBias.thread != thread) lastBias = new Ticket(thread);
            biasedAtNanos = System.nanoTime();
            bias = lastBias;
            streak = 0;
        }
        int pauses = shouldYield ? MAX_PAUSES_TO_YIELD : 0;
        shouldYield = false;
        fallback.unlock();
        while (pauses-- > 0 && fallback.hasQueuedThreads() && !fallback.isLocked()) LockSupport.parkNanos(PAUSE_NANOS);
    }

    /** A daemon thread that never gets the bias, because it only stands in for the lock's usual holder. */
    public static final class UnbiasedThread extends Thread {
        public UnbiasedThread(Runnable task, String name) {
            super(task, name);
            setDaemon(true);
        }
    }
}
