package io.verbena.internal.metrics;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.LongConsumer;

/** The watchers of a context that are told how long each request took. Thread-safe. */
public final class LatencyWatchers {
    private final List<LongConsumer> watchers = new CopyOnWriteArrayList<>();

    /** Returns the action that removes the watcher. */
    public Runnable add(LongConsumer watcher) {
        watchers.add(watcher);
        return () -> watchers.remove(watcher);
    }

    public boolean isEmpty() {
        return watchers.isEmpty();
    }

    /** Runs users' code, so call it without a lock. A watcher that throws must not cost the caller its reply. */
    public void record(long nanos) {
        for (LongConsumer watcher : watchers) {
            try {
                watcher.accept(nanos);
            } catch (RuntimeException failure) {
                System.getLogger(LatencyWatchers.class.getName())
                        .log(Level.WARNING, "A watcher of latency has failed.", failure);
            }
        }
    }
}
