package io.verbena.control;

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

/** A node's copy of the records that it watches, and those who wait for them to change. On its agent. */
final class WatchedRecords {

    /** A watch outlasts its wait by up to this long, because another wait mostly follows. */
    private static final Duration LINGER = Duration.ofSeconds(1);

    private final BackgroundLoop agent;
    private final Map<CoordinatorMessage.Key, byte[]> records = new HashMap<>();
    private final Map<CoordinatorMessage.Key, List<Wait>> waits = new LinkedHashMap<>();

    private final Consumer<CoordinatorMessage.Key> onUnwatched;
    private final EventLoop.Timer sweeper;

    WatchedRecords(BackgroundLoop agent, Consumer<CoordinatorMessage.Key> onUnwatched) {
        this.agent = agent;
        this.onUnwatched = onUnwatched;
        this.sweeper = agent.loop.newTimer(this::sweep);
    }

    private void sweep() {
        for (CoordinatorMessage.Key key : waits.entrySet().stream()
                .filter(entry -> entry.getValue().isEmpty())
                .map(Map.Entry::getKey)
                .toList()) {
            waits.remove(key);
            records.remove(key);
            onUnwatched.accept(key);
        }
    }

    Set<CoordinatorMessage.Key> watched() {
        return waits.keySet();
    }

    void await(CoordinatorMessage.Key key, byte[] known, Duration timeout, CompletableFuture<Optional<byte[]>> result) {
        var wait = new Wait(key, known, result, waits.computeIfAbsent(key, _ -> new ArrayList<>()));
        wait.deadline.start(timeout);
        var _ = result.whenComplete((_, _) -> agent.execute(wait::forget));
        wait.look();
    }

    /** An empty record is one that has gone. */
    void onRecord(CoordinatorMessage.Key key, byte[] record) {
        List<Wait> waiting = waits.get(key);
        if (waiting == null) return;
        records.put(key, record);
        List.copyOf(waiting).forEach(Wait::look);
    }

    /** The coordinator has been lost, so what it said may be out of date. */
    void clear() {
        records.clear();
    }

    private final class Wait {
        final EventLoop.Timer deadline = agent.loop.newTimer(() -> end(Optional.empty()));
        private final CoordinatorMessage.Key key;
        private final byte[] known;
        private final CompletableFuture<Optional<byte[]>> result;
        private final List<Wait> peers;

        Wait(CoordinatorMessage.Key key, byte[] known, CompletableFuture<Optional<byte[]>> result, List<Wait> peers) {
            this.key = key;
            this.known = known;
            this.result = result;
            this.peers = peers;
            peers.add(this);
        }

        void look() {
            byte[] record = records.get(key);
            if (record != null && record.length > 0 && !Arrays.equals(record, known)) end(Optional.of(record.clone()));
        }

        private void end(Optional<byte[]> record) {
            forget();
            Futures.succeed(agent.platform, result, record);
        }

        void forget() {
            deadline.stop();
            peers.remove(this);
            if (!sweeper.isRunning()) sweeper.start(LINGER);
        }
    }
}
