package io.verbena.provider.soft;

import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.ServiceLoop;
import io.verbena.internal.util.Threads;

/** A software device's only thread. It drives the workers whose owners are not polling, and never runs user code. */
public final class ServiceThread implements WorkerService {
    /** Puts the thread to sleep, and handles the I/O that wakes it. */
    public interface Waiter {
        void await(long nanos);

        /** Ends the current wait or, if the thread is not waiting, the next wait. Thread-safe. */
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

    /** Has the thread pass over the workers again before it sleeps. Only that thread calls this. */
    public void requestPass() {
        requested = true;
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

    /** Returns when the thread has ended, which it does after its current pass over the workers. */
    public void stop() {
        stopped = true;
        waiter.wakeup();
        Threads.awaitEnd(thread);
    }
}
