package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Futures;
import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The pending calls that wait for a lane to connect. Used on the background loop, under the lane's lock. */
final class ConnectWaiters {
    private final LaneState state;
    private final BackgroundLoop background;
    private final List<Waiter> waiters = new ArrayList<>();

    /** One poll may find that a node connected and then left. Its waiters still succeed, and then hear of the break. */
    private final Set<RemoteNodeState> justConnected = new HashSet<>();

    ConnectWaiters(LaneState state) {
        this.state = state;
        this.background = state.resources.background();
    }

    void add(List<RemoteNodeState> peers, Duration timeout, CompletableFuture<Boolean> result) {
        var waiter = new Waiter(peers, timeout, result);
        waiters.add(waiter);
        waiter.deadline.start(timeout);
        var _ = result.whenComplete((_, _) -> background.execute(() -> state.locked(waiter::remove)));
    }

    /** Completes each wait whose nodes have all connected, and fails each wait that a node has refused. */
    void check() {
        List.copyOf(waiters).forEach(Waiter::check);
        justConnected.clear();
    }

    /** Any thread may call this, under the lane's lock. */
    void onConnected(RemoteNodeState peer) {
        if (!waiters.isEmpty()) justConnected.add(peer);
    }

    void close() {
        List.copyOf(waiters).forEach(Waiter::remove);
    }

    private final class Waiter {
        final EventLoop.Timer deadline = background.loop.newTimer(() -> state.runInBackground(this::expire));
        private final List<RemoteNodeState> peers;
        private final Duration timeout;
        private final CompletableFuture<Boolean> result;

        Waiter(List<RemoteNodeState> peers, Duration timeout, CompletableFuture<Boolean> result) {
            this.peers = peers;
            this.timeout = timeout;
            this.result = result;
        }

        void check() {
            Optional<RdmaException> refusal = peers.stream()
                    .filter(peer -> !peer.isUp)
                    .flatMap(peer -> Stream.ofNullable(peer.exchange.refusal()))
                    .findFirst();
            if (refusal.isPresent()) {
                remove();
                Futures.fail(background.platform, result, refusal.get());
            } else if (peers.stream().allMatch(peer -> peer.isUp || justConnected.contains(peer))) {
                remove();

                Futures.succeed(background.platform, result, true);
            }
        }

        private void expire() {
            check();
            if (!waiters.contains(this)) return;
            remove();
            Map<String, List<Integer>> byCause = peers.stream()
                    .filter(peer -> !peer.isUp)
                    .collect(Collectors.groupingBy(
                            peer -> peer.exchange.describeDelay(),
                            LinkedHashMap::new,
                            Collectors.mapping(peer -> peer.node, Collectors.toList())));
            var message = new StringJoiner(" ")
                    .add("Lane %d did not connect within %s.".formatted(state.number, OptionChecks.time(timeout)));
            byCause.forEach((describeDelay, nodes) -> message.add("The nodes " + nodes + " " + describeDelay));
            Futures.fail(
                    background.platform, result, new RdmaException(RdmaException.Kind.TIMED_OUT, message.toString()));
        }

        void remove() {
            deadline.stop();
            waiters.remove(this);
        }
    }
}
