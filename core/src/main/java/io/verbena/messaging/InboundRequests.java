package io.verbena.messaging;

import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.transport.ConnectionState;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The requests of one peer that this end has received and has neither answered nor closed. The driver's lock guards it. */
final class InboundRequests {
    private final BlockingDriver driver;
    private final Peer peer;
    private final EventLoop loop;

    /** The requests that their caller can cancel. It does so at its deadline at the latest, which empties this map. */
    private final Map<UUID, Entry> cancellable = new HashMap<>();

    /** The requests for whose cancellation somebody has a future. */
    private final Set<Entry> watched = new HashSet<>();

    InboundRequests(BlockingDriver driver, Peer peer, EventLoop loop) {
        this.driver = driver;
        this.peer = peer;
        this.loop = loop;
    }

    Entry add(Message request, UUID id) {
        var entry = new Entry(id, request.hasDeadline(), request.deadline);
        Entry earlier = entry.hasDeadline ? cancellable.put(id, entry) : null;
        // A caller uses an id again only when the earlier request has ended for it.
        if (earlier != null) earlier.end(true);
        return entry;
    }

    void onCancelled(UUID id) {
        Entry entry = cancellable.get(id);
        if (entry != null) entry.end(true);
    }

    void onAnswered(UUID id) {
        Entry entry = cancellable.get(id);
        if (entry != null) entry.end(false);
    }

    void onDisconnected() {
        Stream.concat(cancellable.values().stream(), watched.stream()).toList().forEach(entry -> entry.end(true));
    }

    /** What is known of one request's caller. Thread-safe. */
    final class Entry {
        private final UUID id;
        private final boolean hasDeadline;
        private final long deadline;
        private volatile boolean wasCancelled;
        private volatile boolean hasEnded;
        private volatile @Nullable CompletableFuture<@Nullable Void> cancellation;
        private EventLoop.@Nullable Timer timer;

        private Entry(UUID id, boolean hasDeadline, long deadline) {
            this.id = id;
            this.hasDeadline = hasDeadline;
            this.deadline = deadline;
        }

        Optional<Duration> timeLeft() {
            return hasDeadline ? Optional.of(Duration.ofNanos(Math.max(0, deadline - loop.now()))) : Optional.empty();
        }

        boolean isCancelled() {
            if (hasEnded) return wasCancelled;
            return peer.state() != ConnectionState.CONNECTED || (hasDeadline && deadline - loop.now() <= 0);
        }

        /** Returns 0 if the request is cancelled. */
        long nanosToAnswer(long now) {
            if (wasCancelled || peer.state() != ConnectionState.CONNECTED) return 0;
            return hasDeadline ? Math.max(0, deadline - now) : RecordFormat.MAX_TIMEOUT_NANOS;
        }

        boolean isWatched() {
            return cancellation != null;
        }

        CompletableFuture<@Nullable Void> cancelled() {
            // Each caller gets a copy, so that one caller's timeout on its future does not complete the others'.
            return driver.call(this::watch).copy();
        }

        private CompletableFuture<@Nullable Void> watch() {
            if (cancellation != null) return cancellation;
            if (isCancelled()) end(true);
            var future = new CompletableFuture<@Nullable Void>();
            cancellation = future;
            if (wasCancelled) future.complete(null);
            if (hasEnded) return future;
            watched.add(this);
            // A caller that has been stopped sends no notice.
            if (hasDeadline) {
                timer = loop.newTimer(() -> end(true));
                timer.start(deadline - loop.now());
            }
            return future;
        }

        /** The program has answered or closed the request. */
        void finish() {
            if (hasEnded) return;
            driver.lock();
            try {
                end(isCancelled());
            } finally {
                driver.unlock();
            }
        }

        private void end(boolean isCancellation) {
            if (hasEnded) return;
            if (isCancellation) wasCancelled = true;
            hasEnded = true;
            if (hasDeadline) cancellable.remove(id, this);
            CompletableFuture<@Nullable Void> future = cancellation;
            if (future == null) return;
            watched.remove(this);
            if (timer != null) timer.stop();
            if (isCancellation) Thread.startVirtualThread(() -> future.complete(null));
        }
    }
}
