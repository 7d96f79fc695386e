package io.verbena.spark;

import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Polls a condition that nothing signals. It uses no library, so that Spark jobs can call it. */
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
