package io.verbena.bench;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.function.IntConsumer;

/** What work costs in garbage. */
final class AllocationMeter {
    private static final Duration WARM_UP = Duration.ofSeconds(4);

    private AllocationMeter() {}

    /** On the calling thread, which is to do all of it. {@code work} takes a count of turns. */
    static double bytesPerIteration(int iterations, IntConsumer work) {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        // Each method that the JIT compiles allocates a little on this thread, once.
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP.toNanos(); ) work.accept(iterations / 10);
        long before = threads.getCurrentThreadAllocatedBytes();
        work.accept(iterations);
        return (double) (threads.getCurrentThreadAllocatedBytes() - before) / iterations;
    }
}
