package io.verbena.internal.runtime;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Future;

/** Futures that an {@link BackgroundLoop} keeps, in the real world and in a simulation. */
public final class Futures {
    private Futures() {}

    /** What users chain to a future may block, so it does not run on the agent. */
    public static <T> void succeed(Platform platform, CompletableFuture<T> future, T value) {
        complete(platform, () -> future.complete(value));
    }

    public static void fail(Platform platform, CompletableFuture<?> future, RuntimeException failure) {
        complete(platform, () -> future.completeExceptionally(failure));
    }

    /** Runs it apart. If no thread can be started, holding up this one is better than a future that never ends. */
    public static void complete(Platform platform, Runnable completion) {
        try {
            platform.apart(completion);
        } catch (OutOfMemoryError _) {
            completion.run();
        }
    }

    /** For a future that has a deadline of its own. An interrupt cancels it, unless it has ended. */
    public static <T> T await(Platform platform, CompletableFuture<T> future) throws InterruptedException {
        try (Poller poller = platform.pollers().get()) {
            var _ = future.whenComplete((_, _) -> poller.wakeup());
            while (!future.isDone()) poller.await(Duration.ofHours(1));
        } catch (InterruptedException interrupted) {
            if (future.cancel(false)) throw interrupted;
            Thread.currentThread().interrupt();
        }
        if (future.state() != Future.State.FAILED) return future.join();
        RuntimeException failure = causeOf(future.exceptionNow());
        throw failure instanceof RdmaException cause
                ? new RdmaException(cause.kind(), cause.getMessage(), cause)
                : failure;
    }

    /** The failure that a stage was given, without its wrapping. */
    public static RuntimeException causeOf(Throwable failure) {
        Throwable cause =
                failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
        return cause instanceof RuntimeException unchecked
                ? unchecked
                : new RdmaException(RdmaException.Kind.FAILED, String.valueOf(cause), cause);
    }
}
