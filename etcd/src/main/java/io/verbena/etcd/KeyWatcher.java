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

/**
 * Waits for one key to change. It reads the key, watches from that revision on, and reads the key again after any event
 * or failure of the watch.
 */
final class KeyWatcher {
    /** A watch on a partitioned etcd member stays silent, so each watch is replaced after this time. */
    private static final Duration WATCH_LIFETIME = Duration.ofSeconds(15);

    /** An upper bound on one read, one watch and the retry delay after them. */
    private static final Duration MAX_ROUND_TIME = WATCH_LIFETIME.plus(EtcdClient.CALL_TIMEOUT.multipliedBy(2));

    final CompletableFuture<Optional<byte[]>> result = new CompletableFuture<>();

    private final EtcdClient etcd;
    private final ByteSequence key;
    private final byte[] known;
    private final long startedAt = System.nanoTime();
    private final long timeoutNanos;
    private volatile long lastReadAt = startedAt;

    private volatile CompletableFuture<Boolean> keyChanged = new CompletableFuture<>();

    private KeyWatcher(EtcdClient etcd, ByteSequence key, byte[] known, Duration timeout) {
        this.etcd = etcd;
        this.key = key;
        this.known = known;
        this.timeoutNanos = NANOSECONDS.convert(timeout);
    }

    static KeyWatcher start(EtcdClient etcd, ByteSequence key, byte[] known, Duration timeout) {
        var watcher = new KeyWatcher(etcd, key, known, timeout);
        var deadline = new CompletableFuture<Boolean>().completeOnTimeout(true, watcher.timeoutNanos, NANOSECONDS);
        var _ = deadline.thenRunAsync(() -> watcher.result.complete(Optional.empty()), etcd.threads);
        var _ = watcher.result.whenComplete((_, _) -> {
            deadline.cancel(false);
            watcher.keyChanged.complete(true);
        });
        etcd.threads.execute(watcher::readKey);
        return watcher;
    }

    /** Restarts the watcher if an {@link Error}, such as a failure to start a thread, has dropped its next step. */
    void resumeIfStalled(long now) {
        if (now - startedAt > timeoutNanos) {
            etcd.threads.execute(() -> result.complete(Optional.empty()));
        } else if (now - lastReadAt > MAX_ROUND_TIME.toNanos()) {
            lastReadAt = now;
            etcd.threads.execute(this::readKey);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void readKey() {
        if (result.isDone()) return;
        lastReadAt = System.nanoTime();
        CompletableFuture.completedFuture(key)
                .thenCompose(etcd.client.getKVClient()::get)
                .orTimeout(EtcdClient.CALL_TIMEOUT.toNanos(), NANOSECONDS)
                .thenComposeAsync(this::watchAfter, etcd.threads)
                .whenComplete((_, failure) -> CompletableFuture.delayedExecutor(
                                failure == null ? 0 : EtcdClient.RETRY_DELAY.toNanos(), NANOSECONDS, etcd.threads)
                        .execute(this::readKey));
    }

    /** Checks the value that was read, and watches the key. The future completes when the key should be read again. */
    private CompletableFuture<Boolean> watchAfter(GetResponse found) {
        for (KeyValue entry : found.getKvs()) {
            byte[] record = entry.getValue().getBytes();
            if (record.length > 0 && !Arrays.equals(record, known)) result.complete(Optional.of(record));
        }
        var changed = new CompletableFuture<Boolean>();
        keyChanged = changed;
        if (result.isDone()) return CompletableFuture.completedFuture(true);
        WatchOption since = WatchOption.builder()
                .withRevision(found.getHeader().getRevision() + 1)
                .withRequireLeader(true)
                .build();
        Watch.Watcher watch = etcd.client
                .getWatchClient()
                .watch(key, since, _ -> changed.complete(true), changed::completeExceptionally);
        return changed.completeOnTimeout(true, WATCH_LIFETIME.toNanos(), NANOSECONDS)
                .whenCompleteAsync((_, _) -> watch.close(), etcd.threads);
    }
}
