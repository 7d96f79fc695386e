package io.verbena.sim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests how RC recovers from specific faults. Times are virtual, so they are exact. */
class RecoveryTest {
    private static final int SIZE = 5000;

    private final Simulation simulation = Simulation.withSeed(1);
    private final ConnectedHosts connection = ConnectedHosts.in(simulation, QueuePairOptions.defaults());
    private final Host near = connection.near();
    private final Host far = connection.far();

    @AfterEach
    void close() {
        simulation.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SEND_FIRST",
                "SEND_MIDDLE",
                "SEND_LAST",
                "WRITE_FIRST",
                "WRITE_LAST",
                "ACKNOWLEDGE",
                "READ_REQUEST",
                "READ_RESPONSE_FIRST",
                "READ_RESPONSE_MIDDLE",
                "READ_RESPONSE_LAST",
                "FETCH_AND_ADD",
                "ATOMIC_ACKNOWLEDGE"
            })
    void anyOneLostPacketCostsAboutARoundTripAndNoRetry(String kind) {
        near.warmUp(connection.nearPair(), far.memory.remote());
        simulation.dropNext(packet -> packet.kind().equals(kind));
        long start = simulation.nanoTime();

        runEveryOperationOnce();

        assertThat(simulation.counters().get("dropped.chosen")).isEqualTo(1);
        assertThat(simulation.nanoTime() - start).isLessThan(300_000);
        assertThat(connection.nearCount("requester.timeouts")).isZero();
    }

    @Test
    void theLongerAPathHasBeenClearTheFewerRequestsALongReadTakes() {
        List<Long> requests = new ArrayList<>();
        for (int id = 0; id < 4; id++) {
            long before = connection.nearCount("packets.sent");
            connection.nearPair().tryRead(id, near.memory, 0, Host.MEMORY_BYTES, far.memory.remote(), 0);
            near.expect(id, Opcode.READ);
            requests.add(connection.nearCount("packets.sent") - before);
        }

        assertThat(requests.getLast()).isLessThan(requests.getFirst()).isLessThan(16);
    }

    @Test
    void aLostNakAndALostResendAreSurvivedToo() {
        simulation.dropNext(packet -> packet.kind().equals("SEND_FIRST"));
        simulation.dropNext(packet -> packet.kind().equals("NAK"));
        simulation.dropNext(packet -> packet.kind().equals("SEND_FIRST"));

        runEveryOperationOnce();

        assertThat(simulation.counters().get("dropped.chosen")).isEqualTo(3);
        assertThat(connection.farCount("responder.sequence_naks")).isBetween(2L, 4L);
    }

    @Test
    void aCopyOfEveryPacketMuchLaterChangesNothing() {
        simulation.setConditions(Conditions.builder()
                .duplication(1)
                .lateness(Duration.ofMillis(50))
                .build());
        runEveryOperationOnce();
        connection.farPair().tryReceive(9, far.memory, 0, SIZE);
        byte[] reused = far.fill(0, 4 * SIZE, 9);

        simulation.runFor(Duration.ofSeconds(1));

        assertThat(connection.farCount("packets.duplicates")).isGreaterThan(10);
        assertThat(far.bytes(0, 4 * SIZE)).isEqualTo(reused);
        far.expectNothing();
        near.expectNothing();
    }

    private void runEveryOperationOnce() {
        RcQueuePair pair = connection.nearPair();
        RemoteRegion remote = far.memory.remote();
        byte[] data = near.fill(0, SIZE, 1);
        connection.farPair().tryReceive(0, far.memory, 0, SIZE);
        pair.trySend(1, near.memory, 0, SIZE);
        near.expect(1, Opcode.SEND);
        pair.tryWrite(2, near.memory, 0, SIZE, remote, SIZE);
        near.expect(2, Opcode.WRITE);
        pair.tryRead(3, near.memory, SIZE, SIZE, remote, SIZE);
        near.expect(3, Opcode.READ);
        pair.tryFetchAndAdd(4, near.memory, 3 * SIZE, remote, 3 * SIZE, 7);
        near.expect(4, Opcode.FETCH_AND_ADD);
        far.expect(0, Opcode.RECEIVE);
        assertThat(List.of(far.bytes(0, SIZE), far.bytes(SIZE, SIZE), near.bytes(SIZE, SIZE)))
                .containsOnly(data);
        assertThat(List.of(
                        near.memory.segment().get(JAVA_LONG, 3 * SIZE),
                        far.memory.segment().get(JAVA_LONG, 3 * SIZE)))
                .containsExactly(0L, 7L);
    }

    @ParameterizedTest
    @CsvSource({"3000, true, SUCCESS", "3000, false, SUCCESS", "9000, true, RETRY_EXC_ERR", "9000, false, RETRY_EXC_ERR"
    })
    void aCutIsInvisibleWithinTheRetryBudgetAndFailsInBoundedTimeBeyondIt(int millis, boolean outwards, Status status) {
        simulation.cut(outwards ? near.device : far.device, outwards ? far.device : near.device);
        simulation.schedule(Duration.ofMillis(millis), () -> simulation.heal(near.device, far.device));

        connection.nearPair().tryWrite(1, near.memory, 0, SIZE, far.memory.remote(), 0);
        connection.nearPair().tryWrite(2, near.memory, 0, SIZE, far.memory.remote(), 0);

        near.expect(1, status);
        near.expect(2, status == Status.SUCCESS ? status : Status.WR_FLUSH_ERR);
        assertThat(Duration.ofNanos(simulation.nanoTime())).isBetween(Duration.ofSeconds(3), Duration.ofSeconds(4));
        assertThat(connection.nearCount("packets.resent")).isLessThan(40);
    }

    @Test
    void aPausedPeerAndAStalledPathLoseNothing() {
        simulation.pause(far.device, Duration.ofSeconds(2));
        simulation.stall(far.device, near.device, Duration.ofSeconds(3));

        runEveryOperationOnce();

        assertThat(simulation.counters().get("packets.stalled")).isPositive();
        assertThat(Duration.ofNanos(simulation.nanoTime())).isGreaterThan(Duration.ofSeconds(3));
    }

    @Test
    void aPausedSenderRunsNoTimersEvenIfItIsPolled() {
        connection.nearPair().tryWrite(1, near.memory, 0, 8, far.memory.remote(), 0);
        simulation.pause(near.device, Duration.ofSeconds(5));
        simulation.pause(near.device, Duration.ofMillis(1));
        connection.nearPair().tryWrite(2, near.memory, 0, 8, far.memory.remote(), 0);

        for (int second = 0; second < 9; second++) {
            simulation.runFor(Duration.ofMillis(550));
            assertThat(near.completions.poll(_ -> {}, 1)).isZero();
        }

        near.expect(1, Opcode.WRITE);
        near.expect(2, Opcode.WRITE);
        assertThat(connection.nearCount("requester.timeouts")).isZero();
    }

    @Test
    void onASlowPathTheSenderLearnsTheRoundTripAndStopsResending() {
        simulation.setConditions(
                Conditions.builder().delay(Duration.ofMillis(20)).build());
        for (int i = 0; i < 2; i++) near.warmUp(connection.nearPair(), far.memory.remote());
        long resent = connection.nearCount("packets.resent");

        near.warmUp(connection.nearPair(), far.memory.remote());

        assertThat(connection.nearCount("packets.resent")).isPositive().isEqualTo(resent);
    }

    @Test
    void aTimeoutShorterThanADelayedAcknowledgementDoesNotFailAnUnsignalledRequest() {
        ConnectedHosts shortTimeout = ConnectedHosts.between(
                near, far, QueuePairOptions.builder().timeout(5).retryCount(0).build());

        shortTimeout.nearPair().tryWrite(1, near.memory, 0, 8, far.memory.remote(), 0, SendFlags.UNSIGNALED);

        near.expectNothing();
        assertThat(shortTimeout.nearPair().state()).isEqualTo(QueuePairState.RTS);
    }

    @Test
    void aRestartedPeerIgnoresItsPredecessorsConnectionAndTakesANewOne() {
        near.warmUp(connection.nearPair(), far.memory.remote());
        Host restarted = Host.on(simulation.restart(far.device));

        connection.nearPair().trySend(1, near.memory, 0, 8);

        assertThat(near.expect(1, Status.RETRY_EXC_ERR).explanation()).doesNotContain("firewall");
        assertThat(restarted.device.counters().get("dropped.no_queue_pair")).isPositive();
        near.warmUp(
                ConnectedHosts.between(near, restarted, QueuePairOptions.defaults())
                        .nearPair(),
                restarted.memory.remote());
    }

    @Test
    void theSenderBacksOffUnderLossAndRegainsItsRate() {
        long clean = nanosForMebibytes(4);
        simulation.setConditions(Conditions.builder().loss(0.1).build());
        long sentBefore = connection.nearCount("packets.sent");
        nanosForMebibytes(2);
        assertThat(connection.nearCount("packets.sent") - sentBefore)
                .as("for 2048 packets")
                .isBetween(2200L, 6000L);

        simulation.setConditions(Conditions.defaults());
        nanosForMebibytes(30);

        assertThat(connection.nearCount("requester.window_cuts")).isPositive();
        assertThat(nanosForMebibytes(4)).isLessThan(clean * 5 / 4);
    }

    private long nanosForMebibytes(int count) {
        long start = simulation.nanoTime();
        for (int id = 0; id < count; id++)
            connection.nearPair().tryWrite(id, near.memory, 0, 1 << 20, far.memory.remote(), 0);
        for (int id = 0; id < count; id++) near.expect(id, Opcode.WRITE);
        return simulation.nanoTime() - start;
    }

    @ParameterizedTest
    @ValueSource(strings = {"write", "read", "write with ECN"})
    void eightStreamsIntoOneSmallQueueDoNotCollapse(String how) {
        simulation.setConditions(Conditions.builder()
                .bitsPerSecond(10_000_000_000L)
                .queueBytes(256 << 10)
                .build());
        QueuePairOptions options = QueuePairOptions.builder()
                .trafficClass(how.endsWith("ECN") ? 2 : 0)
                .build();
        List<ConnectedHosts> connections = Stream.generate(
                        () -> ConnectedHosts.between(Host.on(simulation.newDevice()), far, options))
                .limit(8)
                .toList();

        for (ConnectedHosts each : connections) {
            for (int id = 0; id < 4; id++) {
                if (how.equals("read"))
                    each.farPair()
                            .tryRead(
                                    id,
                                    far.memory,
                                    0,
                                    1 << 20,
                                    each.near().memory.remote(),
                                    0);
                else each.nearPair().tryWrite(id, each.near().memory, 0, 1 << 20, far.memory.remote(), 0);
            }
        }

        for (int i = 0; i < 32; i++)
            (how.equals("read") ? far : connections.get(i / 4).near()).next().checkSuccess();
        assertThat(32 * 8.0 * (1 << 20) / simulation.nanoTime())
                .as("Gb/s of 10")
                .isGreaterThan(6);
        long signals = how.endsWith("ECN")
                ? connections.getFirst().nearCount("requester.congestion_notifications")
                : simulation.counters().get("dropped.queue_full");
        assertThat(signals).isPositive();
    }
}
