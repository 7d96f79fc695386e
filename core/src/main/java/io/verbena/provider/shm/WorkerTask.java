package io.verbena.provider.shm;

import io.verbena.provider.soft.WorkerService;

/** Work that a {@link ShmWorker} polls while it is active. An idle task waits for its doorbell or deadline. */
abstract class WorkerTask {
    final ShmWorker worker;
    final int doorbellId;

    // Only ShmWorker changes these.
    boolean isActive;
    boolean hasWorked;
    boolean isRemoved;
    boolean isScheduled;
    long dueAt;

    WorkerTask(ShmWorker worker) {
        this.worker = worker;
        this.doorbellId = worker.nextDoorbellId();
    }

    /** Returns the work done, which is about {@code budget} at most. */
    abstract int progress(int budget);

    /** Called when {@link #progress} has thrown. A retry could throw again, as with a truncated mapped file. */
    void onException() {}

    /** Asks the peer to ring this task's doorbell when there is more to do. */
    void armDoorbell() {}

    /** Called when a full fence has followed the last call to {@link #progress}. */
    void afterFence() {}

    /** Returns 0 if a timer fired, and otherwise the time to the next deadline or {@link WorkerService#NEVER}. */
    long runTimers(long now) {
        return WorkerService.NEVER;
    }

    /** Whether the task need not be polled until it is woken, or its next deadline comes. */
    boolean isBlocked() {
        return false;
    }

    /** Makes the worker poll this task soon. Any thread may call this method, with any lock or none. */
    final void wake() {
        worker.ring(doorbellId);
    }
}
