package io.verbena.provider.shm;

import io.verbena.provider.soft.WorkerService;

/** Something that a {@link ShmWorker} polls while it is busy, and leaves alone until its bell rings once it is not. */
abstract class WorkerTask {
    final ShmWorker worker;
    final int doorbellId;

    // The worker's own.
    boolean isActive;
    boolean hasWorked;
    boolean isRemoved;

    WorkerTask(ShmWorker worker) {
        this.worker = worker;
        this.doorbellId = worker.nextDoorbellId();
    }

    /** Returns the work done, which is about {@code budget} at most. */
    abstract int progress(int budget);

    /** {@link #progress} has thrown. It may be half done, and may throw again, as with a mapped file that was cut short. */
    void onException() {}

    /** Asks the peer to ring this task's bell when there is more to do. */
    void armDoorbell() {}

    /** There has been a full fence since the last progress. */
    void afterFence() {}

    /** Returns 0 if a timer did something, else the time until one is due, or {@link WorkerService#NEVER}. */
    long runTimers(long now) {
        return WorkerService.NEVER;
    }

    /** Has the task polled soon. Any thread may call it, with any lock or none. */
    final void wake() {
        worker.ring(doorbellId);
    }
}
