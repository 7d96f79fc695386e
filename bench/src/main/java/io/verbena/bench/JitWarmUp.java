package io.verbena.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Repeats a run until the JIT compilers of all the JVMs that take part have gone quiet. */
final class JitWarmUp {
    /** Slow operations take a while to reach the compilers' thresholds, so a short silence proves little at first. */
    private static final Timing NEW_PROCESS = new Timing(Duration.ofMillis(1200), Duration.ofSeconds(15));

    /** A process that has run other commands has most of its code compiled. */
    private static final Timing RUNNING_PROCESS = new Timing(Duration.ofMillis(400), Duration.ofSeconds(5));

    private static final Duration PAUSE = Duration.ofMillis(25);

    /** How long the compilers must have been quiet, and how long the warm-up may take. */
    private record Timing(Duration quiet, Duration limit) {}

    private JitWarmUp() {}

    static void run(BenchmarkProcess process, Runnable shortRun) {
        Timing timing = process.isStarted() ? RUNNING_PROCESS : NEW_PROCESS;
        // The first run includes starting the processes, which must not use up the limit.
        shortRun.run();
        List<Path> compilers = compilerThreads(process);
        long quietSince = System.nanoTime();
        long deadline = quietSince + timing.limit.toNanos();
        while (System.nanoTime() - quietSince < timing.quiet.toNanos() && System.nanoTime() - deadline < 0) {
            long before = ticks(compilers);
            shortRun.run();
            // One tick may come from rounding alone.
            if (Math.abs(ticksOnceIdle(compilers, deadline) - before) > 1) quietSince = System.nanoTime();
        }
    }

    /** A benchmark's threads may starve the compilers, whose remaining work then shows only in a pause. */
    private static long ticksOnceIdle(List<Path> compilers, long deadline) {
        long seen = ticks(compilers);
        while (true) {
            LockSupport.parkNanos(PAUSE.toNanos());
            long now = ticks(compilers);
            if (now == seen || System.nanoTime() - deadline >= 0) return now;
            seen = now;
        }
    }

    /** A JVM never ends the first thread of each compiler, and further threads work only while that one does. */
    private static List<Path> compilerThreads(BenchmarkProcess process) {
        List<Path> compilers = new ArrayList<>();
        for (ProcessHandle member : process.tree()) {
            try (Stream<Path> threads = Files.list(Path.of("/proc/" + member.pid() + "/task"))) {
                threads.filter(thread -> read(thread.resolve("comm")).contains(" CompilerThre"))
                        .forEach(compilers::add);
            } catch (IOException _) {
                // The process has ended since it was listed.
            }
        }
        return compilers;
    }

    /** Returns the threads' processor time, in the kernel's ticks of 10 ms. */
    private static long ticks(List<Path> threads) {
        long total = 0;
        for (Path thread : threads) {
            String stat = read(thread.resolve("stat"));
            if (stat.isEmpty()) continue;
            // After the name come the state, ten other fields, the user time and the system time. See proc(5).
            String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
            total += Long.parseLong(fields[11]) + Long.parseLong(fields[12]);
        }
        return total;
    }

    /** Returns an empty string for a thread that has ended. */
    private static String read(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException _) {
            return "";
        }
    }
}
