package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ProcessorYielder;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/**
 * Polls for a short time before a thread sleeps, for as long as that pays. After a spin in vain the next waits sleep at
 * once, and more of them after each further one, so a program whose peer answers slowly loses next to no processor time.
 * One thread at a time.
 */
final class AdaptiveSpinner {
    /** Within this time a peer that is running has answered. */
    private static final long ROUND_TRIP_NANOS = 4_000;

    private static final int MAX_SKIPPED_WAITS = 127;

    /** The other half of the processors is for the peers. */
    private static final int MAX_RUNNING = Math.max(1, Runtime.getRuntime().availableProcessors() / 2);

    private static final long CROWDED_NANOS = MILLISECONDS.toNanos(10);

    // These describe the process's processors, which all sockets share.
    private static final ProcessorYielder YIELDER = new ProcessorYielder();
    private static final AtomicInteger SPINNING = new AtomicInteger();
    private static volatile long crowdedUntil = System.nanoTime();

    private final long limitNanos;
    private int skipInterval;
    private int waitsToSkip;

    AdaptiveSpinner(long limitNanos) {
        this.limitNanos = limitNanos;
    }

    /** Returns whether the condition has come true. */
    boolean spinUntil(BooleanSupplier condition) {
        if (limitNanos == 0) return false;
        if (waitsToSkip > 0) {
            waitsToSkip--;
            return false;
        }
        boolean hasSucceeded;
        try {
            hasSucceeded = spin(condition, BlockingDriver.spinLimit(limitNanos), SPINNING.incrementAndGet());
        } finally {
            SPINNING.decrementAndGet();
        }
        waitsToSkip = hasSucceeded ? 0 : skipInterval;
        skipInterval = hasSucceeded ? skipInterval * 3 / 4 : Math.min(2 * skipInterval + 1, MAX_SKIPPED_WAITS);
        return hasSucceeded;
    }

    /**
     * While more threads wait than can run, each peer most likely waits for a processor, so a thread yields at once. However long
     * such a yield takes, it costs less than sleeping and being woken.
     */
    @SuppressWarnings("ThreadPriorityCheck")
    private static boolean spin(BooleanSupplier condition, long limitNanos, int spinning) {
        long start = System.nanoTime();
        if (spinning > MAX_RUNNING && crowdedUntil - start < CROWDED_NANOS / 2) crowdedUntil = start + CROWDED_NANOS;
        boolean isCrowded = crowdedUntil - start > 0;
        for (long elapsed = 0; !condition.getAsBoolean(); elapsed = System.nanoTime() - start) {
            if (elapsed >= limitNanos) return false;
            if (isCrowded) Thread.yield();
            else if (elapsed < ROUND_TRIP_NANOS) Thread.onSpinWait();
            else YIELDER.giveWay();
        }
        return true;
    }
}
