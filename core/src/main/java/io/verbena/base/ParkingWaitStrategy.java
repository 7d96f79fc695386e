package io.verbena.base;

import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Sleeps while there is no descriptor to watch. It holds no kernel resource, and does not pin a virtual thread. */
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
