package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;

/**
 * Clients that join, call, close and crash on a bad network, while servers and the coordinator restart. Each client counts
 * at a word of its own, which shows an atomic that is repeated or lost. It also writes and reads the slot of its id,
 * which shows a late write of its own or of a predecessor, and a restart that passes unreported.
 */
class SeededClientsTest {
    private static final int SERVERS = 2;
    private static final int MAX_CLIENTS = 4;
    private static final int COUNTERS = 1024;
    private static final int SLOT_BYTES = CallStep.SLOT_BYTES + 1000;
    private static final Duration FAULT_PERIOD = Duration.ofSeconds(15);

    private static final class Scenario {
        final Simulation simulation;
        final RandomGenerator random;
        final Testbed bed;
        final Cluster cluster;
        final Context[] serverHosts = new Context[SERVERS];
        final List<CompletableFuture<MemoryNode>> servers = new ArrayList<>();
        final List<CompletableFuture<MemoryNode>> joining = new ArrayList<>();
        final List<Client> clients = new ArrayList<>();
        final Map<String, Integer> events = new HashMap<>();
        int clientsMade;
        long runs;

        Scenario(Simulation simulation) {
            this.simulation = simulation;
            this.random = simulation.random();
            this.bed = new Testbed(simulation);
            this.cluster = new Cluster(
                    bed,
                    Cluster.deployment(SERVERS, 0).dynamicClients(MAX_CLIENTS).build());
            for (int id = 0; id < SERVERS; id++) servers.add(startServer(id, simulation.newDevice()));
            servers.forEach(cluster::await);
        }

        Context newHost(Device device) {
            String option = isOnTcp(simulation) ? "tcp" : "sim";
            return bed.newContext(Testbed.options().device(option).peerTimeout(Duration.ofMillis(500)), device);
        }

        /** The counters begin at a value that names the run, so an old value tells which run gave it. */
        CompletableFuture<MemoryNode> startServer(int id, Device device) {
            serverHosts[id] = newHost(device);
            long run = ++runs;
            return cluster.start(
                            serverHosts[id],
                            cluster.deployment,
                            id,
                            Cluster.options().servesAtOnce(false))
                    .thenApply(node -> {
                        for (int i = 0; i < COUNTERS; i++) node.region().setAtIndex(JAVA_LONG, i, run << 32);
                        node.startServing();
                        return node;
                    });
        }

        void count(String event) {
            events.merge(event, 1, Integer::sum);
        }

        void step(boolean hasFaults) {
            for (int i = joining.size() - 1; i >= 0; i--) {
                if (!joining.get(i).isDone()) continue;
                CompletableFuture<MemoryNode> attempt = joining.remove(i);
                if (!attempt.isCompletedExceptionally()) clients.add(new Client(this, attempt.join()));
            }
            clients.forEach(Client::step);
            if (hasFaults) disturb(random.nextInt(150));
            bed.pass(Duration.ofNanos(100_000L << random.nextInt(11)));
        }

        void disturb(int draw) {
            if (draw < 15 && clients.size() + joining.size() <= MAX_CLIENTS) {
                joining.add(cluster.startClient(newHost(simulation.newDevice())));
            } else if (draw >= 15 && draw < 21 && !clients.isEmpty()) {
                MemoryNode leaving = clients.remove(random.nextInt(clients.size())).node;
                if (draw < 17) simulation.crash(bed.deviceOf(leaving.context()));
                leaving.abort();
                count("left");
            } else if (draw >= 21 && draw < 66 && !clients.isEmpty()) {
                Client victim = clients.get(random.nextInt(clients.size()));
                bed.pass(Duration.ofNanos(
                        1000L << random.nextInt(8))); // Its newest call is then likely to be in flight.
                victim.node.lanes().getFirst().abort(victim.server);
            } else if (draw == 66) {
                cluster.coordinator.close();
                cluster.restartCoordinator();
            } else if (draw == 67) {
                restartServer(random.nextInt(SERVERS));
            }
        }

        void restartServer(int id) {
            if (!servers.stream().allMatch(CompletableFuture::isDone)) return;
            Device fresh = simulation.restart(bed.deviceOf(serverHosts[id]));
            servers.get(id).join().abort();
            servers.set(id, startServer(id, fresh));
        }

        /** Adds a client if there is none, and runs until every client has made a whole round at each server. */
        void settle() {
            clients.forEach(client -> client.rounds = 0);
            cluster.eventually(() -> {
                step(false);
                clients.removeIf(client -> client.node.failure().isPresent());
                if (clients.isEmpty() && joining.isEmpty())
                    joining.add(cluster.startClient(newHost(simulation.newDevice())));
                return joining.isEmpty() && clients.stream().allMatch(client -> client.rounds > 2 * SERVERS);
            });
        }
    }

