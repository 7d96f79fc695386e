package io.verbena.internal.runtime;

import io.verbena.base.RdmaException;
import java.util.LinkedHashSet;
import java.util.SequencedSet;

/** Callers that wait for the same thing, oldest first. A promise leaves when it ends. Hold the driver's lock. */
public final class PromiseQueue<T> {
    private final SequencedSet<Promise<T>> promises = new LinkedHashSet<>();

    public void add(Promise<T> promise) {
        promises.add(promise);
        promise.whenDone(() -> promises.remove(promise));
    }

    /** Returns false if nobody waits. */
    public boolean succeedFirst(T result) {
        return !promises.isEmpty() && promises.removeFirst().succeed(result);
    }

    void succeedAll(T result) {
        while (!promises.isEmpty()) promises.removeFirst().succeed(result);
    }

    void failAll(RdmaException cause) {
        while (!promises.isEmpty()) promises.removeFirst().fail(cause);
    }
}
