package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** What the thread-safe handle, dynamic clients and read-only clients mean, on every path. */
@ParameterizedClass
@MethodSource("io.verbena.transport.Testbed$Kind#chosen")
class RemoteMemoryContractTest {
    private static final Duration TIMEOUT = Testbed.PATIENCE;
    private static final byte[] BYTES = {1, 2, 3, 4, 5, 6, 7, 8};

    @Parameter
    Testbed.Kind kind;

    private Cluster cluster;
    private List<MemoryNode> nodes;

    private void start(Deployment.Builder deployment) {
        cluster = new Cluster(new Testbed(kind), deployment.build());
        nodes = cluster.joinAll(cluster::start);
    }

    private MemoryNode joinClient() {
        return cluster.await(cluster.startClient(cluster.bed.newContext()));
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    private static long at(int node, long offset) {
        return GlobalAddress.of(node, offset);
    }

    private byte[] bytesAt(int node, long offset, long length) {
        return nodes.get(node).region().asSlice(offset, length).toArray(JAVA_BYTE);
    }

    private static void assertFails(ThrowingCallable call, RdmaException.Kind kind, String... words) {
        assertThatThrownBy(call)
                .hasMessageContainingAll(words)
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        failure -> assertThat(failure.kind()).isEqualTo(kind));
    }

