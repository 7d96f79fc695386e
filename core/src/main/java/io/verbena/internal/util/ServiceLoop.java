package io.verbena.internal.util;

import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The loop of a background thread that must survive any exception, including a temporary {@link OutOfMemoryError}. */
public final class ServiceLoop implements Runnable {
    private static final long PAUSE_AFTER_FAILURE_NANOS = 100_000_000;

    private final FailureLog log;
    private final BooleanSupplier iteration;
    private final Runnable recovery;
    private @Nullable Throwable unlogged;
    private boolean isFailing;

    /**
     * @param owner names the logger
     * @param message is logged once for each series of consecutive failures
     * @param iteration does one round of work, and returns false when the thread should end
     * @param recovery repairs what a failed iteration left half done, and is retried until it returns normally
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
                // Even a first call or a string constant may allocate, so all other work is inside the try block.
                if (!isFailing) unlogged = thrown;
                isFailing = true;
            }
        }
    }
}