    /** Makes one call at a time: an atomic, a write and a read at one server, and then the same at the next. */
    private static final class Client {
        final Scenario scenario;
        final MemoryNode node;
        final RemoteMemory memory;
        final long[] runs = new long[SERVERS];
        final long counterOffset;

        // The bounds of this client's counter at each server. They differ while an atomic's fate is unknown.
        final long[] minCounts = new long[SERVERS];
        final long[] maxCounts = new long[SERVERS];

        CompletableFuture<?> call;
        Operation operation;
        byte[] written;
        int server;
        int rounds;

        Client(Scenario scenario, MemoryNode node) {
            this.scenario = scenario;
            this.node = node;
            this.memory = node.remoteMemory();
            this.counterOffset = (long) Long.BYTES * scenario.clientsMade++;
            begin(Operation.FETCH_AND_ADD);
        }

        void begin(Operation next) {
            operation = next;
            Duration timeout = Duration.ofMillis(2L << scenario.random.nextInt(12));
            long slot = GlobalAddress.of(server, (long) node.id() * SLOT_BYTES);
            if (next == Operation.WRITE) {
                written = new byte[SLOT_BYTES];
                Arrays.fill(written, (byte) scenario.random.nextInt(1, 256));
                call = memory.writeAsync(slot, written, timeout);
            } else if (next == Operation.READ) {
                call = memory.readAsync(slot, SLOT_BYTES, timeout);
            } else {
                server = (server + 1) % SERVERS;
                call = memory.fetchAndAddAsync(GlobalAddress.of(server, counterOffset), 1, timeout);
            }
        }

        void step() {
            if (!call.isDone()) return;
            if (call.isCompletedExceptionally()) {
                onFailed((RdmaException) call.exceptionNow());
                begin(Operation.FETCH_AND_ADD);
            } else if (operation == Operation.FETCH_AND_ADD) {
                onCounted((Long) call.join());
                begin(Operation.WRITE);
            } else if (operation == Operation.WRITE) {
                begin(Operation.READ);
            } else {
                assertThat((byte[]) call.join()).isEqualTo(written);
                rounds++;
                begin(Operation.FETCH_AND_ADD);
            }
        }

        void onCounted(long old) {
            long run = old >>> 32;
            long count = old & 0xFFFF_FFFFL;
            if (runs[server] != 0)
                assertThat(run).as("no restart passes unreported").isEqualTo(runs[server]);
            runs[server] = run;
            assertThat(count).isBetween(minCounts[server], maxCounts[server]);
            minCounts[server] = maxCounts[server] = count + 1;
        }

        void onFailed(RdmaException failure) {
            if (operation == Operation.FETCH_AND_ADD && !failure.getMessage().contains("not sent")) maxCounts[server]++;
            scenario.count(
                    failure instanceof NodeRestartedException
                            ? "restart"
                            : failure.kind().name());
            if (failure instanceof NodeRestartedException) {
                runs[server] = minCounts[server] = maxCounts[server] = 0;
                memory.acceptRestart(server);
            }
        }
    }

    /** Every third seed runs on TCP, which has no packets to lose, but is cut, stalled and paused like the rest. */
    private static boolean isOnTcp(Simulation simulation) {
        return simulation.seed() % 3 == 0;
    }

    @Test
    void clientsComeAndGoThroughEveryFault() {
        Simulation.check(Long.getLong("verbena.seeds", 3), simulation -> {
            var scenario = new Scenario(simulation);
            scenario.settle();
            scenario.restartServer(0);
            simulation.setConditions(Conditions.builder()
                    .loss(0.05)
                    .duplication(0.1)
                    .reordering(0.1)
                    .lateness(Duration.ofMillis(20))
                    .build());
            scenario.cluster.eventually(() -> {
                scenario.step(false);
                return scenario.events.containsKey("restart");
            });
            long end = simulation.nanoTime() + FAULT_PERIOD.toNanos();
            simulation.unleashFaults(FAULT_PERIOD, 0);
            while (simulation.nanoTime() < end) scenario.step(true);
            simulation.setConditions(Conditions.defaults());
            scenario.bed.pass(ControlPlane.CLAIM_LIFETIME.multipliedBy(2));
            scenario.settle();
            assertThat(scenario.events).containsKeys("left", "restart", "TIMED_OUT");
            assertThat(simulation.counters().get("dropped.lost") > 0).isNotEqualTo(isOnTcp(simulation));

            scenario.clients.forEach(client -> client.node.close());
            for (CompletableFuture<MemoryNode> joined : scenario.servers) {
                Counters server = scenario.cluster.await(joined).counters();
                scenario.cluster.eventually(() -> server.get("lanes.answered") + server.get("clients.connected") == 0);
            }
            scenario.cluster.eventually(
                    () -> scenario.cluster.coordinator.counters().get("claims.held") == SERVERS);

            scenario.cluster.close();
        });
    }
}
