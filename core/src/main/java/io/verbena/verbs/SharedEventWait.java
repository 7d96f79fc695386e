package io.verbena.verbs;

import io.verbena.base.Poller;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;

/**
 * Lets any number of threads wait, each for its own condition, on one connection manager. One of them sleeps in the poller and
 * takes the events for all. The others are woken only by their own condition, or to take its place.
 */
final class SharedEventWait {
    final ReentrantLock lock = new ReentrantLock();
    final Poller poller;

    /** The conditions of the threads that wait and do not lead, oldest first. Each thread has an entry of its own. */
    private final SequencedMap<Thread, Condition> followers = new LinkedHashMap<>();

    private boolean hasLeader;

    SharedEventWait(Poller poller) {
        this.poller = poller;
    }

    /**
     * Waits until {@code isDone}, which takes the pending events first. The caller holds the lock once.
     *
     * @param changes is signalled whenever {@code isDone} may have changed
     * @return false after the timeout
     */
    boolean await(Condition changes, BooleanSupplier isDone, long nanos) throws InterruptedException {
        long start = poller.nanoTime();
        try {
            while (!isDone.getAsBoolean()) {
                long left = Math.max(0, nanos) - (poller.nanoTime() - start);
                if (left <= 0) return false;
                if (hasLeader) follow(changes, left);
                else lead(left);
            }
            return true;
        } finally {
            if (!hasLeader && !followers.isEmpty())
                followers.firstEntry().getValue().signalAll();
        }
    }

    private void lead(long nanos) throws InterruptedException {
        hasLeader = true;
        try {
            poller.awaitNanos(nanos, lock);
        } finally {
            hasLeader = false;
        }
    }

    @SuppressWarnings("WaitNotInLoop") // The caller loops.
    private void follow(Condition changes, long nanos) throws InterruptedException {
        followers.put(Thread.currentThread(), changes);
        try {
            var _ = changes.awaitNanos(nanos);
        } finally {
            followers.remove(Thread.currentThread());
        }
    }

    /** Tells the threads that wait for this condition. The caller holds the lock. */
    void signal(Condition changes) {
        changes.signalAll();
        if (hasLeader) poller.wakeup();
    }
}
