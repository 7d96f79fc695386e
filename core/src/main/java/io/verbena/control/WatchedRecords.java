package io.verbena.control;

import io.verbena.control.CoordinatorMessage.RecordKey;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Futures;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * A node's cache of the records that it watches, and the calls that wait for them to change. Used on the claim's
 * background loop.
 */
final class WatchedRecords {

    /** A watch stays for up to this long after its last wait, because another wait usually follows. */
    private static final Duration LINGER = Duration.ofSeconds(1);

    private final BackgroundLoop background;
    private final Map<RecordKey, byte[]> records = new HashMap<>();
    private final Map<RecordKey, List<Waiter>> waiters = new LinkedHashMap<>();

    private final Consumer<RecordKey> onUnwatched;
    private final EventLoop.Timer sweeper;

    WatchedRecords(BackgroundLoop background, Consumer<RecordKey> onUnwatched) {
        this.background = background;
        this.onUnwatched = onUnwatched;
        this.sweeper = background.loop.newTimer(this::sweep);
    }

    private void sweep() {
        for (RecordKey key : waiters.entrySet().stream()
                .filter(entry -> entry.getValue().isEmpty())
                .map(Map.Entry::getKey)
                .toList()) {
            waiters.remove(key);
            records.remove(key);
            onUnwatched.accept(key);
        }
    }

    Set<RecordKey> watched() {
        return waiters.keySet();
    }

    void await(RecordKey key, byte[] known, Duration timeout, CompletableFuture<Optional<byte[]>> result) {
        var waiter = new Waiter(key, known, result, waiters.computeIfAbsent(key, _ -> new ArrayList<>()));
        waiter.deadline.start(timeout);
        var _ = result.whenComplete((_, _) -> background.execute(waiter::forget));
        waiter.check();
    }

    /** An empty record has been withdrawn. */
    void onRecord(RecordKey key, byte[] record) {
        List<Waiter> waiting = waiters.get(key);
        if (waiting == null) return;
        records.put(key, record);
        List.copyOf(waiting).forEach(Waiter::check);
    }

    /** Drops the cached records, which may be out of date once the connection to the coordinator is lost. */
    void clear() {
        records.clear();
    }

    private final class Waiter {
        final EventLoop.Timer deadline = background.loop.newTimer(() -> end(Optional.empty()));
        private final RecordKey key;
        private final byte[] known;
        private final CompletableFuture<Optional<byte[]>> result;
        private final List<Waiter> waitersOfKey;

        Waiter(RecordKey key, byte[] known, CompletableFuture<Optional<byte[]>> result, List<Waiter> waitersOfKey) {
            this.key = key;
            this.known = known;
            this.result = result;
            this.waitersOfKey = waitersOfKey;
            waitersOfKey.add(this);
        }

        void check() {
            byte[] record = records.get(key);
            if (record != null && record.length > 0 && !Arrays.equals(record, known)) end(Optional.of(record.clone()));
        }

        private void end(Optional<byte[]> record) {
            forget();
            Futures.succeed(background.platform, result, record);
        }

        void forget() {
            deadline.stop();
            waitersOfKey.remove(this);
            if (!sweeper.isRunning()) sweeper.start(LINGER);
        }
    }
}
