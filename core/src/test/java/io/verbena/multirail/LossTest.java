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
    private TwoHosts hosts;

    private TwoHosts connect(MultirailOptions.Builder options) {
        hosts = TwoHosts.of(1, 1, options).connect();
        return hosts;
    }

    @AfterEach
    void close() {
        hosts.close();
    }

    private static boolean isReport(SimulatedPacket packet, TwoHosts hosts) {
        return packet.source().equals(hosts.farDevices.getFirst())
                && packet.kind().equals("SEND_ONLY")
                && packet.payloadBytes() < 1024;
    }

    @ParameterizedTest
    @ValueSource(strings = {"WRITE_FIRST", "WRITE_MIDDLE", "WRITE_LAST_WITH_IMMEDIATE"})
    void onlyTheChunkThatLostAPacketIsSentAgainAtOnceAndTheWindowStays(String kind) {
        connect(RecordingEndpoint.options()).transfer(1, 100_000);
        long window = hosts.there.rails().getFirst().counters().get("window_bytes");
        hosts.simulation.dropNext(packet -> packet.kind().equals(kind));
        long start = hosts.simulation.nanoTime();

        hosts.transfer(1, 1 << 20);

        assertThat(List.of(hosts.dropped(), hosts.count("chunks.resent"), hosts.count("timeouts")))
                .containsExactly(1L, 1L, 0L);
        assertThat(hosts.simulation.nanoTime() - start).isLessThan(1_000_000);
        assertThat(hosts.there.rails().getFirst().counters().get("window_bytes"))
                .isGreaterThanOrEqualTo(window);
    }

    @Test
    void aLostTailIsSentAgainByTheClockHoweverOftenTheSenderPollsAndGivesNoSample() {
        connect(RecordingEndpoint.options()).transfer(1, 10_000);
        long roundTrip = hosts.count("round_trip_nanos");
        hosts.simulation.dropNext(packet -> packet.kind().equals("WRITE_FIRST"));
        hosts.far.post(hosts.back, 1, 10_000);
        hosts.near.send(hosts.there, 1, 10_000);
        long start = hosts.simulation.nanoTime();

        while (hosts.count("timeouts") == 0) {
            hosts.near.endpoint.poll();
            hosts.far.endpoint.poll();
        }
        assertThat(hosts.simulation.nanoTime() - start).isBetween(5_000_000L, 5_500_000L);
        assertThat(hosts.count("timeout_nanos")).as("backed off").isEqualTo(10_000_000);
        hosts.bed.until(() -> hosts.near.sent.size() == 2);
        assertThat(hosts.count("round_trip_nanos")).isEqualTo(roundTrip);
    }

    @Test
    void aLostLastAcknowledgementCostsADuplicateAndNoSecondDelivery() {
        connect(RecordingEndpoint.options());
        hosts.far.post(hosts.back, 1, 10_000);
        hosts.far.post(hosts.back, 2, 10_000);
        hosts.bed.pass(Duration.ofMillis(10));
        hosts.simulation.dropNext(packet -> isReport(packet, hosts));
        hosts.near.send(hosts.there, 1, 10_000);
        hosts.bed.until(() -> !hosts.near.sent.isEmpty());

        assertThat(List.of(hosts.dropped(), hosts.back.counters().get("chunks.duplicates")))
                .containsExactly(1L, 1L);
        assertThat(hosts.far.received).hasSize(1);
        assertThat(hosts.near.sent.getFirst().failure()).isNull();
    }

    @Test
    void aLostLastAcknowledgementBeforeACloseStillCountsAsSent() {
        connect(RecordingEndpoint.options());
        hosts.far.post(hosts.back, 1, 10_000);
        hosts.bed.pass(Duration.ofMillis(10));
        hosts.simulation.dropNext(packet -> isReport(packet, hosts));
        hosts.near.send(hosts.there, 1, 10_000);
        hosts.bed.until(() -> !hosts.far.received.isEmpty());
        hosts.back.close();
        hosts.bed.until(() -> !hosts.near.disconnected.isEmpty());

        assertThat(List.of(hosts.dropped(), hosts.count("chunks.resent"))).containsExactly(1L, 0L);
        assertThat(hosts.near.sent.getFirst().failure()).isNull();
    }

    @Test
    void aLostBufferAdvertisementIsRepeated() {
        connect(RecordingEndpoint.options());
        for (int i = 0; i < 3; i++) hosts.simulation.dropNext(packet -> isReport(packet, hosts));
        hosts.transfer(1, 10_000);
        assertThat(List.of(hosts.dropped(), hosts.count("chunks.resent"))).containsExactly(3L, 0L);
    }

    @Test
    void theSequenceNumberWrapsInMidMessageUnderLoss() {
        connect(RecordingEndpoint.options().firstSequence(MultirailProtocol.SEQUENCE_MASK - 20));
        hosts.simulation.setConditions(Conditions.builder()
                .loss(0.05)
                .reordering(0.02)
                .duplication(0.02)
                .build());
        hosts.transfer(4, 1 << 20);

        assertThat(hosts.there.sender.base).isGreaterThan(MultirailProtocol.SEQUENCE_MASK + 100L);
        assertThat(hosts.count("chunks.resent")).isPositive();
    }

    @Test
    void aFullWindowHoldsTheSenderBack() {
        connect(RecordingEndpoint.options().window(8).chunkBytes(1024));
        hosts.far.post(hosts.back, 1, 1 << 20);
        hosts.bed.pass(Duration.ofMillis(10));
        hosts.far.stopPolling();
        hosts.near.send(hosts.there, 1, 1 << 20);
        hosts.bed.pass(Duration.ofSeconds(3));
        assertThat(List.of(hosts.count("chunks.sent"), hosts.count("chunks.pending")))
                .containsOnly(8L);
        assertThat(hosts.count("timeout_nanos")).isEqualTo(500_000_000);

        hosts.far.startPolling();
        hosts.bed.until(() -> !hosts.near.sent.isEmpty());
        assertThat(hosts.near.sent.getFirst().failure()).isNull();
    }

    @Test
    void whenRetriesRunOutBothEndsFailWithTheCauseAndNothingCountsAsDelivered() {
        connect(RecordingEndpoint.options().retryLimit(3).chunkBytes(4096));
        hosts.simulation.dropNext(packet -> packet.kind().equals("WRITE_FIRST"));
        for (int i = 0; i < 4 * 5; i++)
            hosts.simulation.dropNext(packet -> packet.kind().equals("SEND_ONLY_WITH_IMMEDIATE"));
        for (int id = 0; id < 2; id++) {
            hosts.far.post(hosts.back, id, 100_000);
            hosts.near.send(hosts.there, id, 100_000);
        }
        hosts.bed.until(() -> hosts.near.disconnected.size() + hosts.far.disconnected.size() == 2);

        assertThat(Stream.concat(hosts.near.sent.stream(), hosts.far.received.stream()))
                .hasSize(4)
                .allSatisfy(result -> assertThat(result.failure()).hasMessageContaining("after 3 resends"));
        assertThat(hosts.dropped()).isEqualTo(1 + 3 * 5);
    }

    @Test
    void aDeadPeerIsFoundWithinTenSecondsAlthoughTheChannelIsIdle() {
        connect(RecordingEndpoint.options());
        hosts.simulation.crash(hosts.farDevices.getFirst());
        hosts.bed.pass(Duration.ofMillis(4500));
        assertThat(hosts.there.state()).isEqualTo(ConnectionState.CONNECTED);
        hosts.bed.pass(Duration.ofMillis(5500));
        assertThat(hosts.there.failure().orElseThrow()).hasMessageContaining("no rail has worked");
    }

    @Test
    void closingGivesUpOnAPeerThatPostsNoBuffer() {
        connect(RecordingEndpoint.options());
        hosts.near.send(hosts.there, 1, 10);
        hosts.there.close();
        hosts.bed.until(() -> !hosts.near.sent.isEmpty());
        assertThat(hosts.near.sent.getFirst().failure()).hasMessageContaining("closeTimeout");
    }

    @Test
    void heavyLossOrARisingRoundTripShrinksTheWindow() {
        for (Conditions.Builder worse :
                List.of(Conditions.builder().loss(0.3), Conditions.builder().bitsPerSecond(1_000_000_000))) {
            if (hosts != null) hosts.close();
            connect(RecordingEndpoint.options()).transfer(16, 1 << 20);
            Counters rail = hosts.there.rails().getFirst().counters();
            long before = rail.get("window_bytes");
            hosts.simulation.setConditions(worse.build());
            hosts.transfer(16, 1 << 20);
            assertThat(rail.get("window_bytes")).isLessThan(before);
        }
    }

    @Test
    void acknowledgementsComeAfterSoManyChunksOrSoLong() {
        connect(RecordingEndpoint.options()
                .chunkBytes(1024)
                .acknowledgementInterval(10)
                .acknowledgementDelay(Duration.ofMillis(2))
                .window(5));
        long start = hosts.simulation.nanoTime();
        hosts.transfer(1, 50 * 1024);
        assertThat(hosts.simulation.nanoTime() - start).as("nine delays").isBetween(18_000_000L, 21_000_000L);
        assertThat(hosts.back.counters().get("reports.sent")).isBetween(10L, 14L);
    }
}
