package io.verbena.etcd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.KeyValue;
import io.etcd.jetcd.Watch;
import io.etcd.jetcd.kv.GetResponse;
import io.etcd.jetcd.options.WatchOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Waits for one key to change: reads it, watches from that revision on, and reads again after whatever the watch says. */
final class Lookout {
    /** A watch on a member that has been cut off says nothing, so it is not trusted for longer. */
    private static final Duration WATCH_LIFETIME = Duration.ofSeconds(15);

    private final Store store;
    private final ByteSequence key;
    private final byte[] known;
    private final CompletableFuture<Optional<byte[]>> result = new CompletableFuture<>();

    private volatile CompletableFuture<Boolean> news = new CompletableFuture<>();

    private Lookout(Store store, ByteSequence key, byte[] known) {
        this.store = store;
        this.key = key;
        this.known = known;
    }

    static CompletableFuture<Optional<byte[]>> start(Store store, ByteSequence key, byte[] known, Duration timeout) {
        var lookout = new Lookout(store, key, known);
        var deadline =
                new CompletableFuture<Boolean>().completeOnTimeout(true, NANOSECONDS.convert(timeout), NANOSECONDS);
        var _ = deadline.thenRunAsync(() -> lookout.result.complete(Optional.empty()), store.threads);
        var _ = lookout.result.whenComplete((_, _) -> {
            deadline.cancel(false);
            lookout.news.complete(true);
        });
        store.threads.execute(lookout::look);
        return lookout.result;
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void look() {
        if (result.isDone()) return;
        CompletableFuture.completedFuture(key)
                .thenCompose(store.client.getKVClient()::get)
                .orTimeout(Store.CALL_TIMEOUT.toNanos(), NANOSECONDS)
                .thenComposeAsync(this::watchAfter, store.threads)
                .whenComplete((_, trouble) -> CompletableFuture.delayedExecutor(
                                trouble == null ? 0 : Store.RETRY.toNanos(), NANOSECONDS, store.threads)
                        .execute(this::look));
    }

    /** Completes when it is time to read again. */
    private CompletableFuture<Boolean> watchAfter(GetResponse found) {
        for (KeyValue entry : found.getKvs()) {
            byte[] record = entry.getValue().getBytes();
            if (record.length > 0 && !Arrays.equals(record, known)) result.complete(Optional.of(record));
        }
        var changed = new CompletableFuture<Boolean>();
        news = changed;
        if (result.isDone()) return CompletableFuture.completedFuture(true);
        WatchOption since = WatchOption.builder()
                .withRevision(found.getHeader().getRevision() + 1)
                .withRequireLeader(true)
                .build();
        Watch.Watcher watcher = store.client
                .getWatchClient()
                .watch(key, since, _ -> changed.complete(true), changed::completeExceptionally);
        return changed.completeOnTimeout(true, WATCH_LIFETIME.toNanos(), NANOSECONDS)
                .whenCompleteAsync((_, _) -> watcher.close(), store.threads);
    }
}
