package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What each transport does when packets do not get through, or only short ones do. */
@ParameterizedClass
@EnumSource(TransportKind.class)
class FailoverTest {
    private final TransportKind transport;
    private final Simulation simulation = Simulation.withSeed(1);
    private int maxPayloadBytes = Integer.MAX_VALUE;

    FailoverTest(TransportKind transport) {
        this.transport = transport;
        // An observer sees each packet just before the rules do.
        simulation.observe(packet -> {
            if (packet.payloadBytes() > maxPayloadBytes) simulation.dropNext(_ -> true);
        });
    }

    private static long count(ConnectionEnd end, String source, String name) {
        var sum = new AtomicLong();
        end.context.watchCounters((group, counters) -> {
            if (group.equals(source)) sum.addAndGet(counters.get(name));
        });
        return sum.get();
    }

    private void assertEndsUpOnTcpWithinTwoSeconds() throws IOException {
        try (var traffic = new SimulatedConnection(transport, new Testbed(simulation).naming("auto"), () -> false)) {
            assertThat(Duration.ofNanos(simulation.nanoTime()))
                    .as("%s", transport)
                    .isBetween(Duration.ofSeconds(1), Duration.ofSeconds(2));
            long packets = traffic.count("packets.sent");
            assertThat(packets).isPositive();

            traffic.flood();
            traffic.deliver();

            assertThat(traffic.count("packets.sent") - packets).isLessThan(10);
            if (transport != TransportKind.STREAM)
                assertThat(count(traffic.near, "tcp", "bytes.sent")).isGreaterThan(500_000);
        }
    }

    @Test
    void aNicThatCarriesNothingCostsAtMostTwoSeconds() throws IOException {
        simulation.setConditions(Conditions.builder().loss(1).build());
        assertEndsUpOnTcpWithinTwoSeconds();
    }

    @Test
    void aNicThatCarriesOnlyShortPacketsCostsAtMostTwoSeconds() throws IOException {
        maxPayloadBytes = 600;
        assertEndsUpOnTcpWithinTwoSeconds();
    }

    private SimulatedConnection connectOnUdp() throws IOException {
        return new SimulatedConnection(
                transport, new Testbed(simulation).withDevicesNamed("udp").naming("udp"), () -> false);
    }

    @Test
    void udpConnectsAcrossANarrowPath() throws IOException {
        maxPayloadBytes = 600;
        try (var traffic = connectOnUdp()) {
            assertThat(Duration.ofNanos(simulation.nanoTime())).isLessThan(Duration.ofSeconds(1));
            traffic.flood();
            traffic.deliver();

            assertThat(count(traffic.near, "udp", "path.narrow_mtu")).isEqualTo(576);
            assertThat(count(traffic.near, "udp", "packets.fragmented")).isPositive();
        }
    }

    @Test
    void udpCarriesOnWhenTheMtuFallsAndSendsWholePacketsOnceItHasRisen() throws IOException {
        try (var traffic = connectOnUdp()) {
            traffic.flood();
            traffic.bed.until(() -> traffic.far.arrived.size() > 100_000);
            assertThat(count(traffic.near, "udp", "packets.fragmented")).isZero();

            maxPayloadBytes = 600;
            traffic.flood();
            traffic.deliver();
            assertThat(count(traffic.near, "udp", "packets.fragmented")).isPositive();

            maxPayloadBytes = Integer.MAX_VALUE;
            traffic.bed.pass(Duration.ofSeconds(1));
            traffic.flood();
            traffic.deliver();
            assertThat(count(traffic.near, "udp", "path.narrow_mtu")).isZero();
        }
    }

    @Test
    void udpDoesNotTakeLossForANarrowPath() throws IOException {
        simulation.setConditions(
                Conditions.builder().loss(0.02).reordering(0.02).build());
        try (var traffic = connectOnUdp()) {
            for (int round = 0; round < 6; round++) {
                traffic.flood();
                traffic.deliver();
                traffic.bed.pass(Duration.ofMillis(300));
            }

            assertThat(count(traffic.near, "udp", "path.mtu_probes")).isGreaterThan(5);
            assertThat(count(traffic.near, "udp", "packets.fragmented")).isZero();
        }
    }
}
