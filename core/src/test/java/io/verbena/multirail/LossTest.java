package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Counters;
import io.verbena.sim.Conditions;
import io.verbena.sim.SimulatedPacket;
import io.verbena.transport.ConnectionState;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Chosen faults on one rail, and those that this design is known for. */
class LossTest {
    private Network network;

    private Network connect(MultirailOptions.Builder options) {
        network = Network.of(1, 1, options).connect();
        return network;
    }

    @AfterEach
    void close() {
        network.close();
    }

    private static boolean isReport(SimulatedPacket packet, Network network) {
        return packet.source().equals(network.farDevices.getFirst())
                && packet.kind().equals("SEND_ONLY")
                && packet.payloadBytes() < 1024;
    }

    @ParameterizedTest
    @ValueSource(strings = {"WRITE_FIRST", "WRITE_MIDDLE", "WRITE_LAST_WITH_IMMEDIATE"})
    void onlyTheChunkThatLostAPacketIsSentAgainAtOnceAndTheWindowStays(String kind) {
        connect(End.options()).transfer(1, 100_000);
        long window = network.there.rails().getFirst().counters().get("window_bytes");
        network.simulation.dropNext(packet -> packet.kind().equals(kind));
        long start = network.simulation.nanoTime();

        network.transfer(1, 1 << 20);

        assertThat(List.of(network.dropped(), network.count("chunks.resent"), network.count("timeouts")))
                .containsExactly(1L, 1L, 0L);
        assertThat(network.simulation.nanoTime() - start).isLessThan(1_000_000);
        assertThat(network.there.rails().getFirst().counters().get("window_bytes"))
                .isGreaterThanOrEqualTo(window);
    }

    @Test
    void aLostTailIsSentAgainByTheClockHoweverOftenTheSenderPollsAndGivesNoSample() {
        connect(End.options()).transfer(1, 10_000);
        long roundTrip = network.count("round_trip_nanos");
        network.simulation.dropNext(packet -> packet.kind().equals("WRITE_FIRST"));
        network.far.post(network.back, 1, 10_000);
        network.near.send(network.there, 1, 10_000);
        long start = network.simulation.nanoTime();

        while (network.count("timeouts") == 0) {
            network.near.endpoint.poll();
            network.far.endpoint.poll();
        }
        assertThat(network.simulation.nanoTime() - start).isBetween(5_000_000L, 5_500_000L);
        assertThat(network.count("timeout_nanos")).as("backed off").isEqualTo(10_000_000);
        network.bed.until(() -> network.near.sent.size() == 2);
        assertThat(network.count("round_trip_nanos")).isEqualTo(roundTrip);
    }

    @Test
    void aLostLastAcknowledgementCostsADuplicateAndNoSecondDelivery() {
        connect(End.options());
        network.far.post(network.back, 1, 10_000);
        network.far.post(network.back, 2, 10_000);
        network.bed.pass(Duration.ofMillis(10));
        network.simulation.dropNext(packet -> isReport(packet, network));
        network.near.send(network.there, 1, 10_000);
        network.bed.until(() -> !network.near.sent.isEmpty());

        assertThat(List.of(network.dropped(), network.back.counters().get("chunks.duplicates")))
                .containsExactly(1L, 1L);
        assertThat(network.far.received).hasSize(1);
        assertThat(network.near.sent.getFirst().failure()).isNull();
    }

    @Test
    void aLostLastAcknowledgementBeforeACloseStillCountsAsSent() {
        connect(End.options());
        network.far.post(network.back, 1, 10_000);
        network.bed.pass(Duration.ofMillis(10));
        network.simulation.dropNext(packet -> isReport(packet, network));
        network.near.send(network.there, 1, 10_000);
        network.bed.until(() -> !network.far.received.isEmpty());
        network.back.close();
        network.bed.until(() -> !network.near.disconnected.isEmpty());

        assertThat(List.of(network.dropped(), network.count("chunks.resent"))).containsExactly(1L, 0L);
        assertThat(network.near.sent.getFirst().failure()).isNull();
    }

    @Test
    void aLostNoticeIsRepeated() {
        connect(End.options());
        for (int i = 0; i < 3; i++) network.simulation.dropNext(packet -> isReport(packet, network));
        network.transfer(1, 10_000);
        assertThat(List.of(network.dropped(), network.count("chunks.resent"))).containsExactly(3L, 0L);
    }

