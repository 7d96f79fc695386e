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
    private TwoHosts hosts;

    @AfterEach
    void close() {
        hosts.close();
    }

    private List<Rail> railsInOrder() {
        return hosts.there.rails().stream()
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
        hosts = TwoHosts.of(near, far, RecordingEndpoint.options()).connect();
        hosts.transfer(16, 1 << 20);

        assertThat(hosts.there.rails())
                .hasSize(rails)
                .extracting(Rail::device)
                .containsAll(hosts.nearDevices.stream().map(Device::name).toList());
        assertThat(hosts.back.rails())
                .hasSize(rails)
                .extracting(Rail::device)
                .containsAll(hosts.farDevices.stream().map(Device::name).toList());
        assertThat(chunksByRail()).allMatch(chunks -> chunks > 512 / rails / 3);
    }

    @Test
    void railsArePairedByWhatAnswers() {
        hosts = TwoHosts.of(3, 3, RecordingEndpoint.options());
        hosts.simulation.cut(hosts.nearDevices.get(1), hosts.farDevices.get(1));
        hosts.simulation.cut(hosts.farDevices.get(2), hosts.nearDevices.get(2));
        hosts.connect().transfer(4, 1 << 20);

        assertThat(hosts.there.rails())
                .extracting(rail -> rail.localIndex + " " + rail.remoteIndex)
                .containsExactlyInAnyOrder("0 0", "1 2", "2 1");
    }

    @Test
    void aDeadRailIsDroppedItsChunksMoveAndItIsTakenBack() {
        hosts = TwoHosts.of(2, 2, RecordingEndpoint.options()).connect();
        Rail failing = railsInOrder().getLast();
        hosts.simulation.schedule(Duration.ofNanos(200_000), () -> hosts.cut(1));
        hosts.transfer(32, 1 << 20);
        assertThat(failing.isUp()).isFalse();
        assertThat(List.of(failing.counters().get("drops"), failing.counters().get("chunks.pending")))
                .containsExactly(1L, 0L);
        hosts.bed.pass(Duration.ofSeconds(20));

        hosts.heal(1);
        hosts.bed.pass(Duration.ofSeconds(1));
        long before = failing.counters().get("chunks.acknowledged");
        hosts.transfer(8, 1 << 20);
        assertThat(failing.counters().get("chunks.acknowledged") - before).isGreaterThan(80);
        assertThat(hosts.back.rails()).allMatch(Rail::isUp);
    }

    @Test
    void aRailThatWasDownAtTheStartJoinsLaterAndOutlivesTheFirst() {
        hosts = TwoHosts.of(2, 1, RecordingEndpoint.options());
        hosts.cut(1);
        hosts.connect();
        assertThat(hosts.there.rails()).hasSize(1);
        hosts.heal(1);
        hosts.bed.pass(Duration.ofSeconds(2));

        hosts.cut(0);
        hosts.transfer(8, 1 << 20);
        assertThat(hosts.there.rails()).extracting(Rail::isUp).containsExactly(false, true);
    }

    @Test
    void aSlowRailGetsLess() {
        hosts = TwoHosts.of(2, 2, RecordingEndpoint.options()).connect();
        Device slow = hosts.nearDevices.get(1);
        for (int i = 0; i < 100; i++)
            hosts.simulation.schedule(
                    Duration.ofMillis(i),
                    () -> hosts.simulation.stall(slow, hosts.farDevices.get(1), Duration.ofNanos(900_000)));
        hosts.transfer(48, 1 << 20);

        assertThat(chunksByRail().getFirst()).isGreaterThan(2 * chunksByRail().getLast());
    }

    @Test
    void aQueuePairThatFailsIsReplaced() {
        hosts = TwoHosts.of(1, 1, RecordingEndpoint.options()).connect();
        for (Channel channel : List.of(hosts.there, hosts.back)) {
            hosts.simulation.schedule(
                    Duration.ofNanos(50_000),
                    () -> channel.rails().getFirst().handshake.dataPairs[0].pair.modify(QueuePairState.ERROR));
            hosts.transfer(4, 1 << 20);
        }
        assertThat(hosts.there.rails().getFirst().counters().get("drops")).isEqualTo(2);
    }

    @Test
    void withoutUcTheSameProtocolRunsOverRc() {
        hosts = new TwoHosts(
                        Simulation.withSeed(1),
                        2,
                        2,
                        SimulatedDeviceOptions.builder()
                                .lacking(Set.of(Capability.UC_QUEUE_PAIRS))
                                .build(),
                        RecordingEndpoint.options())
                .connect();
        hosts.simulation.setConditions(Conditions.builder().loss(0.02).build());
        hosts.simulation.schedule(Duration.ofNanos(200_000), () -> hosts.cut(1));
        hosts.transfer(8, 1 << 20);
        hosts.heal(1);
        hosts.bed.pass(Duration.ofSeconds(2));
        hosts.transfer(8, 1 << 20);

        assertThat(hosts.there.rails())
                .hasSize(2)
                .allMatch(rail -> rail.isUp() && rail.handshake.dataPairs[0].pair.type() == QueuePairType.RC);
        assertThat(hosts.count("chunks.resent")).isPositive();
    }

    @Test
    void aSendEndsOnlyWhenItsDeviceCannotReadItAgain() {
        SimulatedDeviceOptions withoutUc = SimulatedDeviceOptions.builder()
                .lacking(Set.of(Capability.UC_QUEUE_PAIRS))
                .build();
        hosts = new TwoHosts(Simulation.withSeed(1), 1, 1, withoutUc, RecordingEndpoint.options()).connect();
        List<Boolean> wasOverAtWrite = new ArrayList<>();
        hosts.simulation.observe(packet -> {
            if (packet.kind().startsWith("WRITE")) wasOverAtWrite.add(!hosts.near.sent.isEmpty());
            if (packet.kind().startsWith("ACK") && wasOverAtWrite.size() < 2) hosts.simulation.dropNext(packet::equals);
        });
        hosts.far.post(hosts.back, 1, 10_000);
        hosts.near.send(hosts.there, 1, 100);
        hosts.bed.pass(Duration.ofSeconds(1));

        assertThat(hosts.near.sent).containsExactly(new RecordingEndpoint.Result(hosts.there, 1, 0, null));
        assertThat(wasOverAtWrite).as("the device sent the chunk again").containsExactly(false, false);
    }

    @Test
    void aDeviceThatIsOutOfKeysStillReceives() {
        hosts = new TwoHosts(
                        Simulation.withSeed(1),
                        1,
                        1,
                        SimulatedDeviceOptions.builder()
                                .limits(Map.of(Limit.REGIONS, 8L))
                                .build(),
                        RecordingEndpoint.options())
                .connect();
        List<String> kinds = new ArrayList<>();
        hosts.simulation.observe(packet -> kinds.add(packet.kind()));
        hosts.transfer(8, 10_000);
        assertThat(kinds).contains("WRITE_FIRST", "SEND_ONLY_WITH_IMMEDIATE");
    }

    @Test
    void whenNoProbeIsAnsweredConnectingSaysSo() {
        hosts = TwoHosts.of(1, 1, RecordingEndpoint.options());
        for (int i = 0; i < 1000; i++) hosts.simulation.dropNext(_ -> true);
        Channel channel = hosts.near.dial(hosts.far);
        hosts.bed.until(() -> channel.state().hasEnded());
        assertThat(channel.failure().orElseThrow())
                .hasMessageContainingAll("sim0 to", "probe of full size got no answer");
        assertThat(hosts.far.connected).isEmpty();
    }

    private void dropAll(Predicate<SimulatedPacket> rule) {
        hosts.simulation.observe(packet -> {
            if (rule.test(packet)) hosts.simulation.dropNext(packet::equals);
        });
    }

    @Test
    void aQueuePairWhoseRouteIsDeadIsReplacedOnTheLastRailToo() {
        hosts = TwoHosts.of(1, 1, RecordingEndpoint.options()).connect();
        int dead = hosts.back.rails().getFirst().handshake.dataPairs[0].pair.number();
        dropAll(packet -> packet.targetQueuePair() == dead);
        long start = hosts.simulation.nanoTime();

        hosts.transfer(4, 1 << 20);
        assertThat(hosts.dropped()).isPositive();
        assertThat(Duration.ofNanos(hosts.simulation.nanoTime() - start)).isLessThan(Duration.ofSeconds(3));
    }

    @Test
    void aRailThatPassesOnlyProbesIsHeldDownEverLongerAndAsTheLastFailsTheChannel() {
        hosts = TwoHosts.of(2, 2, RecordingEndpoint.options()).connect();
        Set<Device> unreachable = new HashSet<>(Set.of(hosts.farDevices.get(1)));
        dropAll(packet ->
                unreachable.contains(packet.target()) && !packet.kind().equals("SEND_ONLY"));
        for (int batch = 0; batch < 20; batch++) {
            hosts.transfer(1, 1 << 20);
            hosts.bed.pass(Duration.ofMillis(100));
        }
        assertThat(railsInOrder().getLast().counters().get("drops")).isBetween(2L, 6L);

        unreachable.add(hosts.farDevices.getFirst());
        hosts.far.post(hosts.back, 1, 4 << 20);
        hosts.near.send(hosts.there, 1, 4 << 20);
        hosts.bed.pass(Duration.ofSeconds(20));
        assertThat(hosts.there.failure().orElseThrow()).hasMessageContaining("retryLimit");
    }

    @Test
    void maxChannelsCanBeReachedWithManyRailsOnOneDevice() {
        hosts = TwoHosts.of(1, 8, RecordingEndpoint.options());
        for (int channel = 0; channel < 4; channel++)
            assertThat(hosts.connect().there.rails()).hasSize(8);
    }

    @ParameterizedTest
    @ValueSource(longs = {6, 7, 8, 10})
    void aDeviceThatRunsOutOfQueuePairsFailsOnlyTheChannelThatLacksThem(long limit) {
        SimulatedDeviceOptions scarce = SimulatedDeviceOptions.builder()
                .limits(Map.of(Limit.QUEUE_PAIRS, limit))
                .build();
        hosts = new TwoHosts(
                        Simulation.withSeed(1),
                        1,
                        1,
                        scarce,
                        RecordingEndpoint.options().queuePairsPerRail(4))
                .connect();
        Channel second = hosts.near.dial(hosts.far);
        hosts.bed.until(() -> second.state().hasEnded());

        assertThat(second.failure().orElseThrow()).hasMessageContaining("QUEUE_PAIRS");
        hosts.transfer(4, 1 << 20);
    }
}
