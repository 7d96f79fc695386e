package io.verbena.bench;

import java.util.concurrent.atomic.AtomicLongArray;

/** Prints the microseconds that a cache line takes to move between cores: the floor for latency on one host. */
public final class CacheLineBenchmark {
    /** The index of the shared word. It is in the middle of the array, so no other object shares its cache line. */
    private static final int WORD = 32;

    private CacheLineBenchmark() {}

    public static void main(String[] arguments) {
        var line = new AtomicLongArray(2 * WORD);
        BenchmarkTimer.startPeerThread(() -> {
            while (true) pass(line, 1, 1000);
        });
        double nanos =
                BenchmarkTimer.nanosPerOperation(Double.parseDouble(arguments[0]), 1000, count -> pass(line, 0, count));
        System.out.println(nanos / 2 / 1000);
    }

    private static void pass(AtomicLongArray line, long ownParity, int count) {
        for (int passed = 0; passed < count; ) {
            long value = line.getAcquire(WORD);
            if ((value & 1) != ownParity) continue;
            line.setRelease(WORD, value + 1);
            passed++;
        }
    }
}
