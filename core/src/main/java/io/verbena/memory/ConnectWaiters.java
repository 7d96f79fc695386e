package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Futures;
import io.verbena.internal.util.OptionChecks;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Those who wait for a lane's links to work. On the agent, under the lane's lock. */
final class ConnectWaiters {
    private final LaneState works;
    private final BackgroundLoop agent;
    private final List<Wait> waits = new ArrayList<>();

    ConnectWaiters(LaneState works) {
        this.works = works;
        this.agent = works.home.agent();
    }

    void add(List<RemoteNodeState> links, Duration timeout, CompletableFuture<Boolean> result) {
        var wait = new Wait(links, timeout, result);
        waits.add(wait);
        wait.deadline.start(timeout);
        var _ = result.whenComplete((_, _) -> agent.execute(wait::forget));
    }

    /** Ends those that can end. */
    void review() {
        List.copyOf(waits).forEach(Wait::review);
    }

    void close() {
        List.copyOf(waits).forEach(Wait::forget);
    }

    private final class Wait {
        final EventLoop.Timer deadline = agent.loop.newTimer(() -> works.visit(this::expire));
        private final List<RemoteNodeState> links;
        private final Duration timeout;
        private final CompletableFuture<Boolean> result;

        Wait(List<RemoteNodeState> links, Duration timeout, CompletableFuture<Boolean> result) {
            this.links = links;
            this.timeout = timeout;
            this.result = result;
        }

        void review() {
            Optional<RdmaException> refusal = links.stream()
                    .filter(link -> !link.isUp)
                    .flatMap(link -> Stream.ofNullable(link.pairing.refusal()))
                    .findFirst();
            if (refusal.isPresent()) {
                forget();
                Futures.fail(agent.platform, result, refusal.get());
            } else if (links.stream().allMatch(link -> link.isUp)) {
                forget();

                Futures.succeed(agent.platform, result, true);
            }
        }

        private void expire() {
            review();
            if (!waits.contains(this)) return;
            forget();
            Map<String, List<Integer>> byObstacle = links.stream()
                    .filter(link -> !link.isUp)
                    .collect(Collectors.groupingBy(
                            link -> link.pairing.obstacle(),
                            LinkedHashMap::new,
                            Collectors.mapping(link -> link.node, Collectors.toList())));
            var message = new StringJoiner(" ")
                    .add("Lane %d did not connect within %s.".formatted(works.number, OptionChecks.time(timeout)));
            byObstacle.forEach((obstacle, nodes) -> message.add("The nodes " + nodes + " " + obstacle));
            Futures.fail(agent.platform, result, new RdmaException(RdmaException.Kind.TIMED_OUT, message.toString()));
        }

        void forget() {
            deadline.stop();
            waits.remove(this);
        }
    }
}
