package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.testing.ChildProcess;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Servers and dynamic clients in real processes, which are stopped and killed. */
class DynamicProcessFaultTest {
    private final List<ChildProcess> children = new ArrayList<>();
    private Testbed.Kind kind;
    private Cluster cluster;

    private void startCoordinator(Testbed.Kind device, boolean isReadOnly) {
        kind = device;
        cluster = new Cluster(new Testbed(kind), DynamicNodeProcess.deployment(isReadOnly));
    }

    private ChildProcess start(String role) {
        String device = kind.name().toLowerCase(Locale.ROOT);
        children.add(ChildProcess.java(
                DynamicNodeProcess.class,
                device,
                "" + cluster.port(),
                role,
                "" + cluster.deployment.hasReadOnlyClients()));
        return children.getLast();
    }

    private static String ask(ChildProcess child, String answer) {
        try {
            child.println("");
            return child.awaitOutput(answer + " ");
        } catch (IOException | InterruptedException failure) {
            throw new AssertionError(failure);
        }
    }

    private MemoryNode joinClient() {
        return cluster.await(cluster.startClient(cluster.bed.newContext()));
    }

    @AfterEach
    void close() {
        children.forEach(ChildProcess::close);
        cluster.close();
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "UDP", "TCP"})
    void aClientThatIsKilledOrClosesLeavesNothingAtTheServer(Testbed.Kind device) throws Exception {
        startCoordinator(device, false);
        ChildProcess server = start("server");
        String withoutClients = ask(server, "holds");
        ChildProcess killed = start("client");
        assertThat(ask(killed, "read")).isEqualTo("7");
        assertThat(ask(server, "holds")).startsWith("clients=1 lanes=1");
        killed.kill();
        cluster.eventually(() -> ask(server, "holds").equals(withoutClients));
        cluster.eventually(() -> cluster.coordinator.counters().get("claims.held") == 1);

        MemoryNode successor = joinClient();
        assertThat(successor.remoteMemory().read(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE))
                .containsExactly(7);
        successor.context().close();
        cluster.eventually(() -> ask(server, "holds").equals(withoutClients));
    }

    @ParameterizedTest
    @EnumSource(names = {"UDP", "TCP"})
    void aCallThatIsGivenUpLeavesItsBufferAloneAndAnAtomicIsNotRepeated(Testbed.Kind device) throws Exception {
        startCoordinator(device, false);
        ChildProcess server = start("server");
        MemoryNode client = joinClient();
        RemoteMemory memory = client.remoteMemory();
        long word = GlobalAddress.of(0, 4096);
        long before = memory.fetchAndAdd(word, 0, Testbed.PATIENCE);
        MemorySegment registered = client.allocateBuffer(128);
        byte[] heap = new byte[64];

        server.pause();
        CompletableFuture<Long> adding = memory.fetchAndAddAsync(word, 1, Testbed.PATIENCE);
        CompletableFuture<byte[]> reading = memory.readAsync(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE);
        CompletableFuture<Long> cancelled =
                memory.readAsync(GlobalAddress.of(0, 0), registered.asSlice(0, 64), Testbed.PATIENCE);
        assertThatThrownBy(
                        () -> memory.read(GlobalAddress.of(0, 0), MemorySegment.ofArray(heap), Duration.ofMillis(20)))
                .hasMessageContaining("did not end within");
        assertThat(client.counters().get("breaks"))
                .as("a copied call is given up without a break")
                .isZero();
        assertThat(cancelled.cancel(false)).isTrue();
        assertThatThrownBy(() -> cluster.await(adding)).hasMessageContaining("is not repeated");
        server.resume();

        assertThat(cluster.await(reading)).containsExactly(DynamicNodeProcess.FILL);
        assertThat(memory.fetchAndAdd(word, 0, Testbed.PATIENCE) - before).isBetween(0L, 1L);
        assertThat(registered.toArray(JAVA_BYTE)).containsOnly(0);
        assertThat(heap).containsOnly(0);
    }

    @Test
    void onShmAReadOnlyClientMapsTheRegionOnlyForReading() throws Exception {
        startCoordinator(Testbed.Kind.SHM, true);
        start("server");
        ChildProcess client = start("client");
        assertThat(ask(client, "read")).isEqualTo("7");

        assertThat(DynamicNodeProcess.mappingsOf(client.pid()))
                .map(line -> line.split("[ -]", 3))
                .filteredOn(parts -> Long.parseUnsignedLong(parts[1], 16) - Long.parseUnsignedLong(parts[0], 16)
                        == DynamicNodeProcess.REGION_BYTES)
                .map(parts -> parts[2].substring(0, 4))
                .containsExactly("r--s");
    }

    /** The claim of the stopped server lapses, which takes seconds. */
    @Tag("long")
    @Test
    void onShmAStoppedServerDoesNotKeepItsClientsFromItsSuccessor() throws Exception {
        startCoordinator(Testbed.Kind.SHM, false);
        ChildProcess stopped = start("server");
        MemoryNode client = joinClient();
        RemoteMemory memory = client.remoteMemory();
        assertThat(memory.read(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE)).containsExactly(DynamicNodeProcess.FILL);
        stopped.pause();
        cluster.await(cluster.start(0));

        cluster.eventually(() -> memory.restarts(0) == 1);
        memory.acceptRestart(0);
        assertThat(memory.read(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE)).containsExactly(0);
    }

    /** The claim of the stopped client lapses, which takes seconds. */
    @Tag("long")
    @Test
    void onShmANewClientWithAnOldIdWaitsUntilItsStoppedPredecessorDies() throws Exception {
        startCoordinator(Testbed.Kind.SHM, false);
        MemoryNode server = cluster.await(cluster.start(0));
        ChildProcess stopped = start("client");
        assertThat(ask(stopped, "read")).isEqualTo("0");
        stopped.pause();
        cluster.eventually(() -> server.counters().get("clients.connected") == 0);

        Lane lane = joinClient().openLane(5);
        cluster.eventually(() -> server.counters().get("lanes.answered") == 2);
        assertThatThrownBy(() -> lane.awaitConnected(Duration.ofMillis(300))).hasMessageContaining("[0]");
        stopped.kill();
        lane.awaitConnected(Testbed.PATIENCE);
        assertThat(server.counters().get("lanes.answered")).isOne();
    }
}
