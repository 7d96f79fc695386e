package io.verbena.base;

import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Parks the thread, for a poller without descriptors. Holds no kernel resource, and pins no virtual thread. */
final class ParkingWaitStrategy implements WaitStrategy {
    private volatile @Nullable Thread parkedThread;
    private volatile boolean woken;

    @Override
    public void sleep(long nanos) {
        parkedThread = Thread.currentThread();
        if (!woken) LockSupport.parkNanos(this, nanos);
        parkedThread = null;
        woken = false;
    }

    @Override
    public void wakeup() {
        woken = true;
        LockSupport.unpark(parkedThread);
    }
}
