package io.verbena.stream;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.verbena.base.Limit;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.io.IOException;
import java.net.ConnectException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Which path a stream takes, and what it says of the others. */
class FallbackTest {
    private PolledHosts hosts = new PolledHosts("SHM");

    @AfterEach
    void everyBufferComesBack() {
        hosts.close();
    }

    private PolledHost on(String device) throws IOException {
        return hosts.add(hosts.on(device, Testbed.options()), PolledHost.options());
    }

    private Simulation simulate() {
        hosts.close();
        hosts = new PolledHosts("SIMULATED");
        return hosts.bed.simulation;
    }

    private void assertPath(PolledHost.Pair pair, String device, String why) {
        for (RecordingSocket end : List.of(pair.near(), pair.far())) {
            assertThat(end.socket.path().orElseThrow().toString())
                    .matches(device + ".*")
                    .contains(why);
        }
        hosts.exchange(pair, 300_000);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            auto    | auto    | shm | shm
            auto    | tcp     | tcp | shm: the peer does not use shm
            tcp     | auto    | tcp | tcp
            tcp     | tcp     | tcp | tcp
            udp     | auto    | udp | udp
            auto    | udp     | udp | shm: the peer does not use shm
            udp,tcp | shm,tcp | tcp | udp: the peer does not use udp
            """)
    void everyPairingTakesTheBestThatBothEndsHave(String client, String server, String device, String why)
            throws IOException {
        assertPath(on(client).connect(on(server)), device, why);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            shm | tcp | VERBENA         | was named
            shm | tcp | VERBENA_OR_NONE | was named
            shm | tcp | BRPC            | was named
            shm | tcp | NONE            | was named
            tcp | shm | VERBENA         | does not take TCP
            """)
    void aNamedDeviceNeverFallsBack(String client, String server, Hello hello, String why) throws IOException {
        PolledHost listener = on(server);

        assertThat(on(client).failToConnect(listener, hello))
                .isInstanceOf(ConnectException.class)
                .hasMessageContaining(why);
        assertThat(listener.accepted).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"QUEUE_PAIRS, true", "QUEUE_PAIRS, false", "COMPLETION_QUEUES, true", "COMPLETION_QUEUES, false"})
    void anEndThatLacksAQueueFallsBackAndHasOneAgainAfterARelease(Limit limit, boolean isClientShort)
            throws IOException {
        Simulation simulation = simulate();
        Device small = simulation.newDevice(SimulatedDeviceOptions.builder()
                .limits(Map.of(limit, limit == Limit.QUEUE_PAIRS ? 1L : 2L))
                .build());
        CompletionQueue occupiedQueue = small.newCompletionQueue(256);
        AutoCloseable last = limit == Limit.QUEUE_PAIRS
                ? small.newDomain().newRcQueuePair(occupiedQueue, QueuePairOptions.defaults())
                : small.newCompletionQueue(1);
        PolledHost limited = hosts.add(Testbed.options(), small);
        PolledHost unlimited = hosts.add();
        PolledHost client = isClientShort ? limited : unlimited;
        PolledHost server = isClientShort ? unlimited : limited;

        assertPath(client.connect(server), "tcp", limit.name());
        assertThat(client.leasedBytes() + server.leasedBytes()).isZero();
        assertThatCode(last::close).doesNotThrowAnyException();
        assertPath(client.connect(server), "sim", "");
    }

    @Test
    void aFullPoolFallsBackAndServesAgainAfterARelease() throws IOException {
        PolledHost server = hosts.add(hosts.on("auto", Testbed.options().poolBytes(4 << 20)), PolledHost.options());
        PolledHost client = on("auto");
        PolledHost.Pair first = client.connect(server);

        assertPath(client.connect(server), "tcp", "raise poolBytes");
        assertPath(first, "shm", "");
        assertPath(client.connect(server), "shm", "");
    }

    @ParameterizedTest
    @CsvSource({"udp, true", "shm, false"})
    void aWriterWhoseShareOfThePoolIsUsedUpGoesOn(String device, boolean needsPool) throws IOException {
        PolledHost client = on(device);
        PolledHost.Pair pair = client.connect(on(device));
        BlockPool staging = InternalAccess.contextState(client.context).staging;

        List<Block> leasedBlocks = new ArrayList<>();
        for (Block block = staging.tryLease(8192); block != null; block = staging.tryLease(8192))
            leasedBlocks.add(block);

        pair.near().send(RecordingSocket.bytes(1, 100_000));
        hosts.bed.until(() -> pair.far().received.size() == 100_000);
        leasedBlocks.forEach(Block::release);

        assertThat(pair.far().received.toByteArray()).isEqualTo(RecordingSocket.bytes(1, 100_000));
        assertThat(pair.near().count("messages.sent") > 100_000 / 512)
                .as("the messages were small")
                .isEqualTo(needsPool);
    }

    private static void dropFullPackets(Simulation simulation, Device from, Device to) {
        for (int i = 0; i < 20; i++)
            simulation.dropNext(packet ->
                    packet.source().equals(from) && packet.target().equals(to) && packet.payloadBytes() == 1024);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPathThatDropsFullPacketsInEitherDirectionFailsItsProbeAndIsRemembered(boolean isOutward) throws IOException {
        Simulation simulation = simulate();
        Device near = simulation.newDevice();
        Device far = simulation.newDevice();
        PolledHost client = hosts.add(Testbed.options(), near);
        PolledHost server = hosts.add(Testbed.options(), far);
        dropFullPackets(simulation, isOutward ? near : far, isOutward ? far : near);

        assertPath(client.connect(server), "tcp", "a probe of full size got no answer");
        long before = simulation.nanoTime();
        assertPath(client.connect(server), "tcp", "a moment ago");
        assertThat(simulation.nanoTime() - before).isLessThan(SECONDS.toNanos(1));
    }

    @Test
    void aFailedProbeMovesOnToTheServersNextDevice() throws IOException {
        Simulation simulation = simulate();
        Device near = simulation.newDevice();
        Device broken = simulation.newDevice();
        Device intact = simulation.newDevice();
        dropFullPackets(simulation, near, broken);
        PolledHost.Pair pair = hosts.add(Testbed.options(), near).connect(hosts.add(Testbed.options(), broken, intact));

        assertThat(pair.far().device()).isEqualTo(intact.name());
        assertPath(pair, "sim", "a probe of full size");
    }

    @Test
    void withANamedDeviceAFailedProbeIsAnError() throws IOException {
        Simulation simulation = simulate();
        Device near = simulation.newDevice();
        Device far = simulation.newDevice();
        dropFullPackets(simulation, near, far);

        assertThat(hosts.add(Testbed.options().device("sim0"), near)
                        .failToConnect(hosts.add(Testbed.options(), far), Hello.VERBENA))
                .hasMessageContainingAll("probe", "was named");
    }

    @Test
    void queuePairsArePreparedAheadAndReplaced() throws IOException {
        var _ = simulate();
        PolledHost client = hosts.add(PolledHost.options().preparedQueuePairs(3));
        LongSupplier prepared = () -> client.endpoint.counters().get("queue_pairs.prepared");
        hosts.bed.until(() -> prepared.getAsLong() == 3);

        client.dial(hosts.add(), Hello.VERBENA);
        hosts.bed.until(() -> prepared.getAsLong() == 2);
        hosts.bed.until(() -> prepared.getAsLong() == 3);
    }
}
