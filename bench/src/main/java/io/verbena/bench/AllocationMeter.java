package io.verbena.bench;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.function.IntConsumer;

/** Measures how many heap bytes a workload allocates. */
final class AllocationMeter {
    private static final Duration WARM_UP = Duration.ofSeconds(4);

    /** What the workload allocates shows in every run, and what a late compilation allocates shows in only one. */
    private static final int RUNS = 3;

    private AllocationMeter() {}

    /** Counts only the calling thread's allocations. {@code work} takes a number of iterations. */
    static double bytesPerIteration(int iterations, IntConsumer work) {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        // Each method that the JIT compiles allocates a little on this thread, once.
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP.toNanos(); )
            work.accept(iterations / 10);
        long leastBytes = Long.MAX_VALUE;
        for (int run = 0; run < RUNS; run++) {
            long before = threads.getCurrentThreadAllocatedBytes();
            work.accept(iterations);
            leastBytes = Math.min(leastBytes, threads.getCurrentThreadAllocatedBytes() - before);
        }
        return (double) leastBytes / iterations;
    }
}
