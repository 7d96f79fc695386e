package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Nodes that write, abort, rebuild, crash and restart on a bad network. Each writes rising numbers into a slot of its own
 * at every other node, so a write of an old generation that lands late makes a slot go back.
 */
class SeededRecoveryTest {
    private static final int NODES = 6;
    private static final int SLOT_BYTES = 3000;
    private static final int WINDOW = 8;
    private static final Duration FAULT_PERIOD = Duration.ofSeconds(12);

    private static final class Scenario {
        final Simulation simulation;
        final RandomGenerator random;
        final Testbed bed;
        final Cluster cluster;
        final Context[] hosts = new Context[NODES];
        final Writer[] writers = new Writer[NODES];
        final List<MemoryNode> joined = new ArrayList<>();
        final List<MemoryNode> killed = new ArrayList<>();
        long lastNumber;
        long failures;
        long rebuilds;
        long restarts;

        Scenario(Simulation simulation) {
            this.simulation = simulation;
            this.random = simulation.random();
            this.bed = new Testbed(simulation);
            this.cluster = new Cluster(bed, Cluster.deployment(2, NODES - 2).build());
            for (int id = 0; id < NODES; id++) start(id, simulation.newDevice());
            bed.until(this::isFullyConnected);
        }

        void start(int id, Device device) {
            hosts[id] = bed.newContext(
                    Testbed.options()
                            .device(isOnTcp(simulation) ? "tcp" : "auto")
                            .peerTimeout(Duration.ofMillis(500)),
                    device);
            var _ = cluster.start(hosts[id], cluster.deployment, id, Cluster.options())
                    .thenAccept(node -> {
                        joined.add(node);
                        bed.poller.wakeup();
                    });
        }

        boolean isFullyConnected() {
            while (!joined.isEmpty()) {
                MemoryNode node = joined.removeFirst();
                writers[node.id()] = new Writer(this, node);
            }
            return Arrays.stream(writers)
                    .allMatch(writer ->
                            writer != null && writer.lane.nodes().stream().allMatch(writer.lane::isConnected));
        }

        void step() {
            var _ = isFullyConnected();
            int id = random.nextInt(NODES);
            int peer = random.nextInt(NODES);
            Writer writer = writers[id];
            int faultDraw = random.nextInt(200);
            if (writer != null) {
                for (int i = random.nextInt(WINDOW); i > 0; i--) writer.write(peer);
                if (faultDraw < 10) writer.lane.abort(peer);
                if (faultDraw == 10 || restarts == 0) restart(id);
            }
            if (faultDraw == 11 && writers[peer] != null) {
                cluster.coordinator.close();
                cluster.restartCoordinator();
            }
            bed.pass(Duration.ofNanos(1000L << random.nextInt(17)));
            for (Writer each : writers) if (each != null) each.checkSlots();
        }

        void restart(int id) {
            writers[id].stopPolling();
            killed.add(writers[id].node);
            writers[id] = null;
            restarts++;
            start(id, simulation.restart(bed.deviceOf(hosts[id])));
        }
    }

    private static final class Writer extends User {
        private final Scenario scenario;
        private final List<Queue<Long>> unresolved =
                Stream.<Queue<Long>>generate(ArrayDeque::new).limit(NODES).toList();
        private final long[] slots = new long[NODES];
        private final long[] lastImmediates = new long[NODES];
        private final long[] generations = new long[NODES];
        private final long[] counts = new long[NODES];
        long successes;

        Writer(Scenario scenario, MemoryNode node) {
            super(
                    scenario.bed,
                    node,
                    node.openLane(
                            0,
                            LaneOptions.builder()
                                    .sendDepth(WINDOW)
                                    .receiveDepth(4)
                                    .build()));
            this.scenario = scenario;
        }

        void write(int peer) {
            if (unresolved.get(peer).size() == WINDOW) return;
            long number = ++scenario.lastNumber;
            long source = (NODES + (long) peer * WINDOW + counts[peer] % WINDOW) * SLOT_BYTES;
            for (int at = 0; at < SLOT_BYTES; at += Long.BYTES) region.set(JAVA_LONG, source + at, number);
            long target = GlobalAddress.of(peer, (long) node.id() * SLOT_BYTES);
            if (!lane.tryWriteWithImmediate(
                    number, region, source, SLOT_BYTES, target, (int) number, Signaling.SIGNALED)) return;
            unresolved.get(peer).add(number);
            counts[peer]++;
        }

