package io.verbena.testing;

import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/** Waits for another thread to reach a place in the code, where a sleep could only guess that it has. */
public final class ThreadStacks {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private ThreadStacks() {}

    /**
     * Returns once the thread has been seen inside the method.
     *
     * @param method the class's simple name, a dot and the method's name
     */
    public static void awaitInside(Thread thread, String method) {
        long deadline = System.nanoTime() + TIMEOUT.toNanos();
        while (Arrays.stream(thread.getStackTrace())
                .noneMatch(frame -> (frame.getClassName() + "." + frame.getMethodName()).endsWith("." + method))) {
            if (!thread.isAlive()) throw new AssertionError("The thread has ended without waiting in " + method);
            if (System.nanoTime() - deadline > 0)
                throw new AssertionError("The thread is not in %s, but at %s"
                        .formatted(method, Arrays.toString(thread.getStackTrace())));
            LockSupport.parkNanos(2_000_000);
        }
    }
}
