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
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;

/** Waits for one key to change: reads it, watches from that revision on, and reads again after whatever the watch says. */
final class Lookout {
    /** A watch on a member that has been cut off says nothing, so it is not trusted for longer. */
    private static final Duration WATCH_LIFETIME = Duration.ofSeconds(15);

    private final Store store;
    private final ByteSequence key;
    private final byte[] known;
    private final CompletableFuture<Optional<byte[]>> result = new CompletableFuture<>();
    private final Semaphore news = new Semaphore(0);

    private Lookout(Store store, ByteSequence key, byte[] known) {
        this.store = store;
        this.key = key;
        this.known = known;
    }

    static CompletableFuture<Optional<byte[]>> start(Store store, ByteSequence key, byte[] known, Duration timeout) {
        var lookout = new Lookout(store, key, known);
        var _ = lookout.result
                .completeOnTimeout(Optional.empty(), NANOSECONDS.convert(timeout), NANOSECONDS)
                .whenComplete((_, _) -> lookout.news.release());
        Thread.startVirtualThread(lookout::run);
        return lookout.result;
    }

    private void run() {
        try {
            while (!result.isDone()) {
                if (!look()) Thread.sleep(Store.RETRY);
            }
        } catch (InterruptedException interrupted) {
            result.completeExceptionally(interrupted);
        }
    }

    /** Returns false after trouble. */
    private boolean look() throws InterruptedException {
        var hasFailed = new AtomicBoolean();
        try {
            GetResponse found = Store.await(() -> store.client.getKVClient().get(key));
            for (KeyValue entry : found.getKvs()) {
                byte[] record = entry.getValue().getBytes();
                if (record.length > 0 && !Arrays.equals(record, known)) result.complete(Optional.of(record));
            }
            news.drainPermits();
            if (result.isDone()) return true;
            WatchOption since = WatchOption.builder()
                    .withRevision(found.getHeader().getRevision() + 1)
                    .withRequireLeader(true)
                    .build();
            try (Watch.Watcher _ = store.client.getWatchClient().watch(key, since, _ -> news.release(), _ -> {
                hasFailed.set(true);
                news.release();
            })) {
                var _ = news.tryAcquire(WATCH_LIFETIME.toNanos(), NANOSECONDS);
            }
        } catch (Store.Trouble | RuntimeException _) {
            return false;
        }
        return !hasFailed.get();
    }
}