        void checkSlots() {
            for (int from = 0; from < NODES; from++) {
                long number = region.get(JAVA_LONG, (long) from * SLOT_BYTES);
                assertThat(number).as("nothing old lands late").isGreaterThanOrEqualTo(slots[from]);
                slots[from] = number;
            }
        }

        @Override
        public void onCompleted(int peer, long id) {
            assertThat(unresolved.get(peer).remove())
                    .as("one result each, in order")
                    .isEqualTo(id);
            successes++;
        }

        @Override
        public void onFailed(OperationFailure failure) {
            assertThat(unresolved.get(failure.node()).remove())
                    .as("one result each, in order")
                    .isEqualTo(failure.id());
            assertThat(failure.remedy()).isNotEqualTo(OperationFailure.Remedy.FIX_PROGRAM);
            scenario.failures++;
        }

        @Override
        public void onImmediate(int peer, int value, long length) {
            assertThat((long) value).as("once and in order").isGreaterThan(lastImmediates[peer]);
            assertThat(region.get(JAVA_LONG, (peer + 1L) * SLOT_BYTES - Long.BYTES))
                    .as("the data came first")
                    .isGreaterThanOrEqualTo(value);
            assertThat(length).isEqualTo(SLOT_BYTES);
            lastImmediates[peer] = value;
        }

        @Override
        public void onBroken(int peer, RdmaException cause) {
            var _ = lane.rebuildAsync(peer, Duration.ofSeconds(1));
        }

        @Override
        public void onConnected(int peer, long generation) {
            assertThat(generation).isGreaterThan(generations[peer]);
            if (generations[peer] > 0) scenario.rebuilds++;
            generations[peer] = generation;
        }

        boolean isSettled() {
            return unresolved.stream().allMatch(Queue::isEmpty);
        }
    }

    /** Every third seed runs on TCP, which has no packets to lose, but is cut, stalled and paused like the rest. */
    private static boolean isOnTcp(Simulation simulation) {
        return simulation.seed() % 3 == 0;
    }

    @Test
    void lanesAndNodesRecoverFromEveryFault() {
        Simulation.check(Long.getLong("verbena.seeds", 10), simulation -> {
            var scenario = new Scenario(simulation);
            simulation.setConditions(Conditions.builder()
                    .loss(0.1)
                    .duplication(0.1)
                    .reordering(0.1)
                    .lateness(Duration.ofMillis(20))
                    .build());
            while (simulation.nanoTime() < FAULT_PERIOD.toNanos() / 3) scenario.step();
            simulation.unleashFaults(FAULT_PERIOD.minusNanos(simulation.nanoTime()), 0);
            while (simulation.nanoTime() < FAULT_PERIOD.toNanos()) scenario.step();
            simulation.setConditions(Conditions.defaults());
            for (int second = 0; second < 30; second++) {
                scenario.bed.pass(Duration.ofSeconds(1));
                var _ = scenario.isFullyConnected();
            }

            assertThat(scenario.isFullyConnected()).as("every lane works again").isTrue();
            assertThat(List.of(scenario.failures, scenario.rebuilds, scenario.restarts))
                    .allMatch(count -> count > 0);
            assertThat(simulation.counters().get("dropped.lost") > 0).isNotEqualTo(isOnTcp(simulation));
            long failuresDuringFaults = scenario.failures;
            for (Writer writer : scenario.writers) {
                assertThat(writer.isSettled()).isTrue();
                writer.successes = 0;
                for (int peer = 0; peer < NODES; peer++) {
                    assertThat(writer.lane.generation(peer))
                            .isEqualTo(scenario.writers[peer].lane.generation(writer.node.id()));
                    writer.write(peer);
                }
            }
            scenario.bed.until(() -> Arrays.stream(scenario.writers).allMatch(Writer::isSettled));
            assertThat(scenario.failures).isEqualTo(failuresDuringFaults);
            assertThat(scenario.writers).allMatch(writer -> writer.successes == NODES);
            scenario.killed.forEach(MemoryNode::abort);
            scenario.cluster.close();
        });
    }
}
