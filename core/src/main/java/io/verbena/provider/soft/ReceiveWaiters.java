package io.verbena.provider.soft;

import java.util.ArrayDeque;
import java.util.Queue;

/**
 * The receivers that have found a receive queue empty, oldest first. Each receive wakes only one of them, because
 * thousands may wait for a shared queue. Guarded by that queue's lock.
 */
final class ReceiveWaiters {
    /** A receiver's place in the line. */
    static final class Waiter {
        private final Runnable wake;
        private boolean isWaiting;

        /** A waiter that has found a receive by itself stays queued, and is skipped when its turn comes. */
        private boolean isQueued;

        Waiter(Runnable wake) {
            this.wake = wake;
        }

        void onReceiveFound() {
            isWaiting = false;
        }
    }

    private final Queue<Waiter> queue = new ArrayDeque<>(1);

    boolean isEmpty() {
        return queue.isEmpty();
    }

    void add(Waiter waiter) {
        if (!waiter.isQueued) queue.add(waiter);
        waiter.isQueued = waiter.isWaiting = true;
    }

    void remove(Waiter waiter) {
        if (waiter.isQueued) queue.remove(waiter);
        waiter.isQueued = waiter.isWaiting = false;
    }

    /** Wakes one waiter for each of that many receives. */
    void wake(int receives) {
        for (int left = receives; left > 0 && !queue.isEmpty(); ) {
            Waiter waiter = queue.remove();
            waiter.isQueued = false;
            if (!waiter.isWaiting) continue;
            waiter.isWaiting = false;
            waiter.wake.run();
            left--;
        }
    }
}
