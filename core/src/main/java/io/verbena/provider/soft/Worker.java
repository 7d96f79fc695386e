package io.verbena.provider.soft;

import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.FieldHandles;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * Protocol state that moves only when it is driven: by its owner while the owner polls, else by the service thread.
 *
 * <p>Once a tick the service thread marks the worker, and the owner's next poll clears the mark and runs the timers. A
 * mark that lasts a whole tick means that the owner has gone. The service thread then takes over and <em>parks</em> the
 * worker, which arranges to be woken, so that an idle device has no ticks. An owner that arms a completion queue is
 * about to sleep, and parks the worker itself.
 */
public abstract class Worker {
    public static final long TICK_NANOS = 1_000_000;

    /** Each tick may take a polling owner off its core, so one that has stayed for a while gets fewer. */
    private static final long SLOW_TICK_NANOS = 5 * TICK_NANOS;

    private static final int MARKS_BEFORE_SLOWING = 10;

    /** After work the service thread polls this long, so that a busy peer need not wake it for each request. */
    private static final long LINGER_NANOS = 20_000;

    private static final int SERVICE_BUDGET = 64;
    private static final int PARK_ATTEMPTS = 4;

    private static final VarHandle MODE = FieldHandles.handle(MethodHandles.lookup(), "mode", int.class);
    private static final int OWNER_POLLING = 0;
    private static final int MARKED = 1;
    private static final int PARKED = 2;

    /** Guards everything that the worker drives. */
    public final BiasedLock lock = new BiasedLock();

    private final WorkerService service;
    private volatile int mode = PARKED;
    private volatile long dueAt;
    private int armedQueues;
    private boolean isRetired;
    // The service thread's own.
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

    /** Does about {@code budget} units of what can be done now, and returns how many it did. */
    protected abstract int progress(int budget);

    /** Runs the timers of a worker that stays awake. */
    protected abstract void tick(long now);

    /**
     * Arranges that new work makes {@link #isWakeRequested} true and wakes the service, then looks for work again and runs the
     * timers. Returns 0 if it found work, else the time to its next deadline or {@link WorkerService#NEVER}.
     */
    protected abstract long park(long now);

    /** The worker is being polled, so new work need not wake the service. */
    protected abstract void unpark();

    /** Whether a parked worker has been called for. Asked without the lock. */
    protected abstract boolean isWakeRequested();

    /** Has all of the worker's queue pairs looked at again, because a failure may have lost the record of their work. */
    protected abstract void rescheduleAll();

    /** The owner's poll. Hold the lock. */
    final void poll(int budget) {
        if (mode == OWNER_POLLING) {
            progress(budget);
            return;
        }
        if (MODE.compareAndSet(this, MARKED, OWNER_POLLING)) tick(service.nanoTime());
        progress(budget);
        afterPost();
    }

    /** The owner has made new work, which someone must see to. Hold the lock. */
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

    /** For a service that has no thread to hand over from, and calls {@link #runParked} whenever the worker is due. */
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

    /** Keeps the service away from now on, even in a turn that has begun. */
    public final void retire() {
        BiasedLock.Ticket ticket = lock.lock();
        isRetired = true;
        lock.unlock(ticket);
    }

    /** The service's turn has failed, so its next one must look at this worker. */
    final void recover() {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!isRetired) rescheduleAll();
            dueAt = service.nanoTime();
        } finally {
            lock.unlock(ticket);
        }
    }

    /** The service's turn. Returns the time until its next one. */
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
        // An owner that was woken by this work will be back at once, and should find the service ticking.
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
            // An owner who has just been woken needs the processor more than a peer needs the service.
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
