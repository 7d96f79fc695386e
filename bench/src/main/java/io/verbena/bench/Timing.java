package io.verbena.bench;

import io.verbena.base.Processors;
import java.util.List;
import java.util.function.IntConsumer;

/** What the probes of the machine's limits share. */
final class Timing {
    private static final double WARM_UP_SECONDS = 0.7;

    private Timing() {}

    /** Warms up, then repeats batches for about that long. Returns the nanoseconds of one operation. */
    static double nanosPerOperation(double seconds, int batch, IntConsumer operations) {
        run(WARM_UP_SECONDS, batch, operations);
        return run(seconds, batch, operations);
    }

    private static double run(double seconds, int batch, IntConsumer operations) {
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

    /** Starts {@code other} on the last processor, and moves the calling thread to the first. */
    static void startOtherEnd(Runnable other) {
        List<Integer> processors = Processors.allowed();
        if (processors.size() < 2) throw new IllegalStateException("This needs two processors.");
        Thread.ofPlatform().daemon().start(() -> {
            Processors.pinCurrentThread(processors.getLast());
            other.run();
        });
        Processors.pinCurrentThread(processors.getFirst());
    }
}
