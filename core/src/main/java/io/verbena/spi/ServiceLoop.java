package io.verbena.spi;

import java.lang.System.Logger.Level;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The body of a background thread that outlives whatever its turns throw, such as a passing {@link OutOfMemoryError}. */
public final class ServiceLoop implements Runnable {
    private static final long PAUSE_AFTER_FAILURE_NANOS = 100_000_000;

    private final Class<?> owner;
    private final String complaint;
    private final BooleanSupplier turn;
    private final Runnable recovery;
    private @Nullable Throwable unlogged;
    private long logAt = System.nanoTime();
    private boolean isFailing;

    /**
     * @param owner names the logger
     * @param complaint is logged once for each run of failures
     * @param turn returns false when the thread is to end
     * @param recovery mends what a failed turn may have left half done, and is tried until it returns
     */
    public ServiceLoop(Class<?> owner, String complaint, BooleanSupplier turn, Runnable recovery) {
        this.owner = owner;
        this.complaint = complaint;
        this.turn = turn;
        this.recovery = recovery;
    }

    @Override
    public void run() {
        while (true) {
            try {
                if (isFailing) LockSupport.parkNanos(PAUSE_AFTER_FAILURE_NANOS);
                if (unlogged != null) tryToLog();
                if (isFailing) recovery.run();
                if (!turn.getAsBoolean()) return;
                isFailing = false;
            } catch (Throwable thrown) {
                // Even a first call or a string constant may need memory, so all else happens inside the try.
                if (!isFailing && unlogged == null) unlogged = thrown;
                isFailing = true;
            }
        }
    }

    /** Working again matters more than the line in the log, which is tried again before a later turn. */
    private void tryToLog() {
        if (System.nanoTime() - logAt < 0) return;
        try {
            System.getLogger(owner.getName()).log(Level.ERROR, complaint, unlogged);
            unlogged = null;
        } catch (Throwable _) {
            logAt = System.nanoTime() + PAUSE_AFTER_FAILURE_NANOS;
        }
    }
}
