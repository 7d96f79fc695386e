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

    /** A read, a watch and the pause after them take less than this. */
    private static final Duration LONGEST_ROUND = WATCH_LIFETIME.plus(Store.CALL_TIMEOUT.multipliedBy(2));

    final CompletableFuture<Optional<byte[]>> result = new CompletableFuture<>();

    private final Store store;
    private final ByteSequence key;
    private final byte[] known;
    private final long startedAt = System.nanoTime();
    private final long timeoutNanos;
    private volatile long lookedAt = startedAt;

    private volatile CompletableFuture<Boolean> news = new CompletableFuture<>();

    private Lookout(Store store, ByteSequence key, byte[] known, Duration timeout) {
        this.store = store;
        this.key = key;
        this.known = known;
        this.timeoutNanos = NANOSECONDS.convert(timeout);
    }

    static Lookout start(Store store, ByteSequence key, byte[] known, Duration timeout) {
        var lookout = new Lookout(store, key, known, timeout);
        var deadline = new CompletableFuture<Boolean>().completeOnTimeout(true, lookout.timeoutNanos, NANOSECONDS);
        var _ = deadline.thenRunAsync(() -> lookout.result.complete(Optional.empty()), store.threads);
        var _ = lookout.result.whenComplete((_, _) -> {
            deadline.cancel(false);
            lookout.news.complete(true);
        });
        store.threads.execute(lookout::look);
        return lookout;
    }

    /** An {@link Error} between two steps, as when no thread can be started, drops the next one. This makes up for it. */
    void resumeIfStalled(long now) {
        if (now - startedAt > timeoutNanos) {
            store.threads.execute(() -> result.complete(Optional.empty()));
        } else if (now - lookedAt > LONGEST_ROUND.toNanos()) {
            lookedAt = now;
            store.threads.execute(this::look);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void look() {
        if (result.isDone()) return;
        lookedAt = System.nanoTime();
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
