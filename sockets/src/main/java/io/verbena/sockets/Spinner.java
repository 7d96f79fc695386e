package io.verbena.sockets;

import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ProcessorYielder;
import java.util.function.BooleanSupplier;

/**
 * Polls for a short time before a thread sleeps, for as long as that pays. After a spin in vain the next waits sleep at
 * once, and more of them after each further one, so a program whose peer answers slowly loses next to no processor time.
 * One thread at a time.
 */
final class Spinner {
    /** Within this time a peer that is running has answered. */
    private static final long ROUND_TRIP_NANOS = 4_000;

    private static final int MAX_SKIPPED_WAITS = 63;
    private static final ProcessorYielder YIELDER = new ProcessorYielder();

    private int skipInterval;
    private int waitsToSkip;

    /** Returns whether the condition has come true. */
    boolean spinUntil(BooleanSupplier condition) {
        if (BlockingDriver.SPIN_NANOS == 0) return false;
        if (waitsToSkip > 0) {
            waitsToSkip--;
            return false;
        }
        for (long start = System.nanoTime(); !condition.getAsBoolean(); ) {
            long elapsed = System.nanoTime() - start;
            if (elapsed < ROUND_TRIP_NANOS) {
                Thread.onSpinWait();
            } else if (elapsed < BlockingDriver.SPIN_NANOS) {
                YIELDER.giveWay();
            } else {
                waitsToSkip = skipInterval;
                skipInterval = Math.min(2 * skipInterval + 1, MAX_SKIPPED_WAITS);
                return false;
            }
        }
        skipInterval = 0;
        return true;
    }
}
