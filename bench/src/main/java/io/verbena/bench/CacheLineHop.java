package io.verbena.bench;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.util.ThreadPinning;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Measures the microseconds that a cache line takes to move between the benchmarks' two cores. A hypervisor may move
 * those cores from one placement to another, which changes this time, and every figure with it, several times over.
 */
final class CacheLineHop {
    /** The index of the shared word. It is in the middle of the array, so no other object shares its cache line. */
    private static final int WORD = 32;

    private static final int BATCHES = 51;
    private static final int ROUND_TRIPS = 200;
    private static final int WARM_UP_RUNS = 20;
    private static final int TIMEOUT_SECONDS = 60;

    private final AtomicLongArray line = new AtomicLongArray(2 * WORD);
    private final ExecutorService first =
            pinnedTo(BenchmarkTimer.twoProcessors().getFirst());
    private final ExecutorService second =
            pinnedTo(BenchmarkTimer.twoProcessors().getLast());

    CacheLineHop() {
        for (int i = 0; i < WARM_UP_RUNS; i++) micros();
    }

    private static ExecutorService pinnedTo(int processor) {
        return Executors.newSingleThreadExecutor(
                work -> Thread.ofPlatform().daemon().unstarted(() -> {
                    ThreadPinning.pinCurrentThread(processor);
                    work.run();
                }));
    }

    /** Takes a few milliseconds. The median of short batches leaves out the time for which a thread was preempted. */
    double micros() {
        return CompletableFuture.supplyAsync(() -> timeBatches(0), first)
                .thenCombine(CompletableFuture.supplyAsync(() -> timeBatches(1), second), (micros, _) -> micros)
                .orTimeout(TIMEOUT_SECONDS, SECONDS)
                .join();
    }

    private double timeBatches(long ownParity) {
        List<Double> micros = new ArrayList<>();
        for (int batch = 0; batch < BATCHES; batch++) {
            long start = System.nanoTime();
            pass(line, ownParity);
            micros.add((System.nanoTime() - start) / 2000.0 / ROUND_TRIPS);
        }
        return Median.of(micros);
    }

    private static void pass(AtomicLongArray line, long ownParity) {
        for (int passed = 0; passed < ROUND_TRIPS; ) {
            long value = line.getAcquire(WORD);
            if ((value & 1) != ownParity) continue;
            line.setRelease(WORD, value + 1);
            passed++;
        }
    }
}
