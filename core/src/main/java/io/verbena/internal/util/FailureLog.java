package io.verbena.internal.util;

import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/** Logs one thread's failures, and holds a failure back while the heap is too full for logging. */
public final class FailureLog {
    private static final long RETRY_NANOS = 100_000_000;

    /** The heap that must be free before logging. A class whose initializer runs out of memory stays unusable. */
    private static final int HEADROOM_BYTES = 512 << 10;

    private final Class<?> owner;
    private final String message;
    private @Nullable Throwable unlogged;
    private long retryAt = System.nanoTime();

    @SuppressWarnings("unused") // The volatile store keeps the JIT from removing the allocation.
    private volatile byte @Nullable [] headroom;

    /** Logs failures with {@code message}, on the logger that is named after {@code owner}. */
    public FailureLog(Class<?> owner, String message) {
        this.owner = owner;
        this.message = message;
    }

    /** Logs the failure, or drops it if an earlier failure is still waiting to be logged. Never throws. */
    public void add(Throwable failure) {
        if (unlogged == null) unlogged = failure;
        flush();
    }

    /** Retries logging a failure that is waiting. Costs nothing otherwise, and never throws. */
    public void flush() {
        if (unlogged == null || System.nanoTime() - retryAt < 0) return;
        try {
            headroom = new byte[HEADROOM_BYTES];
            headroom = null;
            System.getLogger(owner.getName()).log(Level.ERROR, message, unlogged);
            unlogged = null;
        } catch (Throwable _) {
            retryAt = System.nanoTime() + RETRY_NANOS;
        }
    }
}
