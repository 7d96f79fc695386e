package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Outages of the network or of a peer, on an RDMA device and on TCP. The system's keep-alive serves streams on TCP. */
@ParameterizedClass
@CsvSource({
    "MESSAGING, auto",
    "MEMORY, auto",
    "MULTIRAIL, auto",
    "STREAM, auto",
    "MESSAGING, tcp",
    "MEMORY, tcp",
    "MULTIRAIL, tcp"
})
class OutageTest {
    private final TransportKind transport;
    private final String device;

    OutageTest(TransportKind transport, String device) {
        this.transport = transport;
        this.device = device;
    }

    private SimulatedConnection connect(BooleanSupplier isCutShort) throws IOException {
        return new SimulatedConnection(transport, new Testbed(Simulation.withSeed(1)).naming(device), isCutShort);
    }

    enum Outage {
        CUT_THERE,
        CUT_BACK,
        CUT_BOTH,
        STALL,
        PAUSE;

        void strike(SimulatedConnection traffic, Duration span) {
            Simulation simulation = traffic.simulation;
            if (this == CUT_THERE || this == CUT_BOTH) simulation.cut(traffic.nearDevice, traffic.farDevice);
            if (this == CUT_BACK || this == CUT_BOTH) simulation.cut(traffic.farDevice, traffic.nearDevice);
            if (this == STALL) simulation.stall(traffic.nearDevice, traffic.farDevice, span);
            if (this == PAUSE) simulation.pause(traffic.farDevice, span);
            simulation.schedule(span, () -> simulation.heal(traffic.nearDevice, traffic.farDevice));
        }
    }

    @ParameterizedTest
    @EnumSource
    void anOutageOfThreeSecondsIsInvisible(Outage outage) throws IOException {
        try (var traffic = connect(() -> false)) {
            traffic.flood();
            traffic.bed.until(() -> traffic.far.arrived.size() > 0);

            outage.strike(traffic, Duration.ofSeconds(3));

            assertThat(traffic.deliver()).isGreaterThan(Duration.ofSeconds(3).toNanos());
        }
    }

    @ParameterizedTest
    @EnumSource
    void aLongOutageEndsEachSendOnceAndWhatComesAfterItDoesNoHarm(Outage outage) throws IOException {
        try (var traffic = connect(() -> false)) {
            traffic.flood();
            traffic.bed.until(() -> traffic.far.arrived.size() > 0);

            outage.strike(traffic, Duration.ofSeconds(20));
            traffic.bed.pass(Duration.ofSeconds(10));
            assertThat(traffic.near.hasFailed).isTrue();
            traffic.bed.pass(Duration.ofSeconds(25));

            assertThat(List.of(traffic.near, traffic.far))
                    .allMatch(side -> side.ends == 1 && side.hasFailed && side.pending == 0);
            traffic.assertNothingInvented();
        }
    }

    @Test
    void aDeadPeerIsFoundWithinTenSecondsOnAnIdleConnection() throws IOException {
        try (var traffic = connect(() -> false)) {
            traffic.bed.pass(Duration.ofSeconds(30));
            assertThat(traffic.near.ends).isZero();

            traffic.simulation.crash(traffic.farDevice);
            traffic.bed.pass(Duration.ofSeconds(10));

            assertThat(traffic.near.hasFailed).isTrue();
        }
    }

    @Test
    void anEndMayBeAbortedAtAnyMomentOfConnecting() throws IOException {
        int moments = 0;
        for (boolean isConnected = false; !isConnected; moments++) {
            var looksLeft = new AtomicInteger(moments);
            try (var traffic = connect(() -> looksLeft.getAndDecrement() == 0)) {
                isConnected = traffic.near.isConnected && traffic.far.isConnected;
            }
        }
        assertThat(moments).isGreaterThan(2);
    }
}
