package io.verbena.internal.util;

import java.lang.foreign.MemorySegment;

/** What the JDK leaves awkward about threads. */
public final class Threads {
    private static final Thread OTHER_THREAD =
            Thread.ofPlatform().inheritInheritableThreadLocals(false).unstarted(() -> {});

    private Threads() {}

    /** Waits for one that has been told to stop. An interrupt is kept for later. */
    public static void awaitEnd(Thread thread) {
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException _) {
                interrupted = true;
            }
        }
        if (interrupted) Thread.currentThread().interrupt();
    }

    /** Whether only one thread may use it. */
    public static boolean isConfined(MemorySegment segment) {
        return !segment.isAccessibleBy(OTHER_THREAD);
    }
}
