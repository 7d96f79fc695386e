package io.verbena.internal.runtime;

import io.verbena.base.RdmaException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The futures that an agent owes, so that none is left hanging when it stops. Thread-safe. */
@SuppressWarnings("UndefinedEquals") // Identity is meant.
public final class PendingFutures {
    private final Platform platform;
    private final Set<CompletableFuture<?>> futures = new LinkedHashSet<>();
    private @Nullable RdmaException end;

    public PendingFutures(Platform platform) {
        this.platform = platform;
    }

    /** Returns the future. */
    @SuppressWarnings("FutureReturnValueIgnored")
    public synchronized <T> CompletableFuture<T> add(CompletableFuture<T> future) {
        if (end != null) future.completeExceptionally(end);
        futures.add(future);
        future.whenComplete((_, _) -> forget(future));
        return future;
    }

    private synchronized void forget(CompletableFuture<?> future) {
        futures.remove(future);
    }

    /** Fails those that are added later too. */
    public void failAll(RdmaException cause) {
        for (CompletableFuture<?> future : endWith(cause)) Futures.fail(platform, future, cause);
    }

    private synchronized List<CompletableFuture<?>> endWith(RdmaException cause) {
        if (end == null) end = cause;
        return List.copyOf(futures);
    }
}
