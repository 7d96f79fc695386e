package io.verbena.transport;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;

/** Derives the pool's default cap from the memory available to the process, such as its container's limit. */
final class DefaultPoolSize {
    static final long BYTES = forMemory(processBytes(), Runtime.getRuntime().maxMemory());

    private static final long MAX_BYTES = 1 << 30;
    private static final long MEBIBYTE = 1 << 20;

    private DefaultPoolSize() {}

    private static long processBytes() {
        var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long limit = maxRamFlag();
        return limit > 0 ? Math.min(limit, system.getTotalMemorySize()) : system.getTotalMemorySize();
    }

    /** Returns the value of {@code -XX:MaxRAM}, or zero or less if there is no such limit. */
    private static long maxRamFlag() {
        try {
            var flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
            return Long.parseUnsignedLong(flags.getVMOption("MaxRAM").getValue());
        } catch (IllegalArgumentException _) {
            // Not every JVM has this flag.
            return 0;
        }
    }

    /** Takes half of the non-heap memory, as the JVM needs the rest, but from 1/16 to 1/4 of the total memory. */
    static long forMemory(long processBytes, long heapBytes) {
        long share = Math.clamp((processBytes - heapBytes) / 2, processBytes / 16, processBytes / 4);
        return Math.clamp(share / MEBIBYTE * MEBIBYTE, ContextOptions.MIN_POOL_BYTES, MAX_BYTES);
    }
}
