package io.verbena.internal.runtime;

import io.verbena.internal.linux.Linux;

/**
 * Lets a polling thread give way to a peer that may be waiting for its processor. A yield gives a busy thread, such as
 * the JIT compiler's, a whole time slice, and an arriving message does not end that as it would end a sleep. So after a
 * yield that took long, threads spin without yielding for a while, and then sleep as usual. Thread-safe.
 */
public final class ProcessorYielder {
    private static final long LONG_YIELD_NANOS = 300_000;
    private static final long MAX_PAUSE_NANOS = 50_000_000;

    /** This keeps the time that is lost in long yields to about a tenth. */
    private static final int PAUSE_FACTOR = 10;

    private volatile long pausedUntil = System.nanoTime();

    /** Returns whether it has yielded. */
    public boolean giveWay() {
        return giveWay(false);
    }

    /** @param keepsCarrier whether a virtual thread yields the processor as a platform thread does, and stays mounted */
    @SuppressWarnings("ThreadPriorityCheck")
    boolean giveWay(boolean keepsCarrier) {
        boolean yieldsBySystemCall = keepsCarrier && Linux.IS_SUPPORTED;
        // A virtual thread yields only its carrier, which other virtual threads can get in no other way.
        boolean isVirtual = Thread.currentThread().isVirtual() && !yieldsBySystemCall;
        long start = System.nanoTime();
        if (!isVirtual && start - pausedUntil < 0) {
            Thread.onSpinWait();
            return false;
        }
        if (yieldsBySystemCall) Linux.yieldProcessor();
        else Thread.yield();
        long nanos = System.nanoTime() - start;
        if (!isVirtual && nanos > LONG_YIELD_NANOS)
            pausedUntil = start + nanos + Math.min(PAUSE_FACTOR * nanos, MAX_PAUSE_NANOS);
        return true;
    }
}