    @Test
    void theSequenceNumberWrapsInMidMessageUnderLoss() {
        connect(End.options().firstSequence(MultirailProtocol.SEQUENCE_MASK - 20));
        network.simulation.setConditions(Conditions.builder()
                .loss(0.05)
                .reordering(0.02)
                .duplication(0.02)
                .build());
        network.transfer(4, 1 << 20);

        assertThat(network.there.sender.base).isGreaterThan(MultirailProtocol.SEQUENCE_MASK + 100L);
        assertThat(network.count("chunks.resent")).isPositive();
    }

    @Test
    void aFullWindowHoldsTheSenderBack() {
        connect(End.options().window(8).chunkBytes(1024));
        network.far.post(network.back, 1, 1 << 20);
        network.bed.pass(Duration.ofMillis(10));
        network.far.stopPolling();
        network.near.send(network.there, 1, 1 << 20);
        network.bed.pass(Duration.ofSeconds(3));
        assertThat(List.of(network.count("chunks.sent"), network.count("chunks.pending")))
                .containsOnly(8L);
        assertThat(network.count("timeout_nanos")).isEqualTo(500_000_000);

        network.far.startPolling();
        network.bed.until(() -> !network.near.sent.isEmpty());
        assertThat(network.near.sent.getFirst().failure()).isNull();
    }

    @Test
    void whenRetriesRunOutBothEndsFailWithTheCauseAndNothingCountsAsDelivered() {
        connect(End.options().retryLimit(3).chunkBytes(4096));
        network.simulation.dropNext(packet -> packet.kind().equals("WRITE_FIRST"));
        for (int i = 0; i < 4 * 5; i++)
            network.simulation.dropNext(packet -> packet.kind().equals("SEND_ONLY_WITH_IMMEDIATE"));
        for (int id = 0; id < 2; id++) {
            network.far.post(network.back, id, 100_000);
            network.near.send(network.there, id, 100_000);
        }
        network.bed.until(() -> network.near.disconnected.size() + network.far.disconnected.size() == 2);

        assertThat(Stream.concat(network.near.sent.stream(), network.far.received.stream()))
                .hasSize(4)
                .allSatisfy(result -> assertThat(result.failure()).hasMessageContaining("after 3 resends"));
        assertThat(network.dropped()).isEqualTo(1 + 3 * 5);
    }

    @Test
    void aDeadPeerIsFoundWithinTenSecondsAlthoughTheChannelIsIdle() {
        connect(End.options());
        network.simulation.crash(network.farDevices.getFirst());
        network.bed.pass(Duration.ofMillis(4500));
        assertThat(network.there.state()).isEqualTo(ConnectionState.CONNECTED);
        network.bed.pass(Duration.ofMillis(5500));
        assertThat(network.there.failure().orElseThrow()).hasMessageContaining("no rail has worked");
    }

    @Test
    void closingGivesUpOnAPeerThatPostsNoBuffer() {
        connect(End.options());
        network.near.send(network.there, 1, 10);
        network.there.close();
        network.bed.until(() -> !network.near.sent.isEmpty());
        assertThat(network.near.sent.getFirst().failure()).hasMessageContaining("closeTimeout");
    }

    @Test
    void heavyLossOrARisingRoundTripShrinksTheWindow() {
        for (Conditions.Builder worse :
                List.of(Conditions.builder().loss(0.3), Conditions.builder().bitsPerSecond(1_000_000_000))) {
            if (network != null) network.close();
            connect(End.options()).transfer(16, 1 << 20);
            Counters rail = network.there.rails().getFirst().counters();
            long before = rail.get("window_bytes");
            network.simulation.setConditions(worse.build());
            network.transfer(16, 1 << 20);
            assertThat(rail.get("window_bytes")).isLessThan(before);
        }
    }

    @Test
    void acknowledgementsComeAfterSoManyChunksOrSoLong() {
        connect(End.options()
                .chunkBytes(1024)
                .acknowledgementInterval(10)
                .acknowledgementDelay(Duration.ofMillis(2))
                .window(5));
        long start = network.simulation.nanoTime();
        network.transfer(1, 50 * 1024);
        assertThat(network.simulation.nanoTime() - start).as("nine delays").isBetween(18_000_000L, 21_000_000L);
        assertThat(network.back.counters().get("reports.sent")).isBetween(10L, 14L);
    }
}
