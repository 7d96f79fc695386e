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
    private static final Duration NEW_PROCESS_LIMIT = Duration.ofSeconds(15);

    /** A process that has run other commands has most of its code compiled. */
    private static final Duration RUNNING_PROCESS_LIMIT = Duration.ofSeconds(5);

    private static final Duration PAUSE = Duration.ofMillis(25);
    private static final int QUIET_RUNS = 3;

    private JitWarmUp() {}

    static void run(BenchmarkProcess process, Runnable shortRun) {
        Duration limit = process.isStarted() ? RUNNING_PROCESS_LIMIT : NEW_PROCESS_LIMIT;
        // The first run includes starting the processes, which must not use up the limit.
        shortRun.run();
        long deadline = System.nanoTime() + limit.toNanos();
        List<Path> compilers = compilerThreads(process);
        for (int quietRuns = 0; quietRuns < QUIET_RUNS && System.nanoTime() - deadline < 0; ) {
            long before = ticks(compilers);
            shortRun.run();
            // Busy-polling threads starve the compilers, which finish sooner with the cores to themselves.
            long after = ticks(compilers);
            for (long seen = before; seen != after && System.nanoTime() - deadline < 0; after = ticks(compilers)) {
                seen = after;
                LockSupport.parkNanos(PAUSE.toNanos());
            }
            // One tick may come from rounding alone.
            quietRuns = Math.abs(after - before) <= 1 ? quietRuns + 1 : 0;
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
