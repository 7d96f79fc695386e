package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.sim.SimulatedPacket;
import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A lane is connected only once packets of full size have crossed its path. The control plane works throughout. */
class PathProbeTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(20);

    enum Fault {
        FIREWALL,
        SMALL_MTU,
        SMALL_MTU_TO_SERVER,
        SMALL_MTU_TO_CLIENT;

        boolean drops(SimulatedPacket packet, Device server) {
            boolean isLarge = packet.payloadBytes() > 512;
            return switch (this) {
                case FIREWALL -> true;
                case SMALL_MTU -> isLarge;
                case SMALL_MTU_TO_SERVER -> isLarge && packet.target() == server;
                case SMALL_MTU_TO_CLIENT -> isLarge && packet.source() == server;
            };
        }
    }

    /** A server and a client that have joined, with a packet filter between them. */
    private static final class Network {
        final Simulation simulation;
        final Testbed bed;
        final Cluster cluster;
        final List<MemoryNode> nodes;
        Predicate<SimulatedPacket> filter = _ -> false;

        Network(Simulation simulation, Duration clientPeerTimeout) {
            this.simulation = simulation;
            bed = new Testbed(simulation);
            cluster = new Cluster(bed, Cluster.deployment(1, 1).build());
            nodes = cluster.joinAll(id -> id == 0
                    ? cluster.start(0)
                    : cluster.start(
                            bed.newContext(Testbed.options().peerTimeout(clientPeerTimeout)),
                            cluster.deployment,
                            1,
                            Cluster.options()));
            simulation.observe(packet -> {
                if (filter.test(packet)) simulation.dropNext(_ -> true);
            });
        }

        void inject(Fault fault) {
            filter = packet -> fault.drops(packet, device(0));
        }

        void heal() {
            filter = _ -> false;
        }

        Device device(int id) {
            return bed.deviceOf(nodes.get(id).context());
        }

        Lane openLane(int id) {
            return nodes.get(id)
                    .openLane(0, LaneOptions.builder().nodes(List.of(1 - id)).build());
        }

        User open(int id) {
            return new User(bed, nodes.get(id), openLane(id));
        }

        long dropped() {
            return simulation.counters().get("dropped.chosen");
        }
    }

    private static void check(Consumer<Network> scenario) {
        check(Testbed.options().build().peerTimeout(), scenario);
    }

    private static void check(Duration clientPeerTimeout, Consumer<Network> scenario) {
        Simulation.check(Long.getLong("verbena.seeds", 5), simulation -> {
            var network = new Network(simulation, clientPeerTimeout);
            scenario.accept(network);
            network.cluster.close();
        });
    }

    private static void assertLargeWritesArrive(User from, User to) {
        byte[] bytes = from.fill(0, 20_000, from.node.id());
        assertThat(from.lane.tryWrite(1, from.region, 0, bytes.length, to.at(50_000)))
                .isTrue();
        from.expect(new User.Completed(to.node.id(), 1));
        assertThat(to.bytes(50_000, bytes.length)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @EnumSource
    void neitherEndConnectsAcrossABrokenPathAndBothDoOnceItHeals(Fault fault) {
        check(network -> {
            network.inject(fault);
            User server = network.open(0);
            User client = network.open(1);

            for (User user : List.of(server, client)) {
                assertThatThrownBy(() -> user.lane.awaitConnected(TIMEOUT))
                        .hasMessageContainingAll(user.lane.nodes().toString(), "probe", "verbena doctor");
            }
            network.bed.pass(Duration.ofMillis(network.simulation.random().nextLong(1, 10_000)));
            assertThat(List.of(server, client)).allMatch(user -> user.events.isEmpty());
            assertThat(server.lane.isConnected(1) || client.lane.isConnected(0)).isFalse();
            assertThat(network.dropped()).isPositive();

            network.heal();
            server.expect(new User.Connected(1, 1));
            client.expect(new User.Connected(0, 1));
            assertLargeWritesArrive(client, server);
            assertLargeWritesArrive(server, client);
        });
    }

    @ParameterizedTest
    @EnumSource
    void aRebuildEndsOnlyOnceThePathWorks(Fault fault) {
        check(network -> {
            User server = network.open(0);
            User client = network.open(1);
            server.expect(new User.Connected(1, 1));
            client.expect(new User.Connected(0, 1));

            network.inject(fault);
            client.lane.abort(0);
            assertThatThrownBy(() -> client.lane.rebuild(0, TIMEOUT))
                    .hasMessageContainingAll("probe", "verbena doctor");
            assertThat(network.dropped()).isPositive();

            network.heal();
            server.expect(new User.Broken(1), new User.Connected(1, 2));
            client.expect(new User.Broken(0), new User.Connected(0, 2));
            assertLargeWritesArrive(client, server);
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void anEndThatClosesAsSoonAsItIsConnectedLeavesTheOtherConnected(int closer) {
        check(network -> {
            User other = network.open(1 - closer);
            User leaving = network.open(closer);
            leaving.expect(new User.Connected(1 - closer, 1));
            leaving.stopPolling();
            leaving.lane.close();

            other.expect(new User.Connected(closer, 1));
        });
    }

    @Test
    void aPeerThatAnswersTheProbeAndNeverConfirmsIsNotConnected() {
        check(Duration.ofMinutes(5), network -> {
            network.filter = packet ->
                    packet.source() == network.device(1) && packet.kind().contains("SEND");
            User server = network.open(0);
            network.openLane(1);

            network.bed.pass(Duration.ofSeconds(30));

            assertThat(server.events).isEmpty();
            assertThat(network.dropped()).isPositive();
        });
    }

    @Test
    void aPeerThatNeverPollsAndPausesDuringTheProbeIsConnected() {
        check(network -> {
            network.filter = _ -> {
                network.heal();
                network.simulation.schedule(
                        Duration.ZERO, () -> network.simulation.pause(network.device(0), Duration.ofSeconds(3)));
                return false;
            };
            long start = network.simulation.nanoTime();
            Lane busy = network.openLane(0);
            User client = network.open(1);

            client.expect(new User.Connected(0, 1));
            assertThat(Duration.ofNanos(network.simulation.nanoTime() - start))
                    .isBetween(Duration.ofSeconds(3), Duration.ofSeconds(4));
            network.bed.pass(Duration.ofSeconds(1));
            assertThat(busy.isConnected(1)).isTrue();
        });
    }
}
