package io.verbena.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.conformance.Host;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SimulationTest {
    @TempDir
    Path folder;

    @Test
    void aFailureNamesItsSeed() {
        assertThatThrownBy(() -> Simulation.check(
                        10, simulation -> assertThat(simulation.seed()).isLessThan(4)))
                .hasMessageContainingAll("Seed 4", "-Dverbena.seed=4");
    }

    @Test
    void aDeviceCanHaveLowerLimitsAndFewerCapabilities() {
        try (Simulation simulation = Simulation.withSeed(1)) {
            Host host = Host.on(simulation.newDevice(SimulatedDeviceOptions.builder()
                    .limits(Map.of(Limit.QUEUE_PAIRS, 1L))
                    .lacking(Set.of(Capability.UC_QUEUE_PAIRS))
                    .build()));
            assertThatThrownBy(() -> host.domain.newUcQueuePair(host.completions, QueuePairOptions.defaults()))
                    .hasMessageContaining("lacks UC_QUEUE_PAIRS");
            RcQueuePair only = host.rc(QueuePairOptions.defaults());
            assertThatThrownBy(() -> host.rc(QueuePairOptions.defaults())).hasMessageContaining("allows 1");

            only.close();

            assertThat(host.rc(QueuePairOptions.defaults()).state()).isEqualTo(QueuePairState.RESET);
        }
    }

    @Test
    void aDeviceSendsNoFasterThanItsTimeForAPacketAllows() {
        try (Simulation simulation = Simulation.withSeed(1)) {
            simulation.setConditions(
                    Conditions.builder().packetTime(Duration.ofNanos(2000)).build());
            ConnectedHosts connection = ConnectedHosts.in(simulation, QueuePairOptions.defaults());
            connection
                    .nearPair()
                    .tryWrite(
                            1,
                            connection.near().memory,
                            0,
                            Host.MEMORY_BYTES,
                            connection.far().memory.remote(),
                            0);
            connection.near().expect(1, Opcode.WRITE);

            assertThat(simulation.nanoTime() / connection.nearCount("packets.sent"))
                    .isBetween(2000L, 2200L);
        }
    }

    @Test
    void aLoopThatOnlyPollsLetsTimePass() {
        try (Simulation simulation = Simulation.withSeed(1)) {
            ConnectedHosts connection = ConnectedHosts.in(simulation, QueuePairOptions.defaults());
            connection
                    .nearPair()
                    .tryRead(
                            1,
                            connection.near().memory,
                            0,
                            8,
                            connection.far().memory.remote(),
                            0);

            long polls = IntStream.range(0, 100)
                    .takeWhile(_ -> connection.near().completions.poll(Completion::checkSuccess, 1) == 0)
                    .count();

            assertThat(polls).as("microseconds of a round trip").isEqualTo(10);
        }
    }

    @Test
    void aConditionThatTakesOneCompletionAtATimeSeesThemAll() {
        try (Simulation simulation = Simulation.withSeed(1)) {
            ConnectedHosts connection = ConnectedHosts.in(simulation, QueuePairOptions.defaults());
            for (int id = 0; id < 50; id++)
                connection
                        .nearPair()
                        .tryWrite(
                                id,
                                connection.near().memory,
                                0,
                                8,
                                connection.far().memory.remote(),
                                0);
            simulation.runFor(Duration.ofSeconds(1));
            var seen = new AtomicLong();

            assertThat(simulation.runUntil(
                            () -> seen.addAndGet(connection.near().completions.poll(_ -> {}, 1)) == 50,
                            Duration.ofSeconds(1)))
                    .isTrue();
            assertThat(simulation.runUntil(() -> false, Duration.ofDays(1))).isFalse();
        }
    }

    @Test
    @Tag("system")
    void wiresharkDecodesACapture() throws InterruptedException {
        Path file = folder.resolve("sim.pcap");
        try (Simulation simulation = Simulation.withSeed(1)) {
            simulation.capture(file);
            ConnectedHosts connection = ConnectedHosts.in(simulation, QueuePairOptions.defaults());
            connection
                    .nearPair()
                    .tryWrite(
                            1,
                            connection.near().memory,
                            0,
                            2500,
                            connection.far().memory.remote(),
                            0);
            connection.near().expect(1, Opcode.WRITE);
        }

        try (ChildProcess tshark = ChildProcess.start(List.of(
                "tshark",
                "-n",
                "-r",
                file.toString(),
                "-o",
                "ip.check_checksum:TRUE",
                "-T",
                "fields",
                "-e",
                "ip.src",
                "-e",
                "ip.checksum.status",
                "-e",
                "infiniband.bth.opcode",
                "-e",
                "infiniband.bth.psn"))) {
            assertThat(tshark.awaitSuccess().output())
                    .containsExactly(
                            "10.0.0.1\t1\t6\t16777213",
                            "10.0.0.1\t1\t7\t16777214",
                            "10.0.0.1\t1\t8\t16777215",
                            "10.0.0.2\t1\t17\t16777215");
        }
    }
}
