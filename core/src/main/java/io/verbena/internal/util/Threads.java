package io.verbena.internal.util;

import java.lang.foreign.MemorySegment;

/** Thread helpers that the JDK lacks. */
public final class Threads {
    private static final Thread OTHER_THREAD =
            Thread.ofPlatform().inheritInheritableThreadLocals(false).unstarted(() -> {});

    private Threads() {}

    /** Joins a thread uninterruptibly, and then restores the caller's interrupt status. */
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

    /** Returns whether the segment is confined to one thread. */
    public static boolean isConfined(MemorySegment segment) {
        return !segment.isAccessibleBy(OTHER_THREAD);
    }
}
