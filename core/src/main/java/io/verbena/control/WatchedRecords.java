package io.verbena.control;

import io.verbena.control.CoordinatorMessage.RecordKey;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Promise;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A node's cache of the records that it watches, and the calls that wait for them to change. Used on the claim's
 * background loop.
 */
final class WatchedRecords {
    /** A watch stays for up to this long after its last wait, because another wait usually follows. */
    private static final Duration LINGER = Duration.ofSeconds(1);

    @SuppressWarnings("ArrayRecordComponent") // A waiter is equal only to itself, as its promise is.
    private record Waiter(byte[] known, Promise<Optional<byte[]>> result) {}

    private final Map<RecordKey, byte[]> records = new HashMap<>();
    private final Map<RecordKey, List<Waiter>> waiters = new LinkedHashMap<>();

    private final Consumer<RecordKey> onUnwatched;
    private final EventLoop.Timer sweeper;

    WatchedRecords(BackgroundLoop background, Consumer<RecordKey> onUnwatched) {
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

    void await(RecordKey key, byte[] known, Duration timeout, Promise<Optional<byte[]>> result) {
        var waiter = new Waiter(known, result);
        List<Waiter> waiting = waiters.computeIfAbsent(key, _ -> new ArrayList<>());
        waiting.add(waiter);
        result.whenDone(() -> {
            waiting.remove(waiter);
            if (!sweeper.isRunning()) sweeper.start(LINGER);
        });
        result.onTimeout(timeout, () -> result.succeed(Optional.empty()));
        check(waiter, records.get(key));
    }

    /** An empty record has been withdrawn. */
    void onRecord(RecordKey key, byte[] record) {
        List<Waiter> waiting = waiters.get(key);
        if (waiting == null) return;
        records.put(key, record);
        waiting.forEach(waiter -> check(waiter, record));
    }

    /** Drops the cached records, which may be out of date once the connection to the coordinator is lost. */
    void clear() {
        records.clear();
    }

    private static void check(Waiter waiter, byte @Nullable [] record) {
        if (record != null && record.length > 0 && !Arrays.equals(record, waiter.known))
            waiter.result.succeed(Optional.of(record.clone()));
    }
}
