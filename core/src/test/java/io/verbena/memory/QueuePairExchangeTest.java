package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A control plane may show a reader every record, however late. The embedded one skips those that are out of date. */
class QueuePairExchangeTest {
    private final Simulation simulation = Simulation.withSeed(1);
    private final Map<String, List<byte[]>> history = new HashMap<>();

    private final class ReplayingClaim implements ControlPlane.Claim {
        private final int node;

        ReplayingClaim(int node) {
            this.node = node;
        }

        private List<byte[]> versionsOf(int owner, String name) {
            return history.computeIfAbsent(owner + name, _ -> new ArrayList<>());
        }

        @Override
        public void publish(String name, byte[] record) {
            if (versionsOf(node, name).stream().noneMatch(old -> Arrays.equals(old, record)))
                versionsOf(node, name).add(record);
        }

        @Override
        public void withdraw(String name) {}

        @Override
        public CompletableFuture<Optional<byte[]>> await(int owner, String name, byte[] known, Duration timeout) {
            var result = new CompletableFuture<Optional<byte[]>>();
            poll(versionsOf(owner, name), known, result);
            return result;
        }

        private void poll(List<byte[]> versions, byte[] known, CompletableFuture<Optional<byte[]>> result) {
            simulation.schedule(Duration.ofMillis(10), () -> {
                int next = versions.indexOf(known) + 1;
                if (next < versions.size()) result.complete(Optional.of(versions.get(next)));
                else if (!result.isDone()) poll(versions, known, result);
            });
        }

        @Override
        public CompletableFuture<RdmaException> lost() {
            return new CompletableFuture<>();
        }

        @Override
        public void close() {}
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void endsThatBeginFromAnOutdatedRecordDoNotChaseEachOther(int reopener) throws InterruptedException {
        try (simulation) {
            ControlPlane plane = (node, _) -> CompletableFuture.completedFuture(new ReplayingClaim(node));
            List<CompletableFuture<MemoryNode>> joining = IntStream.range(0, 2)
                    .mapToObj(id -> MemoryNode.joinAsync(
                            simulation.newContext(
                                    Testbed.options().device("sim").build(), simulation.newDevice()),
                            Cluster.deployment(1, 1).build(),
                            id,
                            plane,
                            Cluster.options().build()))
                    .toList();
            simulation.runFor(Duration.ofSeconds(1));
            try (Lane _ = joining.get(reopener).resultNow().openLane(0)) {
                simulation.runFor(Duration.ofMillis(100));
            }
            List<Lane> lanes =
                    joining.stream().map(node -> node.resultNow().openLane(0)).toList();

            for (Lane lane : lanes) lane.awaitConnected(Duration.ofSeconds(1));
            assertThat(history.values()).allMatch(versions -> versions.size() < 8);
        }
    }
}
