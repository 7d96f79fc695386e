package io.verbena.provider.soft;

import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.ServiceLoop;
import io.verbena.internal.util.Threads;

/** A software device's one thread. It serves workers whose owners are away, and never runs user code. */
public final class ServiceThread implements WorkerService {
    /** How the thread sleeps, and what it does with whatever woke it. */
    public interface Waiter {
        void await(long nanos);

        /** Ends the current wait, or else the next. Thread-safe. */
        void wakeup();
    }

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
        var loop = new ServiceLoop(
                ServiceThread.class,
                "A software device's service thread has failed, and goes on. A queue pair that it was serving has failed.",
                this::runOnce,
                () -> {
                    if (!stopped) device.recover();
                });
        this.thread = new BiasedLock.UnbiasedThread(loop, "verbena-service");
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

    /** Returns false once the device is closing. */
    private boolean runOnce() {
        if (stopped) return false;
        requested = false;
        long now = nanoTime();
        long delay = device.serveWorkers(now);
        wakeAt = now + delay;
        sleeping = true;
        waiter.await(requested ? 0 : delay);
        sleeping = false;
        return true;
    }

    /** Returns once the thread has ended, which takes no longer than its present turn. */
    public void stop() {
        stopped = true;
        waiter.wakeup();
        Threads.awaitEnd(thread);
    }
}
