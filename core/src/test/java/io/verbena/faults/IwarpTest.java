package io.verbena.faults;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.sim.Conditions;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.sim.StrictNic;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Faults on simulated iWARP NICs, which ignore the acknowledgement timeout, and on which a SEND without a receive is fatal. */
class IwarpTest {
    private static final int SEEDS = Integer.getInteger("verbena.seeds", 10);

    private static SimulatedConnection connect(TransportKind transport, Simulation simulation) throws IOException {
        var connection =
                new SimulatedConnection(transport, new Testbed(simulation).withDevices(StrictNic.iwarp()), () -> false);
        connection.assertOn("sim");
        assertThat(connection.farDevice.counters().get("cm.connections")).isOne();
        return connection;
    }

    @ParameterizedTest
    @EnumSource(names = {"MESSAGING", "STREAM"})
    void everyByteArrivesOnBadNetworksAndNoSendMeetsAnEmptyQueue(TransportKind transport) {
        Simulation.check(SEEDS, simulation -> {
            simulation.setConditions(Conditions.builder()
                    .loss(0.03)
                    .reordering(0.05)
                    .duplication(0.02)
                    .build());
            try (SimulatedConnection connection = connect(transport, simulation)) {
                connection.flood();
                connection.deliver();

                assertThat(connection.count("dropped.lost")).isPositive();
                assertThat(List.of(connection.nearDevice, connection.farDevice))
                        .allMatch(device -> device.counters().get("responder.rnr_naks") == 0);
            }
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"MESSAGING", "STREAM"})
    void aPeerThatDoesNotPollHoldsItsSenderBackAtLittleCostAndIsNotTakenForDead(TransportKind transport)
            throws IOException {
        try (SimulatedConnection connection = connect(transport, Simulation.withSeed(1))) {
            connection.far.stopPolling.run();
            for (int i = 0; i < 400; i++) connection.give(connection.near, 6000);
            connection.bed.pass(Duration.ofSeconds(1));
            long packets = connection.nearDevice.counters().get("packets.sent");

            connection.bed.pass(Duration.ofSeconds(30));

            assertThat(connection.near.hasFailed).isFalse();
            assertThat(connection.far.arrived.size()).isZero();
            assertThat(connection.nearDevice.counters().get("packets.sent") - packets)
                    .isLessThan(600);
            connection.far.startPolling.run();
            connection.deliver();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MESSAGING", "STREAM"})
    void aPauseIsRiddenOutAndADeadPeerIsReportedInTime(TransportKind transport) throws IOException {
        try (SimulatedConnection connection = connect(transport, Simulation.withSeed(1))) {
            connection.simulation.pause(connection.farDevice, Duration.ofSeconds(3));
            connection.flood();
            assertThat(connection.deliver()).isGreaterThanOrEqualTo(SECONDS.toNanos(3));

            connection.far.stopPolling.run();
            connection.simulation.crash(connection.farDevice);
            long start = connection.simulation.nanoTime();

            connection.bed.until(() -> connection.near.hasFailed);
            assertThat(connection.simulation.nanoTime() - start).isLessThan(SECONDS.toNanos(10));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MEMORY", "MULTIRAIL"})
    void theOtherTransportsTakeTcpAndSayWhy(TransportKind transport) throws IOException {
        try (var connection = new SimulatedConnection(
                transport, new Testbed(Simulation.withSeed(1)).withDevices(StrictNic.iwarp()), () -> false)) {
            connection.assertOn("tcp");
            assertThat(connection.near.path().passedOver()).anyMatch(reason -> reason.contains("runs iWARP"));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void iwarpAndRoceMeetOnTcp(boolean isCallerOnIwarp) throws IOException {
        var bed = new Testbed(Simulation.withSeed(1));
        List<SimulatedDeviceOptions> nics = List.of(StrictNic.iwarp(), StrictNic.CONNECTX.withoutLockLimit());
        bed.withDevices(isCallerOnIwarp ? nics : nics.reversed());
        try (var connection = new SimulatedConnection(TransportKind.MESSAGING, bed, () -> false)) {
            connection.assertOn("tcp");
            assertThat(connection.near.path().passedOver())
                    .anyMatch(reason -> reason.contains("only one of the two devices runs iWARP"));
        }
    }
}
