package io.verbena.provider.ibverbs;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * An attempt to connect on iWARP, whose calls into the kernel run on threads of their own. Soft-iWARP makes its TCP connection
 * within {@code rdma_connect}, and every driver holds {@code rdma_destroy_id} until the listener has answered.
 */
final class IwarpCall {
    /** It completes once the ID has been destroyed, and the driver has let go of the queue pair. */
    final CompletableFuture<@Nullable Void> released = new CompletableFuture<>();

    private final Executor threads =
            task -> Thread.ofPlatform().name("verbena-iwarp-connect").daemon().start(task);
    private final CompletableFuture<?> connecting;
    private boolean isAnswered;

    IwarpCall(Runnable connect) {
        this.connecting = CompletableFuture.runAsync(connect, threads);
    }

    void onAnswered() {
        isAnswered = true;
    }

    void close(Runnable destroy) {
        var _ = connecting.whenCompleteAsync(
                (_, _) -> {
                    destroy.run();
                    released.complete(null);
                },
                isAnswered ? Runnable::run : threads);
    }
}
