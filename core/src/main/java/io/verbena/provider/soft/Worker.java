package io.verbena.provider.soft;

import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.FieldHandles;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * Protocol state that advances only when a thread drives it. The <em>owner</em>, which is the user's thread that polls
 * the completion queue, drives the worker while it polls. The service thread drives it at all other times.
 *
 * <p>Once a tick the service thread marks the worker, and the owner's next poll clears the mark and runs the timers. A
 * mark that lasts a whole tick means that the owner has stopped polling. The service thread then takes over and
 * <em>parks</em> the worker: it arranges to be woken by new work, so that an idle device needs no ticks. An owner that
 * arms a completion queue is about to sleep, and parks the worker itself.
 */
public abstract class Worker {
    public static final long TICK_NANOS = 1_000_000;

    /** Each tick may preempt a polling owner, so ticks slow down once the owner has been polling for a while. */
    private static final long SLOW_TICK_NANOS = 5 * TICK_NANOS;

    private static final int MARKS_BEFORE_SLOWING = 10;

    /** After doing work the service thread polls this long, so that a busy peer need not wake it for each request. */
    private static final long LINGER_NANOS = 20_000;

    private static final int SERVICE_BUDGET = 64;
    private static final int PARK_ATTEMPTS = 4;

    private static final VarHandle MODE = FieldHandles.handle(MethodHandles.lookup(), "mode", int.class);
    private static final int OWNER_POLLING = 0;
    private static final int MARKED = 1;
    private static final int PARKED = 2;

    /** Guards everything that the worker drives. */
    public final BiasedLock lock = new BiasedLock();

    protected final WorkerService service;
    private volatile int mode = PARKED;
    private volatile long dueAt;
    private int armedQueues;
    private boolean isRetired;
    // Only the service thread uses these three.
    private long markedAt;
    private long marksInARow;
    private long workedAt;

    protected Worker(WorkerService service) {
        this.service = service;
        long now = service.nanoTime();
        this.dueAt = now;
        this.markedAt = now;
        this.workedAt = now - TICK_NANOS;
    }

    /** Does up to about {@code budget} units of work without blocking, and returns how many it did. */
    protected abstract int progress(int budget);

    /** Runs the timers of a worker that is not parked. */
    protected abstract void tick(long now);

    /**
     * Arranges for new work to make {@link #isWakeRequested} true and wake the service, then checks for work again and
     * runs the timers. Returns 0 if it found work, and otherwise the time to the next deadline or
     * {@link WorkerService#NEVER}.
     */
    protected abstract long park(long now);

    /** Undoes {@link #park}: a thread is polling the worker, so new work need not wake the service. */
    protected abstract void unpark();

    /** Whether new work has arrived for a parked worker. Called without the lock. */
    protected abstract boolean isWakeRequested();

    /** Schedules all of the worker's queue pairs, because an exception may have lost the record of which have work. */
    protected abstract void rescheduleAll();

    /** Drives the worker for its owner. The caller holds the lock. */
    final void poll(int budget) {
        if (mode == OWNER_POLLING) {
            progress(budget);
            return;
        }
        if (MODE.compareAndSet(this, MARKED, OWNER_POLLING)) tick(service.nanoTime());
        progress(budget);
        afterPost();
    }

    /** Makes sure that some thread will drive the work that the owner has just posted. The caller holds the lock. */
    public final void afterPost() {
        if (mode == PARKED) parkOrResume();
    }

    private void parkOrResume() {
        long now = service.nanoTime();
        long delay = 0;
        for (int i = 0; i < PARK_ATTEMPTS && delay == 0 && armedQueues > 0; i++) delay = park(now);
        if (armedQueues > 0) {
            dueAt = now + delay;
            if (delay < WorkerService.NEVER) service.serveBy(now + delay);
        } else {
            mode = OWNER_POLLING;
            unpark();
            service.serveBy(now + TICK_NANOS);
        }
    }

    final void onArmed() {
        armedQueues++;
        mode = PARKED;
        parkOrResume();
    }

    final void onDisarmed() {
        armedQueues--;
    }

    /** Keeps the worker parked, for a service that has no thread and calls {@link #runParked} whenever work is due. */
    public final void parkPermanently() {
        armedQueues++;
    }

    public final void runParked() {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            parkOrResume();
        } finally {
            lock.unlock(ticket);
        }
    }

    /** Stops the service from driving this worker, even in a pass that has already begun. */
    public final void retire() {
        BiasedLock.Ticket ticket = lock.lock();
        isRetired = true;
        lock.unlock(ticket);
    }

    /** Makes the service's next pass drive this worker, after a pass that threw. */
    final void recover() {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!isRetired) rescheduleAll();
            dueAt = service.nanoTime();
        } finally {
            lock.unlock(ticket);
        }
    }

    /** Marks the worker or takes over, on the service thread. Returns the time until the next call is due. */
    public final long serve(long now, Runnable onTakeOver) {
        int seen = mode;
        if (seen != PARKED) {
            if (now - markedAt < tickNanos()) return markedAt + tickNanos() - now;
            markedAt = now;
            if (seen == OWNER_POLLING) {
                MODE.compareAndSet(this, OWNER_POLLING, MARKED);
                marksInARow++;
                return tickNanos();
            }
        }
        marksInARow = 0;
        if (seen == MARKED || isWakeRequested() || now - dueAt >= 0) takeOver(now, onTakeOver);
        // Keep ticking after recent work: an owner that the work has woken will poll again at once.
        boolean ticking = mode != PARKED || now - workedAt < TICK_NANOS;
        return Math.clamp(mode == PARKED ? dueAt - now : TICK_NANOS, 0, ticking ? TICK_NANOS : WorkerService.NEVER);
    }

    private long tickNanos() {
        return marksInARow < MARKS_BEFORE_SLOWING ? TICK_NANOS : SLOW_TICK_NANOS;
    }

    private void takeOver(long now, Runnable onTakeOver) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (isRetired) return;
            if (MODE.compareAndSet(this, MARKED, PARKED)) onTakeOver.run();
            if (mode != PARKED) return;
            unpark();
            int armedBefore = armedQueues;
            if (progress(SERVICE_BUDGET) > 0) workedAt = now;
            // Do not linger after waking the owner, which needs the processor more than a peer needs the service.
            if (armedQueues < armedBefore) workedAt = now - LINGER_NANOS;
            if (now - workedAt >= LINGER_NANOS) {
                dueAt = now + park(now);
                return;
            }
            dueAt = now;
            if (now - markedAt < TICK_NANOS) return;
            markedAt = now;
            tick(now);
        } finally {
            lock.unlock(ticket);
        }
    }
}
