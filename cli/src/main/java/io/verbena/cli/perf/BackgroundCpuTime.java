package io.verbena.cli.perf;

import java.lang.management.ManagementFactory;
import java.time.Duration;

/** Measures the CPU time of all threads but the caller. Most of that time is the JIT compiler's. */
final class BackgroundCpuTime {
    private BackgroundCpuTime() {}

    static long cpuNanos() {
        Duration process = ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO);
        return process.toNanos() - ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }
}
