package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Promise;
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
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The pending calls that wait for a lane to connect. Used on the background loop, under the lane's lock. */
final class ConnectWaiters {
    private record Waiter(List<RemoteNodeState> peers, Promise<Boolean> result) {}

    private final LaneState state;
    private final List<Waiter> waiters = new ArrayList<>();

    /** One poll may find that a node connected and then left. Its waiters still succeed, and then hear of the break. */
    private final Set<RemoteNodeState> justConnected = new HashSet<>();

    ConnectWaiters(LaneState state) {
        this.state = state;
    }

    void add(List<RemoteNodeState> peers, Duration timeout, Promise<Boolean> result) {
        var waiter = new Waiter(peers, result);
        waiters.add(waiter);
        result.whenDone(() -> state.locked(() -> waiters.remove(waiter)));
        result.onTimeout(timeout, () -> state.runInBackground(() -> expire(waiter, timeout)));
    }

    /** Completes each wait whose nodes have all connected, and fails each wait that a node has refused. */
    void check() {
        waiters.removeIf(this::tryEnd);
        justConnected.clear();
    }

    /** Any thread may call this, under the lane's lock. */
    void onConnected(RemoteNodeState peer) {
        if (!waiters.isEmpty()) justConnected.add(peer);
    }

    /** Returns whether the wait has ended. */
    private boolean tryEnd(Waiter waiter) {
        Optional<RdmaException> refusal = waiter.peers.stream()
                .filter(peer -> !peer.isUp)
                .flatMap(peer -> Stream.ofNullable(peer.exchange.refusal()))
                .findFirst();
        if (refusal.isPresent()) waiter.result.fail(refusal.get());
        else if (waiter.peers.stream().allMatch(peer -> peer.isUp || justConnected.contains(peer)))
            waiter.result.succeed(true);
        return waiter.result.isDone();
    }

    private void expire(Waiter waiter, Duration timeout) {
        if (tryEnd(waiter)) return;
        Map<String, List<Integer>> byCause = waiter.peers.stream()
                .filter(peer -> !peer.isUp)
                .collect(Collectors.groupingBy(
                        peer -> peer.exchange.describeDelay(),
                        LinkedHashMap::new,
                        Collectors.mapping(peer -> peer.node, Collectors.toList())));
        var message = new StringJoiner(" ")
                .add("Lane %d did not connect within %s.".formatted(state.number, OptionChecks.time(timeout)));
        byCause.forEach((cause, nodes) -> message.add("The nodes " + nodes + " " + cause));
        waiter.result.fail(new RdmaException(RdmaException.Kind.TIMED_OUT, message.toString()));
    }
}
