package io.verbena.soft;

import io.verbena.spi.BiasedLock;
import io.verbena.spi.Threads;
import java.lang.System.Logger.Level;
import java.util.concurrent.locks.LockSupport;

/** A software device's one thread. It serves workers whose owners are away, and never runs user code. */
public final class ServiceThread implements Service {
    /** How the thread sleeps, and what it does with whatever woke it. */
    public interface Waiter {
        void await(long nanos);

        /** Ends the current wait, or else the next. Thread-safe. */
        void wakeup();
    }

    private static final long PAUSE_AFTER_FAILURE_NANOS = 100_000_000;

    private final SoftDevice device;
    private final Waiter waiter;
    private final Thread thread;
    private volatile boolean requested;
    private volatile boolean sleeping;
    private volatile long wakeAt;
    private volatile boolean stopped;

    public ServiceThread(SoftDevice device, Waiter waiter) {
        this.device = device;
        this.waiter = waiter;
        this.thread = new BiasedLock.Visitor(this::run, "verbena-service");
    }

    @SuppressWarnings("ReferenceEquality")
    public boolean isCurrentThread() {
        return Thread.currentThread() == thread;
    }

    public void start() {
        thread.start();
    }

    @Override
    public long nanoTime() {
        return System.nanoTime();
    }

    @Override
    public void serveBy(long deadline) {
        requested = true;
        if (sleeping && deadline - wakeAt < 0) waiter.wakeup();
    }

    private void run() {
        while (!stopped) {
            try {
                turn();
            } catch (RuntimeException | Error failure) {
                // Such as a registered file that was cut short. The other queue pairs still need this thread.
                System.getLogger(ServiceThread.class.getName()).log(Level.ERROR, device.name() + " failed", failure);
                device.reportFatal();
                LockSupport.parkNanos(PAUSE_AFTER_FAILURE_NANOS);
            }
        }
    }

    private void turn() {
        requested = false;
        long now = nanoTime();
        long delay = device.serveWorkers(now);
        wakeAt = now + delay;
        sleeping = true;
        waiter.await(requested ? 0 : delay);
        sleeping = false;
    }

    /** Returns once the thread has ended, which takes no longer than its present turn. */
    public void stop() {
        stopped = true;
        waiter.wakeup();
        Threads.awaitEnd(thread);
    }
}
