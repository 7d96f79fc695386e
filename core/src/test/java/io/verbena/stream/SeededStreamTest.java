package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.sim.Simulation;
import io.verbena.transport.ConnectionState;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Streams on bad networks. Whatever happens, a reader gets a prefix of what was written, and an end only after all of
 * it.
 */
class SeededStreamTest {
    private static final int STREAMS = 12;

    /** Scheduled actions run within polls, where a test must not touch a socket, so they are deferred to here. */
    private final Queue<Runnable> deferredActions = new ArrayDeque<>();

    private static byte[] textOf(int stream, boolean isClient) {
        return RecordingSocket.bytes(2 * stream + (isClient ? 1 : 0), new SplittableRandom(stream).nextInt(400_000));
    }

    private void speak(PolledHosts hosts, RecordingSocket end, byte[] text) {
        Simulation simulation = hosts.bed.simulation;
        RandomGenerator random = simulation.random();
        long millis = 0;
        for (int start = 0, length; start < text.length; start += length) {
            length = Math.min(text.length - start, 1 + random.nextInt(random.nextInt(4) == 0 ? 60_000 : 700));
            byte[] piece = Arrays.copyOfRange(text, start, start + length);
            millis += 1 + random.nextInt(60);
            simulation.schedule(Duration.ofMillis(millis), () -> later(hosts, () -> end.send(piece)));
        }
        simulation.schedule(
                Duration.ofMillis(millis + 1), () -> later(hosts, () -> end.then(StreamSocket::shutdownOutput)));
    }

    private void later(PolledHosts hosts, Runnable action) {
        deferredActions.add(action);
        hosts.bed.poller.wakeup();
    }

    @Test
    void noByteIsLostOrInventedAndEveryStreamEnds() {
        var whole = new AtomicInteger();
        var broken = new AtomicInteger();
        Simulation.check(Long.getLong("verbena.seeds", 12), simulation -> {
            try (var hosts = new PolledHosts(simulation)) {
                run(simulation, hosts, whole, broken);
            }
        });
        assertThat(whole).hasPositiveValue();
        assertThat(broken).as("streams that a crash has broken").hasPositiveValue();
    }

    private void run(Simulation simulation, PolledHosts hosts, AtomicInteger whole, AtomicInteger broken)
            throws IOException {
        deferredActions.clear();
        RandomGenerator random = simulation.random();
        List<PolledHost> all = new ArrayList<>();
        for (int i = 0; i < 4; i++)
            all.add(hosts.add(PolledHost.options()
                    .sendDepth(random.nextInt(16, 40))
                    .receiveDepth(random.nextInt(16, 40))
                    .pollBatch(random.nextInt(1, 33))));
        @SuppressWarnings("ArrayRecordComponent") // Never compared.
        record Direction(PolledHost host, RecordingSocket reader, byte[] text) {}
        List<Direction> directions = new ArrayList<>();
        for (int i = 0; i < STREAMS; i++) {
            PolledHost client = all.get(i % 4);
            PolledHost server = all.get((i + 1 + i / 4) % 4);
            PolledHost.Pair pair = client.connect(server);
            directions.add(new Direction(server, pair.far(), textOf(i, true)));
            directions.add(new Direction(client, pair.near(), textOf(i, false)));
        }
        for (int i = 0; i < directions.size(); i++)
            speak(hosts, directions.get(i ^ 1).reader(), directions.get(i).text());
        simulation.unleashFaults(Duration.ofSeconds(3), (int) (simulation.seed() % 2));

        Predicate<Direction> isAlive =
                direction -> !simulation.hasCrashed(hosts.bed.deviceOf(direction.host().context));
        hosts.bed.until(() -> {
            while (!deferredActions.isEmpty()) deferredActions.remove().run();
            return directions.stream()
                    .filter(isAlive)
                    .allMatch(direction -> direction.reader().isOver());
        });
        for (Direction direction : directions) {
            RecordingSocket reader = direction.reader();
            assertThat(reader.received.toByteArray())
                    .isEqualTo(
                            reader.hasSeenEnd
                                    ? direction.text()
                                    : Arrays.copyOf(direction.text(), reader.received.size()));
            assertThat(reader.disconnects).isLessThanOrEqualTo(1);
            if (reader.isOver()) (reader.hasSeenEnd ? whole : broken).incrementAndGet();
        }
    }

    /** The poll takes one completion at a time, so the close falls between each two of the queue pair's failures. */
    @ParameterizedTest
    @EnumSource(names = {"VERBENA", "BRPC"})
    void aCloseJustAfterTheQueuePairHasFailedReportsTheLostBytes(Hello hello) throws IOException {
        for (int polls = 0; polls < 6; polls++) {
            try (var hosts = new PolledHosts("SIMULATED")) {
                PolledHost client = hosts.add(PolledHost.options().pollBatch(1));
                PolledHost server = hosts.add();
                RecordingSocket near = client.connect(server, hello).near();
                assertThat(near.device()).isNotEqualTo("tcp");
                hosts.bed.pass(Duration.ofMillis(10));
                client.stopPolling.run();
                near.setReading(false); // A read that throws would leave nothing for the close to report.
                hosts.bed.simulation.cut(hosts.bed.deviceOf(client.context), hosts.bed.deviceOf(server.context));
                near.send(new byte[5000]).then(StreamSocket::shutdownOutput);
                hosts.bed.pass(Duration.ofSeconds(30));

                for (int i = 0; i < polls; i++) client.endpoint.shared.queuePairs.queues.pollQueues(true);
                near.socket.close();

                hosts.bed.keepPolling(client.endpoint::poll, client.endpoint::join);
                hosts.bed.until(() -> near.disconnects == 1);
                assertThat(near.socket.closeFailure())
                        .as("after %d polls", polls)
                        .isPresent();
            }
        }
    }

    @Test
    void anIdleStreamRidesOutAPauseAndFindsADeadPeerWithinTenSeconds() throws IOException {
        try (var hosts = new PolledHosts("SIMULATED")) {
            Simulation simulation = hosts.bed.simulation;
            PolledHost server = hosts.add();
            RecordingSocket near = hosts.add().connect(server).near();
            hosts.bed.pass(Duration.ofSeconds(2));
            simulation.pause(hosts.bed.deviceOf(server.context), Duration.ofSeconds(3));
            hosts.bed.pass(Duration.ofMillis(18_100));
            assertThat(near.socket.state()).isEqualTo(ConnectionState.CONNECTED);

            simulation.crash(hosts.bed.deviceOf(server.context));
            hosts.bed.pass(Duration.ofSeconds(10));
            assertThat(near.readFailure).hasMessageContaining("lost the stream");
        }
    }
}
