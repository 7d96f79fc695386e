package io.verbena.etcd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.KeyValue;
import io.etcd.jetcd.Watch;
import io.etcd.jetcd.kv.GetResponse;
import io.etcd.jetcd.options.GetOption;
import io.etcd.jetcd.options.WatchOption;
import io.etcd.jetcd.watch.WatchEvent;
import io.etcd.jetcd.watch.WatchResponse;
import io.verbena.control.ControlPlane;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Follows every node's records in one folder, on a thread of its own. It lists the folder's keys once, and then
 * watches them from that revision on. It lists them again only after a failure.
 */
final class FolderWatcher {
    /** A watch on a partitioned etcd member stays silent, so each watch is replaced after this time. */
    private static final Duration WATCH_LIFETIME = Duration.ofSeconds(15);

    private final EtcdClient etcd;
    private final ByteSequence prefix;

    /** Matches a key after the deployment's prefix: the record's name, and then its node. */
    private final Pattern keyPattern;

    private final ControlPlane.RecordListener listener;
    private final Consumer<Throwable> onBroken;
    private final Thread thread =
            Thread.ofPlatform().daemon().name("verbena-etcd-watch").unstarted(this::run);
    private final Set<String> present = new HashSet<>();
    private volatile boolean isClosed;

    /** The revision up to which the listener has been told. */
    private long revision;

    /** The watch whose events count. A watch that has been closed may still deliver some. */
    private @Nullable Object currentWatch;

    FolderWatcher(EtcdClient etcd, String folder, ControlPlane.RecordListener listener, Consumer<Throwable> onBroken) {
        this.etcd = etcd;
        this.prefix = etcd.key(folder + "/");
        this.keyPattern = Pattern.compile("(" + Pattern.quote(folder) + "/[^/]*)/([0-9]{1,9})");
        this.listener = listener;
        this.onBroken = onBroken;
    }

    void start() {
        thread.start();
    }

    private void run() {
        try {
            while (!isClosed) follow();
        } catch (InterruptedException _) {
            // Only close() interrupts this thread.
        } catch (RuntimeException | Error failure) {
            onBroken.accept(failure);
        }
    }

    /** Returns after a failure of etcd. */
    private void follow() throws InterruptedException {
        try {
            GetOption all = GetOption.builder().isPrefix(true).build();
            onListed(EtcdClient.await(() -> etcd.client.getKVClient().get(prefix, all)));
            while (!isClosed) watchForAWhile();
        } catch (EtcdClient.CallFailure _) {
            Thread.sleep(EtcdClient.RETRY_DELAY);
        }
    }

    private synchronized void onListed(GetResponse found) {
        revision = found.getHeader().getRevision();
        Set<String> missing = new HashSet<>(present);
        for (KeyValue entry : found.getKvs()) {
            String key = etcd.afterPrefix(entry);
            missing.remove(key);
            tell(key, entry.getValue().getBytes());
        }
        missing.forEach(key -> tell(key, new byte[0]));
    }

    private void watchForAWhile() throws EtcdClient.CallFailure, InterruptedException {
        var failure = new CompletableFuture<Boolean>();
        WatchOption since = WatchOption.builder()
                .isPrefix(true)
                .withRevision(replaceWatch(failure) + 1)
                .withRequireLeader(true)
                .build();
        try (Watch.Watcher _ = etcd.client
                .getWatchClient()
                .watch(prefix, since, events -> onEvents(failure, events), failure::completeExceptionally)) {
            failure.completeOnTimeout(true, WATCH_LIFETIME.toNanos(), NANOSECONDS)
                    .get();
        } catch (ExecutionException | RuntimeException cause) {
            throw new EtcdClient.CallFailure("the watch has failed", false, cause);
        } finally {
            var _ = replaceWatch(null);
        }
    }

    private synchronized long replaceWatch(@Nullable Object watch) {
        currentWatch = watch;
        return revision;
    }

    private synchronized void onEvents(Object watch, WatchResponse response) {
        if (!watch.equals(currentWatch)) return;
        for (WatchEvent event : response.getEvents()) {
            KeyValue entry = event.getKeyValue();
            tell(etcd.afterPrefix(entry), entry.getValue().getBytes()); // A deleted key has an empty value.
            revision = entry.getModRevision();
        }
    }

    private void tell(String key, byte[] record) {
        Matcher parts = keyPattern.matcher(key);
        if (!parts.matches() || isClosed) return;
        if (record.length > 0) present.add(key);
        else if (!present.remove(key)) return;
        listener.onRecord(Integer.parseInt(parts.group(2)), parts.group(1), record);
    }

    void close() {
        isClosed = true;
        thread.interrupt();
    }
}
