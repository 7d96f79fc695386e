package io.verbena.bench;

import io.verbena.internal.util.ThreadPinning;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.function.IntConsumer;

/** Warm-up, timing and thread pinning for this module's benchmarks. */
final class BenchmarkTimer {
    private static final double WARM_UP_SECONDS = 0.5;
    private static final double SLICE_SECONDS = 0.5;
    private static final int QUIET_MILLIS = 50;
    private static final int MAX_WARM_UP_SLICES = 50;

    private BenchmarkTimer() {}

    /** Warms up, and then repeats batches for about {@code seconds}. Returns the nanoseconds per operation. */
    static double nanosPerOperation(double seconds, int batch, IntConsumer operations) {
        run(WARM_UP_SECONDS, batch, operations);
        return run(seconds, batch, operations);
    }

    /** Runs until the JIT compiler is idle, which large code bases such as Netty and gRPC need. */
    static void warmUpFully(int batch, IntConsumer operations) {
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        int quietSlices = 0;
        for (int slice = 0; slice < MAX_WARM_UP_SLICES && quietSlices < 2; slice++) {
            long before = compiler.getTotalCompilationTime();
            run(SLICE_SECONDS, batch, operations);
            quietSlices = compiler.getTotalCompilationTime() - before < QUIET_MILLIS ? quietSlices + 1 : 0;
        }
    }

    /** Repeats batches for about {@code seconds}, with no warm-up. Returns the nanoseconds per operation. */
    static double run(double seconds, int batch, IntConsumer operations) {
        long start = System.nanoTime();
        long count = 0;
        long elapsed;
        do {
            operations.accept(batch);
            count += batch;
            elapsed = System.nanoTime() - start;
        } while (elapsed < seconds * 1e9);
        return (double) elapsed / count;
    }

    /** Returns the two processors that the ends of every benchmark are pinned to. Call it before pinning. */
    static List<Integer> twoProcessors() {
        List<Integer> allowed = ThreadPinning.allowed();
        if (allowed.size() < 2) throw new IllegalStateException("This needs two processors.");
        return List.of(allowed.getFirst(), allowed.getLast());
    }

    /** Starts {@code other} on the last processor, and moves the calling thread to the first. */
    static void startPeerThread(Runnable other) {
        List<Integer> processors = twoProcessors();
        Thread.ofPlatform().daemon().start(() -> {
            ThreadPinning.pinCurrentThread(processors.getLast());
            other.run();
        });
        ThreadPinning.pinCurrentThread(processors.getFirst());
    }
}
