package io.verbena.internal.util;

import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The body of a background thread that outlives whatever its turns throw, such as a passing {@link OutOfMemoryError}. */
public final class ServiceLoop implements Runnable {
    private static final long PAUSE_AFTER_FAILURE_NANOS = 100_000_000;

    private final FailureLog log;
    private final BooleanSupplier iteration;
    private final Runnable recovery;
    private @Nullable Throwable unlogged;
    private boolean isFailing;

    /**
     * @param owner names the logger
     * @param message is logged once for each run of failures
     * @param iteration returns false when the thread is to end
     * @param recovery mends what a failed turn may have left half done, and is tried until it returns
     */
    public ServiceLoop(Class<?> owner, String message, BooleanSupplier iteration, Runnable recovery) {
        this.log = new FailureLog(owner, message);
        this.iteration = iteration;
        this.recovery = recovery;
    }

    @Override
    public void run() {
        while (true) {
            try {
                if (isFailing) LockSupport.parkNanos(PAUSE_AFTER_FAILURE_NANOS);
                if (unlogged != null) log.add(unlogged);
                unlogged = null;
                log.flush();
                if (isFailing) recovery.run();
                if (!iteration.getAsBoolean()) return;
                isFailing = false;
            } catch (Throwable thrown) {
                // Even a first call or a string constant may need memory, so all else happens inside the try.
                if (!isFailing) unlogged = thrown;
                isFailing = true;
            }
        }
    }
}
