package io.verbena.internal.util;

import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/** Keeps one thread's failure until it can be logged, because logging needs memory, which may be what has run out. */
public final class FailureLog {
    private static final long RETRY_NANOS = 100_000_000;

    /** A class whose initializer runs out of memory stays unusable, so logging on a full heap can break it for good. */
    private static final int HEADROOM_BYTES = 512 << 10;

    private final Class<?> owner;
    private final String message;
    private @Nullable Throwable unlogged;
    private long retryAt = System.nanoTime();

    @SuppressWarnings("unused") // It keeps the compiler from leaving the allocation out.
    private volatile byte @Nullable [] headroom;

    /** The owner names the logger. */
    public FailureLog(Class<?> owner, String message) {
        this.owner = owner;
        this.message = message;
    }

    /** Never throws. While an earlier failure waits to be logged, a later one is dropped. */
    public void add(Throwable failure) {
        if (unlogged == null) unlogged = failure;
        flush();
    }

    /** Tries again if a failure waits to be logged, and is otherwise free. Never throws. */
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