    @Test
    void everyCallTakesEveryKindOfMemory() throws InterruptedException {
        start(Cluster.deployment(1, 0).dynamicClients());
        MemoryNode client = joinClient();
        RemoteMemory memory = client.remoteMemory();
        var random = new SplittableRandom(1);
        int room = 2 * CallStep.SLOT_BYTES + 100;
        try (Arena confined = Arena.ofConfined();
                Arena shared = Arena.ofShared()) {
            List<MemorySegment> buffers = List.of(
                    client.allocateBuffer(room),
                    MemorySegment.ofArray(new byte[room]),
                    shared.allocate(room),
                    confined.allocate(room));
            for (MemorySegment buffer : buffers) {
                for (int size : new int[] {0, 13, room}) {
                    byte[] bytes = new byte[size];
                    random.nextBytes(bytes);
                    MemorySegment local = buffer.asSlice(room - size).copyFrom(MemorySegment.ofArray(bytes));
                    memory.write(at(0, 5), local, TIMEOUT);
                    assertThat(bytesAt(0, 5, size)).isEqualTo(bytes);
                    memory.read(at(0, 5), local.fill((byte) 0), TIMEOUT);
                    assertThat(local.toArray(JAVA_BYTE)).isEqualTo(bytes);
                }
            }
            // The first batch lands in place, and the second mixes every kind of memory.
            for (List<MemorySegment> targets : List.of(buffers.subList(0, 1), buffers)) {
                var batch = new ReadBatch();
                for (MemorySegment target : targets)
                    batch.add(target.fill((byte) 0), 0, 10, at(0, 900)).add(target, 10, 20_000, at(0, 7));
                memory.read(batch, TIMEOUT);
                for (MemorySegment target : targets) {
                    assertThat(target.asSlice(0, 10).toArray(JAVA_BYTE)).isEqualTo(bytesAt(0, 900, 10));
                    assertThat(target.asSlice(10, 20_000).toArray(JAVA_BYTE)).isEqualTo(bytesAt(0, 7, 20_000));
                }
            }
            assertThatThrownBy(() -> memory.readAsync(at(0, 0), buffers.getLast(), TIMEOUT))
                    .hasMessageContaining("confined");
        }

        long word = at(0, 1 << 19);
        assertThat(memory.fetchAndAdd(word, 5, TIMEOUT)).isZero();
        assertThat(memory.compareAndSwap(word, 4, 100, TIMEOUT)).isEqualTo(5);
        assertThat(cluster.await(memory.compareAndSwapAsync(word, 5, 7, TIMEOUT)))
                .isEqualTo(5);
        assertThat(cluster.await(memory.fetchAndAddAsync(word, 1, TIMEOUT))).isEqualTo(7);
        assertThat(cluster.await(memory.writeAsync(word, BYTES, TIMEOUT))).isEqualTo(8);
        assertThat(cluster.await(memory.readAsync(word, 8, TIMEOUT))).isEqualTo(BYTES);
        byte[] half = new byte[4];
        var batch = new ReadBatch().add(MemorySegment.ofArray(half), 0, 4, word + 4);
        CompletableFuture<Long> reading = memory.readAsync(batch, TIMEOUT);
        batch.clear();
        assertThat(cluster.await(reading)).isEqualTo(4);
        assertThat(half).containsExactly(5, 6, 7, 8);

        byte[] tooLong = new byte[room];
        Arrays.fill(tooLong, (byte) 1);
        long nearEnd = (1L << 20) - room + 1;
        assertThatThrownBy(() -> memory.write(at(0, nearEnd), tooLong, TIMEOUT))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> memory.fetchAndAdd(word + 1, 1, TIMEOUT)).hasMessageContaining("aligned");
        assertThatThrownBy(() -> memory.read(at(client.id(), 0), 8, TIMEOUT))
                .hasMessageContaining("only the servers [0]");
        assertThat(memory.read(at(0, nearEnd), 8, TIMEOUT)).containsOnly(0);
        client.close();
        assertThatThrownBy(() -> memory.read(word, 8, TIMEOUT)).hasMessage("This node is closed.");
    }

    @Test
    void aBrokenLaneIsRebuiltUnnoticedButARestartIsReportedUntilItIsAccepted() throws InterruptedException {
        start(Cluster.deployment(2, 0).dynamicClients());
        MemoryNode client = joinClient();
        RemoteMemory memory = client.remoteMemory();
        assertThat(memory.fetchAndAdd(at(1, 0), 1, TIMEOUT)).isZero();
        client.lanes().forEach(lane -> lane.abort(1));
        assertThat(memory.fetchAndAdd(at(1, 0), 1, TIMEOUT)).isOne();
        assertThat(client.counters().get("breaks")).isPositive();
        assertThat(memory.restarts(1)).isZero();

        nodes.get(1).close();
        client.lanes().forEach(lane -> lane.abort(1));
        assertFails(
                () -> memory.write(at(1, 0), BYTES, Duration.ofMillis(20)),
                RdmaException.Kind.TIMED_OUT,
                "not sent",
                "[1]");
        CompletableFuture<Long> waiting = memory.fetchAndAddAsync(at(1, 0), 1, TIMEOUT);
        memory.write(at(0, 0), BYTES, TIMEOUT);
        MemoryNode successor = cluster.await(cluster.start(1));

        assertThatThrownBy(() -> cluster.await(waiting)).isInstanceOf(NodeRestartedException.class);
        assertThatThrownBy(() -> memory.read(at(1, 0), 8, TIMEOUT))
                .isInstanceOfSatisfying(
                        NodeRestartedException.class,
                        restart -> assertThat(restart.node()).isOne());
        assertThat(memory.read(at(0, 0), 8, TIMEOUT)).isEqualTo(BYTES);
        memory.acceptRestart(1);
        assertThat(memory.fetchAndAdd(at(1, 0), 7, TIMEOUT)).isZero();
        assertThat(successor.region().get(JAVA_LONG, 0)).isEqualTo(7);
        assertThat(List.of(memory.restarts(0), memory.restarts(1))).containsExactly(0, 1);
    }

    @Test
    void clientsComeAndGoUpToTheCapAndLeaveNothingBehind() throws InterruptedException {
        start(Cluster.deployment(1, 0).dynamicClients(1));
        Counters server = nodes.getFirst().counters();
        Counters coordinator = cluster.coordinator.counters();

        for (int round = 0; round < 2; round++) {
            MemoryNode client = joinClient();
            assertThat(client.id()).isOne();
            assertThat(client.remoteMemory().fetchAndAdd(at(0, 0), 1, TIMEOUT)).isEqualTo(2L * round);
            var user = new User(cluster.bed, client, client.openLane(round));
            user.expect(new User.Connected(0, 1));
            user.post(() -> user.lane.tryFetchAndAdd(7, at(0, 0), 1, Signaling.SIGNALED));
            user.expect(new User.Atomic(0, 7, 2L * round + 1));
            assertThatThrownBy(() -> user.lane.tryDoorbell(8, 0, 1, Signaling.SIGNALED))
                    .hasMessageContaining("no immediates");
            assertThatThrownBy(() ->
                            user.lane.tryWriteWithImmediate(8, user.region, 0, 8, at(0, 0), 1, Signaling.SIGNALED))
                    .hasMessageContaining("no immediates");
            assertThat(server.get("clients.connected")).isOne();
            if (round == 0)
                assertFails(this::joinClient, RdmaException.Kind.EXHAUSTED, "no more clients", "dynamicClients");

            user.stopPolling();
            client.close();
            cluster.eventually(() -> server.get("lanes.answered") + server.get("clients.connected") == 0
                    && coordinator.get("claims.held") == 1);
            // The coordinator charges 512 bytes for each record and watch, so these are the server's own record and
            // watch.
            cluster.eventually(() -> coordinator.get("bytes.held") / 512 == 2);
        }
    }

    @Test
    void aDeclaredClientWaitsUntilTheServerServesAndNumberedLanesWorkBeside() throws InterruptedException {
        cluster = new Cluster(new Testbed(kind), Cluster.deployment(1, 1).build());
        nodes = cluster.joinAll(id -> cluster.start(
                cluster.bed.newContext(),
                cluster.deployment,
                id,
                Cluster.options().servesAtOnce(false)));
        CompletableFuture<byte[]> early = nodes.get(1).remoteMemory().readAsync(at(0, 0), 8, TIMEOUT);
        List<User> users = cluster.connect(nodes, LaneOptions.builder());
        users.get(1).post(() -> users.get(1).lane.tryDoorbell(1, 0, 42, Signaling.SIGNALED));
        users.get(1).expect(new User.Completed(0, 1));
        users.get(0).expect(new User.Immediate(1, 42, 0));
        assertFails(
                () -> nodes.get(1).remoteMemory().read(at(0, 0), 8, Duration.ofMillis(20)),
                RdmaException.Kind.TIMED_OUT,
                "not started serving");

        nodes.get(0).remoteMemory().write(at(0, 0), BYTES, TIMEOUT);
        nodes.get(0).startServing();
        assertThat(cluster.await(early)).isEqualTo(BYTES);
    }

    @Test
    void readOnlyClientsReadWhatServersWriteAndTheDeviceRefusesTheirWrites() throws InterruptedException {
        start(Cluster.deployment(2, 1).readOnlyClients(true));
        RemoteMemory memory = nodes.get(2).remoteMemory();
        nodes.get(0).remoteMemory().write(at(1, 0), BYTES, TIMEOUT);
        assertThat(nodes.get(1).remoteMemory().fetchAndAdd(at(0, 8), 3, TIMEOUT))
                .isZero();
        assertThat(memory.read(at(1, 0), 8, TIMEOUT)).isEqualTo(BYTES);
        assertFails(
                () -> memory.write(at(1, 0), new byte[8], TIMEOUT),
                RdmaException.Kind.REFUSED,
                "read-only",
                "readOnlyClients");
        assertFails(
                () -> cluster.await(memory.fetchAndAddAsync(at(1, 0), 1, TIMEOUT)),
                RdmaException.Kind.REFUSED,
                "read-only");

        List<User> users = cluster.connect(nodes, LaneOptions.builder());
        User server = users.get(0);
        User client = users.get(2);
        byte[] written = server.fill(100, 8, 1);
        for (int target : List.of(1, 2)) {
            server.post(() -> server.lane.tryWrite(1, server.region, 100, 8, at(target, 100)));
            server.expect(new User.Completed(target, 1));
            assertThat(bytesAt(target, 100, 8)).isEqualTo(written);
        }
        if (kind == Testbed.Kind.SHM) client.awaitDirectAccess(at(1, 0));
        assertFails(() -> client.lane.put(2, client.region, 0, 8, at(1, 0)), RdmaException.Kind.REFUSED, "read-only");

        // These go round the lane's own check, with the keys that the client has been given.
        LaneState state = client.lane.state;
        state.locked(() -> {
            state.byNode[1].connection.transfer(Operation.WRITE, 3, true, state.resources.region, 100, 8, 0, 0);
            state.byNode[0].connection.atomic(Operation.FETCH_AND_ADD, 4, true, 8, 1, 0);
        });
        assertThat(client.take(4))
                .filteredOn(OperationFailure.class::isInstance)
                .extracting(failure -> ((OperationFailure) failure).status())
                .containsExactly(Status.REM_ACCESS_ERR, Status.REM_ACCESS_ERR);
        assertThat(bytesAt(1, 0, 8)).isEqualTo(BYTES);
        assertThat(nodes.get(0).region().get(JAVA_LONG, 8)).isEqualTo(3);
    }
}
