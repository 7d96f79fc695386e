package io.verbena.spark;

import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Waits for what nothing signals. It needs no library, so that jobs can use it. */
final class Polling {
    private static final Duration LIMIT = Duration.ofSeconds(90);

    private Polling() {}

    static void await(String what, BooleanSupplier condition) throws InterruptedException {
        long deadline = System.nanoTime() + LIMIT.toNanos();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - deadline > 0) throw new AssertionError("Gave up waiting until " + what);
            Thread.sleep(2);
        }
    }
}
