package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Limit;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.sim.StrictNic;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every transport on simulated NICs that are as strict as real ones, and as poor in capabilities. No poll may stall. */
@ParameterizedClass
@MethodSource("everyTransportOnEveryNic")
class StrictNicTest {
    private static final Duration PEER_TIMEOUT = Testbed.options().build().peerTimeout();

    @Parameter(0)
    TransportKind transport;

    @Parameter(1)
    StrictNic nic;

    private Simulation simulation;
    private Testbed bed;
    private SimulatedConnection connection;
    private List<ConnectionEnd> ends;

    static Stream<Arguments> everyTransportOnEveryNic() {
        return Stream.of(TransportKind.values())
                .flatMap(transport -> Stream.of(StrictNic.values()).map(nic -> Arguments.of(transport, nic)));
    }

    @BeforeEach
    void connect() throws IOException {
        connectOn(nic.options().build());
    }

    private void connectOn(SimulatedDeviceOptions devices) throws IOException {
        simulation = Simulation.withSeed(1);
        bed = new Testbed(simulation).withDevices(devices);
        connection = new SimulatedConnection(transport, bed, () -> false);
        ends = List.of(connection.near, connection.far);
        connection.assertOn("sim");
    }

    @AfterEach
    void noPollHasStalled() {
        try (SimulatedConnection _ = connection) {
            assertThat(Duration.ofNanos(bed.longestPollNanos)).isLessThanOrEqualTo(Duration.ofMillis(10));
            assertThat(count("receives.lost")).isZero();
        }
    }

    private long count(String name) {
        return connection.nearDevice.counters().get(name)
                + connection.farDevice.counters().get(name);
    }

    private void exchangeSome() {
        for (int size : new int[] {8, 5000, 70_000, 1}) {
            for (ConnectionEnd end : ends) connection.give(end, size);
        }
        connection.deliver();
    }

    @Test
    void dataMovesWithinEightMebibytesOfLockedMemory() {
        connection.flood();
        connection.deliver();

        assertThat(connection.nearDevice.limit(Limit.LOCKED_BYTES)).isEqualTo(8 << 20);
        assertThat(count("kernel.locked_bytes")).isPositive();
        assertThat(connection.count("packets.sent")).isGreaterThan(500);
    }

    /** Without a limit of locked memory the transports use windows, where the NIC has them. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMessageTakesNoRegistrationAndNoOtherCallIntoTheKernel(boolean isLimited) throws IOException {
        if (!isLimited) {
            connection.close();
            connectOn(nic.withoutLockLimit());
        }
        for (int round = 0; round < 6; round++) exchangeSome();
        bed.pass(Duration.ofMillis(100));
        long registrations = count("kernel.registrations");
        long calls = count("kernel.calls");

        for (int round = 0; round < 25; round++) exchangeSome();

        assertThat(count("kernel.registrations")).isEqualTo(registrations).isPositive();
        assertThat(count("kernel.calls")).isEqualTo(calls);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDeadPeerIsReportedWithinTwiceThePeerTimeout(boolean isSending) {
        exchangeSome();
        bed.pass(Duration.ofMillis(1300));
        simulation.crash(connection.farDevice);
        long diedAt = simulation.nanoTime();
        if (isSending) connection.flood();

        bed.until(() -> connection.near.hasFailed);

        assertThat(Duration.ofNanos(simulation.nanoTime() - diedAt))
                .isBetween(PEER_TIMEOUT.minusMillis(400), PEER_TIMEOUT.multipliedBy(2));
        assertThat(connection.near.pending).isZero();
    }

    @Test
    void aPortThatComesBackWithinThePeerTimeoutLosesNothing() {
        exchangeSome();
        simulation.setPortUp(connection.farDevice, false);
        connection.flood();
        bed.pass(PEER_TIMEOUT.minusMillis(transport == TransportKind.MULTIRAIL ? 2000 : 100));
        assertThat(connection.count("dropped.unreachable")).isPositive();
        simulation.setPortUp(connection.farDevice, true);

        connection.deliver();
        bed.pass(PEER_TIMEOUT.multipliedBy(2));
        exchangeSome();
    }

    /** Multirail acknowledges only in a poll, so there a peer that does not poll counts as dead. */
    @Test
    void aPeerThatIsAliveAndPostsNoReceivesIsNotGivenUp() {
        connection.far.stopPolling.run();
        for (int i = 0; i < 600; i++) connection.give(connection.near, 4000);
        bed.pass(transport == TransportKind.MULTIRAIL ? PEER_TIMEOUT.dividedBy(2) : PEER_TIMEOUT.multipliedBy(3));
        assertThat(connection.near.pending + connection.near.unsent.size())
                .as("held up")
                .isPositive();
        connection.far.startPolling.run();

        connection.deliver();
    }

    @ParameterizedTest
    @CsvSource({"GID, true", "GID, false", "LID, true", "LID, false"})
    void aNewAddressIsFollowed(String what, boolean isAtCaller) throws IOException {
        exchangeSome();
        Device device = isAtCaller ? connection.nearDevice : connection.farDevice;
        long unreachable = connection.count("dropped.unreachable");

        if (what.equals("GID")) simulation.changeGid(device);
        else simulation.changeLid(device);

        if (transport == TransportKind.MULTIRAIL) {
            bed.pass(PEER_TIMEOUT.multipliedBy(2));
        } else {
            bed.until(() -> ends.stream().allMatch(end -> end.hasFailed));
            assertThat(connection.count("dropped.unreachable")).isGreaterThan(unreachable);
            connection.reconnect();
        }
        connection.assertOn("sim");
        exchangeSome();
    }
}
