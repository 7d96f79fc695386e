package io.verbena.memory;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Watches one record of another node, and hands each new value to a listener on the background loop. */
final class RecordWatcher {
    private static final Duration WAIT_TIMEOUT = Duration.ofMinutes(10);

    private final Membership membership;
    private final int node;
    private final String name;
    private final Consumer<byte[]> listener;
    private byte[] known = {};
    private @Nullable Future<?> waiting;

    RecordWatcher(Membership membership, int node, String name, Consumer<byte[]> listener) {
        this.membership = membership;
        this.node = node;
        this.name = name;
        this.listener = listener;
        await();
    }

    private void await() {
        CompletableFuture<Optional<byte[]>> next = membership.claim().await(node, name, known, WAIT_TIMEOUT);
        waiting = next;
        var _ = next.thenAccept(record -> membership.background().execute(() -> onRecord(record)))
                .exceptionally(failure -> {
                    // The node learns of a lost claim separately. An Error, however, would end the watch unnoticed.
                    if (failure.getCause() instanceof Error error) {
                        membership.background().execute(() -> {
                            throw error;
                        });
                    }
                    return null;
                });
    }

    private void onRecord(Optional<byte[]> record) {
        if (waiting == null) return;
        known = record.orElse(known);
        await();
        record.filter(bytes -> bytes.length > 0).ifPresent(listener);
    }

    void close() {
        if (waiting != null) waiting.cancel(false);
        waiting = null;
    }
}
