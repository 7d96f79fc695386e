package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.sim.Conditions;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.SimulatedPacket;
import io.verbena.sim.Simulation;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Finding, losing and regaining rails. */
class RailsTest {
    private Network network;

    @AfterEach
    void close() {
        network.close();
    }

    private List<Rail> railsInOrder() {
        return network.there.rails().stream()
                .sorted(Comparator.comparingInt(rail -> rail.id))
                .toList();
    }

    private List<Long> chunksByRail() {
        return railsInOrder().stream()
                .map(rail -> rail.counters().get("chunks.acknowledged"))
                .toList();
    }

    @ParameterizedTest
    @CsvSource({"2, 2, 2", "1, 3, 3", "3, 2, 3", "2, 4, 4"})
    void everyDeviceOfBothEndsGetsARailAndItsShare(int near, int far, int rails) {
        network = Network.of(near, far, End.options()).connect();
        network.transfer(16, 1 << 20);

        assertThat(network.there.rails())
                .hasSize(rails)
                .extracting(Rail::device)
                .containsAll(network.nearDevices.stream().map(Device::name).toList());
        assertThat(network.back.rails())
                .hasSize(rails)
                .extracting(Rail::device)
                .containsAll(network.farDevices.stream().map(Device::name).toList());
        assertThat(chunksByRail()).allMatch(chunks -> chunks > 512 / rails / 3);
    }

    @Test
    void railsArePairedByWhatAnswers() {
        network = Network.of(3, 3, End.options());
        network.simulation.cut(network.nearDevices.get(1), network.farDevices.get(1));
        network.simulation.cut(network.farDevices.get(2), network.nearDevices.get(2));
        network.connect().transfer(4, 1 << 20);

        assertThat(network.there.rails())
                .extracting(rail -> rail.localDoor + " " + rail.remoteDoor)
                .containsExactlyInAnyOrder("0 0", "1 2", "2 1");
    }

    @Test
    void aDeadRailIsDroppedItsChunksMoveAndItIsTakenBack() {
        network = Network.of(2, 2, End.options()).connect();
        Rail doomed = railsInOrder().getLast();
        network.simulation.schedule(Duration.ofNanos(200_000), () -> network.cut(1));
        network.transfer(32, 1 << 20);
        assertThat(doomed.isUp()).isFalse();
        assertThat(List.of(doomed.counters().get("drops"), doomed.counters().get("chunks.pending")))
                .containsExactly(1L, 0L);
        network.bed.pass(Duration.ofSeconds(20));

        network.heal(1);
        network.bed.pass(Duration.ofSeconds(1));
        long before = doomed.counters().get("chunks.acknowledged");
        network.transfer(8, 1 << 20);
        assertThat(doomed.counters().get("chunks.acknowledged") - before).isGreaterThan(80);
        assertThat(network.back.rails()).allMatch(Rail::isUp);
    }

    @Test
    void aRailThatWasDownAtTheStartJoinsLaterAndOutlivesTheFirst() {
        network = Network.of(2, 1, End.options());
        network.cut(1);
        network.connect();
        assertThat(network.there.rails()).hasSize(1);
        network.heal(1);
        network.bed.pass(Duration.ofSeconds(2));

        network.cut(0);
        network.transfer(8, 1 << 20);
        assertThat(network.there.rails()).extracting(Rail::isUp).containsExactly(false, true);
    }

    @Test
    void aSlowRailGetsLess() {
        network = Network.of(2, 2, End.options()).connect();
        Device slow = network.nearDevices.get(1);
        for (int i = 0; i < 100; i++)
            network.simulation.schedule(
                    Duration.ofMillis(i),
                    () -> network.simulation.stall(slow, network.farDevices.get(1), Duration.ofNanos(900_000)));
        network.transfer(48, 1 << 20);

        assertThat(chunksByRail().getFirst()).isGreaterThan(2 * chunksByRail().getLast());
    }

    @Test
    void aQueuePairThatFailsIsReplaced() {
        network = Network.of(1, 1, End.options()).connect();
        for (Channel channel : List.of(network.there, network.back)) {
            network.simulation.schedule(
                    Duration.ofNanos(50_000),
                    () -> channel.rails().getFirst().coupling.strands[0].pair.modify(QueuePairState.ERROR));
            network.transfer(4, 1 << 20);
        }
        assertThat(network.there.rails().getFirst().counters().get("drops")).isEqualTo(2);
    }

    @Test
    void withoutUcTheSameProtocolRunsOverRc() {
        network = new Network(
                        Simulation.withSeed(1),
                        2,
                        2,
                        SimulatedDeviceOptions.builder()
                                .lacking(Set.of(Capability.UC_QUEUE_PAIRS))
                                .build(),
                        End.options())
                .connect();
        network.simulation.setConditions(Conditions.builder().loss(0.02).build());
        network.simulation.schedule(Duration.ofNanos(200_000), () -> network.cut(1));
        network.transfer(8, 1 << 20);
        network.heal(1);
        network.bed.pass(Duration.ofSeconds(2));
        network.transfer(8, 1 << 20);

        assertThat(network.there.rails())
                .hasSize(2)
                .allMatch(rail -> rail.isUp() && rail.coupling.strands[0].pair.type() == QueuePairType.RC);
        assertThat(network.count("chunks.resent")).isPositive();
    }

