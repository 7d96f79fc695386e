package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a network can do to a connection, done to each transport with its default options. */
@ParameterizedClass
@EnumSource(TransportKind.class)
class NetworkFaultTest {
    private final TransportKind transport;

    NetworkFaultTest(TransportKind transport) {
        this.transport = transport;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anyOnePacketMayBeLostFromConnectingToClosing(boolean alsoTheFirstNak) throws IOException {
        int place = 0;
        while (conversationLoses(place, alsoTheFirstNak)) place++;

        assertThat(place).as("the packets that were tried").isGreaterThan(12);
    }

    /** Returns false if the conversation has no packet in that place. */
    private boolean conversationLoses(int place, boolean alsoTheFirstNak) throws IOException {
        Simulation simulation = Simulation.withSeed(1);
        var seen = new AtomicInteger();
        simulation.dropNext(_ -> seen.getAndIncrement() == place);
        if (alsoTheFirstNak) simulation.dropNext(packet -> packet.kind().equals("NAK"));
        try (var traffic = new SimulatedConnection(transport, simulation)) {
            for (int size : new int[] {8, 2500, 9000}) traffic.give(traffic.near, size);
            traffic.bed.until(traffic.near.unsent::isEmpty);
            traffic.near.close();
            traffic.bed.until(() -> traffic.near.ends == 1 && traffic.hasDelivered(traffic.near, traffic.far));

            assertThat(traffic.near.hasFailed || traffic.near.failedSends > 0)
                    .as("a failure without packet %d", place)
                    .isFalse();
            traffic.assertNothingInvented();
            return seen.get() > place;
        }
    }

    @ParameterizedTest
    @CsvSource({"1, 100", "20, 1"})
    void gapsCostABoundedNumberOfResends(int gaps, int length) throws IOException {
        try (var traffic = new SimulatedConnection(transport)) {
            traffic.flood();
            traffic.deliver();
            long lossless = traffic.count("packets.sent");
            for (int gap = 0; gap < gaps; gap++) {
                var passed = new AtomicInteger();
                int distance = 100 * (gap + 1);
                for (int i = 0; i < length; i++)
                    traffic.simulation.dropNext(_ -> passed.incrementAndGet() > distance * length);
            }

            traffic.flood();
            traffic.deliver();

            assertThat(traffic.count("dropped.chosen")).isEqualTo((long) gaps * length);
            assertThat(traffic.count("packets.sent") - lossless).isLessThan(2 * lossless);
        }
    }

    @Test
    void aSenderBacksOffWhileLossPersistsAndThenRegainsItsRate() throws IOException {
        try (var traffic = new SimulatedConnection(transport)) {
            traffic.flood();
            long before = traffic.deliver();
            long packets = traffic.count("packets.sent");
            traffic.simulation.setConditions(Conditions.builder().loss(1).build());
            traffic.flood();
            traffic.bed.pass(Duration.ofSeconds(1));

            assertThat(traffic.count("dropped.lost"))
                    .as("what was sent in a whole second")
                    .isBetween(1L, packets);

            traffic.simulation.setConditions(Conditions.defaults());
            traffic.flood();
            traffic.deliver();
            traffic.flood();
            assertThat(traffic.deliver()).isLessThan(2 * before);
        }
    }

    static Stream<Arguments> badNetworks() {
        return Stream.of(
                arguments(Conditions.builder().loss(0.05), "dropped.lost"),
                arguments(Conditions.builder().duplication(0.1).lateness(Duration.ofSeconds(2)), "packets.duplicated"),
                arguments(Conditions.builder().reordering(0.1), "packets.reordered"),
                arguments(Conditions.builder().reordering(0.01).lateness(Duration.ofSeconds(2)), "packets.reordered"),
                arguments(Conditions.builder().corruption(0.05), "packets.corrupted"),
                arguments(Conditions.builder().queueBytes(2048).reordering(0.01), "dropped.queue_full"));
    }

    @ParameterizedTest(name = "{index}: {1}")
    @MethodSource("badNetworks")
    void everythingArrivesOnceAndInOrderOnABadNetwork(Conditions.Builder conditions, String fault) throws IOException {
        try (var traffic = new SimulatedConnection(transport)) {
            traffic.simulation.setConditions(conditions.build());
            for (int round = 0; round < 2; round++) {
                traffic.flood();
                traffic.deliver();
                traffic.bed.pass(Duration.ofSeconds(1)); // Late copies come in the pause, and amid the next round.
            }

            assertThat(traffic.count(fault)).isPositive();
        }
    }
}
