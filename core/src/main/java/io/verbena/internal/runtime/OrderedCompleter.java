package io.verbena.internal.runtime;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Completes futures one after another on a virtual thread. What users chain to a future may block, even on a later
 * future, so a completion that stays blocked keeps its thread, and a new thread takes over the rest. Thread-safe.
 */
public final class OrderedCompleter implements Executor {
    private static final long CHECK_NANOS = Duration.ofMillis(5).toNanos();
    /** A thread that is found blocked this often in one completion is left behind. */
    private static final int MAX_BLOCKED_CHECKS = 4;

    private final Queue<Runnable> completions = new ArrayDeque<>(1);
    private @Nullable Thread completer;
    private boolean isWatched;
    private int blockedChecks;

    synchronized boolean isIdle() {
        return completer == null;
    }

    @Override
    public synchronized void execute(Runnable completion) {
        completions.add(completion);
        if (completer == null) {
            startCompleter();
        } else if (!isWatched) {
            Thread.startVirtualThread(this::watch);
            isWatched = true;
        }
    }

    private void startCompleter() {
        completer = Thread.startVirtualThread(() -> {
            for (Runnable next = take(); next != null; next = take()) next.run();
        });
        blockedChecks = 0;
    }

    private synchronized @Nullable Runnable take() {
        if (!Thread.currentThread().equals(completer)) return null;
        blockedChecks = 0;
        if (completions.isEmpty()) completer = null;
        return completions.poll();
    }

    private void watch() {
        do LockSupport.parkNanos(CHECK_NANOS);
        while (replaceBlockedCompleter());
    }

    /** Returns false when no completion is left to be held up. */
    private synchronized boolean replaceBlockedCompleter() {
        if (completer == null || completions.isEmpty()) {
            isWatched = false;
            return false;
        }
        if (completer.getState() != Thread.State.RUNNABLE && ++blockedChecks == MAX_BLOCKED_CHECKS) startCompleter();
        return true;
    }
}