    @Test
    void aSendEndsOnlyWhenItsDeviceCannotReadItAgain() {
        SimulatedDeviceOptions withoutUc = SimulatedDeviceOptions.builder()
                .lacking(Set.of(Capability.UC_QUEUE_PAIRS))
                .build();
        network = new Network(Simulation.withSeed(1), 1, 1, withoutUc, End.options()).connect();
        List<Boolean> wasOverAtWrite = new ArrayList<>();
        network.simulation.observe(packet -> {
            if (packet.kind().startsWith("WRITE")) wasOverAtWrite.add(!network.near.sent.isEmpty());
            if (packet.kind().startsWith("ACK") && wasOverAtWrite.size() < 2)
                network.simulation.dropNext(packet::equals);
        });
        network.far.post(network.back, 1, 10_000);
        network.near.send(network.there, 1, 100);
        network.bed.pass(Duration.ofSeconds(1));

        assertThat(network.near.sent).containsExactly(new End.Result(network.there, 1, 0, null));
        assertThat(wasOverAtWrite).as("the device sent the chunk again").containsExactly(false, false);
    }

    @Test
    void aDeviceThatIsOutOfKeysStillReceives() {
        network = new Network(
                        Simulation.withSeed(1),
                        1,
                        1,
                        SimulatedDeviceOptions.builder()
                                .limits(Map.of(Limit.REGIONS, 8L))
                                .build(),
                        End.options())
                .connect();
        List<String> kinds = new ArrayList<>();
        network.simulation.observe(packet -> kinds.add(packet.kind()));
        network.transfer(8, 10_000);
        assertThat(kinds).contains("WRITE_FIRST", "SEND_ONLY_WITH_IMMEDIATE");
    }

    @Test
    void whenNoProbeIsAnsweredConnectingSaysSo() {
        network = Network.of(1, 1, End.options());
        for (int i = 0; i < 1000; i++) network.simulation.dropNext(_ -> true);
        Channel channel = network.near.dial(network.far);
        network.bed.until(() -> channel.state().hasEnded());
        assertThat(channel.failure().orElseThrow())
                .hasMessageContainingAll("sim0 to", "probe of full size got no answer");
        assertThat(network.far.connected).isEmpty();
    }

    private void swallow(Predicate<SimulatedPacket> rule) {
        network.simulation.observe(packet -> {
            if (rule.test(packet)) network.simulation.dropNext(packet::equals);
        });
    }

    @Test
    void aQueuePairWhoseRouteIsDeadIsReplacedOnTheLastRailToo() {
        network = Network.of(1, 1, End.options()).connect();
        int dead = network.back.rails().getFirst().coupling.strands[0].pair.number();
        swallow(packet -> packet.targetQueuePair() == dead);
        long start = network.simulation.nanoTime();

        network.transfer(4, 1 << 20);
        assertThat(network.dropped()).isPositive();
        assertThat(Duration.ofNanos(network.simulation.nanoTime() - start)).isLessThan(Duration.ofSeconds(3));
    }

    @Test
    void aRailThatPassesOnlyProbesRestsLongerAndLongerAndAsTheLastFailsTheChannel() {
        network = Network.of(2, 2, End.options()).connect();
        Set<Device> deaf = new HashSet<>(Set.of(network.farDevices.get(1)));
        swallow(packet -> deaf.contains(packet.target()) && !packet.kind().equals("SEND_ONLY"));
        for (int batch = 0; batch < 20; batch++) {
            network.transfer(1, 1 << 20);
            network.bed.pass(Duration.ofMillis(100));
        }
        assertThat(railsInOrder().getLast().counters().get("drops")).isBetween(2L, 6L);

        deaf.add(network.farDevices.getFirst());
        network.far.post(network.back, 1, 4 << 20);
        network.near.send(network.there, 1, 4 << 20);
        network.bed.pass(Duration.ofSeconds(20));
        assertThat(network.there.failure().orElseThrow()).hasMessageContaining("retryLimit");
    }

    @Test
    void maxChannelsCanBeReachedWithManyRailsOnOneDevice() {
        network = Network.of(1, 8, End.options());
        for (int channel = 0; channel < 4; channel++)
            assertThat(network.connect().there.rails()).hasSize(8);
    }

    @ParameterizedTest
    @ValueSource(longs = {6, 7, 8, 10})
    void aDeviceThatRunsOutOfQueuePairsFailsOnlyTheChannelThatLacksThem(long limit) {
        SimulatedDeviceOptions scarce = SimulatedDeviceOptions.builder()
                .limits(Map.of(Limit.QUEUE_PAIRS, limit))
                .build();
        network =
                new Network(Simulation.withSeed(1), 1, 1, scarce, End.options().queuePairsPerRail(4)).connect();
        Channel second = network.near.dial(network.far);
        network.bed.until(() -> second.state().hasEnded());

        assertThat(second.failure().orElseThrow()).hasMessageContaining("QUEUE_PAIRS");
        network.transfer(4, 1 << 20);
    }
}
