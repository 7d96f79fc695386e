package io.verbena.cli.perf;

import java.lang.management.ManagementFactory;
import java.time.Duration;

/** The processor time of all of this JVM's threads but the calling one: mostly the JIT compiler's. */
final class BackgroundCpuTime {
    private BackgroundCpuTime() {}

    static long cpuNanos() {
        Duration process = ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO);
        return process.toNanos() - ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }
}
