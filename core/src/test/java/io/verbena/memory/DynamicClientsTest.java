package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.LinkLayer;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.sim.Conditions;
import io.verbena.transport.Context;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RemoteRegion;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What dynamic and read-only clients cost and learn, as the simulator and the control plane show it. */
class DynamicClientsTest {
    private static final Duration TIMEOUT = Testbed.PATIENCE;
    private static final long WORD = GlobalAddress.of(0, 0);

    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED);
    private Cluster cluster;

    /** A control plane as a user of an earlier release wrote it. It records the calls that it passes on. */
    private static class RecordingClaim implements ControlPlane.Claim {
        final ControlPlane.Claim claim;
        final List<byte[]> calls;

        RecordingClaim(ControlPlane.Claim claim, List<byte[]> calls) {
            this.claim = claim;
            this.calls = calls;
        }

        @Override
        public void publish(String name, byte[] record) {
            calls.add(record);
            claim.publish(name, record);
        }

        @Override
        public void withdraw(String name) {
            calls.add(new byte[0]);
            claim.withdraw(name);
        }

        @Override
        public CompletableFuture<Optional<byte[]>> await(int node, String name, byte[] known, Duration timeout) {
            calls.add(new byte[0]);
            return claim.await(node, name, known, timeout);
        }

        @Override
        public CompletableFuture<RdmaException> lost() {
            return claim.lost();
        }

        @Override
        public void close() {
            claim.close();
        }
    }

    private static final class WatchingClaim extends RecordingClaim {
        WatchingClaim(ControlPlane.Claim claim, List<byte[]> calls) {
            super(claim, calls);
        }

        @Override
        public boolean canWatch() {
            return true;
        }

        @Override
        public void watch(String folder, ControlPlane.RecordListener listener) {
            claim.watch(folder, (node, name, record) -> {
                calls.add(record);
                listener.onRecord(node, name, record);
            });
        }
    }

    private CompletableFuture<MemoryNode> start(int id, UnaryOperator<ControlPlane.Claim> wrap) {
        Context context = bed.newContext();
        ControlPlane plane = (node, timeout) ->
                cluster.planeFor(context).claim(node, timeout).thenApply(wrap);
        return MemoryNode.joinAsync(
                context, cluster.deployment, id, plane, Cluster.options().build());
    }

    private MemoryNode joinClient() {
        return cluster.await(cluster.startClient(bed.newContext()));
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    @Test
    void aJoinCostsTheServerAsMuchAt200ClientsAsAt20AndIdleClientsCostItNothing() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        List<byte[]> calls = new ArrayList<>();
        MemoryNode server = cluster.await(start(0, claim -> new WatchingClaim(claim, calls)));
        Device device = bed.deviceOf(server.context());
        var requests = new AtomicInteger();
        bed.simulation.observe(packet -> {
            if (packet.source().equals(device) && !packet.kind().contains("ACK")) requests.incrementAndGet();
        });
        Map<Integer, List<Integer>> workByJoin = new HashMap<>();
        List<MemoryNode> clients = new ArrayList<>();
        while (clients.size() < 200) {
            calls.clear();
            requests.set(0);
            clients.add(joinClient());
            clients.getLast().openLane(0).awaitConnected(TIMEOUT);
            workByJoin.put(clients.size(), List.of(calls.size(), requests.get(), server.acceptor.queues.groups.size()));
        }
        assertThat(workByJoin.get(200)).isEqualTo(workByJoin.get(20)).allMatch(work -> work > 0);
        assertThat(server.counters().get("clients.connected")).isEqualTo(200);

        calls.clear();
        requests.set(0);
        bed.pass(Duration.ofSeconds(3));
        assertThat(List.of(calls.size(), requests.get())).containsOnly(0);

        clients.forEach(MemoryNode::close);
        cluster.eventually(() -> server.counters().get("lanes.answered") == 0);
        assertThat(calls).as("one event and one withdrawal for each").hasSize(2 * 200);
        assertThat(server.acceptor.queues.groups).isEmpty();
    }

    @Test
    void withReadOnlyClientsNoRecordHoldsAKeyThatWrites() throws InterruptedException {
        cluster =
                new Cluster(bed, Cluster.deployment(2, 1).readOnlyClients(true).build());
        List<byte[]> records = new ArrayList<>();
        List<MemoryNode> nodes = cluster.joinAll(id -> start(id, claim -> new WatchingClaim(claim, records)));
        cluster.connect(nodes, LaneOptions.builder());
        nodes.get(1).remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT);
        nodes.get(2).remoteMemory().read(WORD, 8, TIMEOUT);

        String everything = records.stream().map(HexFormat.of()::formatHex).collect(Collectors.joining(" "));
        for (MemoryNode node : nodes) {
            NodeResources resources = node.acceptor.resources;
            assertThat(everything)
                    .contains(HexFormat.of().toHexDigits(resources.published.key()))
                    .doesNotContain(
                            HexFormat.of().toHexDigits(resources.region.remote().key()));
        }
    }

    @Test
    void lanesOutliveARestartOfTheCoordinatorAndAClientThatDiedMeanwhileIsDropped() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        MemoryNode server = cluster.await(cluster.start(0));
        MemoryNode staying = joinClient();
        MemoryNode dying = joinClient();
        for (MemoryNode client : List.of(staying, dying)) client.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT);

        cluster.coordinator.close();
        bed.simulation.crash(bed.deviceOf(dying.context()));
        bed.pass(Duration.ofSeconds(20));
        assertThat(staying.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT)).isEqualTo(2);
        assertThat(server.counters().get("clients.connected")).isEqualTo(2);
        cluster.restartCoordinator();
        bed.pass(Duration.ofSeconds(20));

        assertThat(server.counters().get("lanes.answered")).isOne();
        assertThat(staying.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT)).isEqualTo(3);
        assertThat(staying.counters().get("breaks")).isZero();
    }

    @Test
    void aNewcomerDoesNotGetTheIdOfALivingClientWhenTheCoordinatorHasRestarted() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients(1).build());
        cluster.await(cluster.start(0));
        MemoryNode living = joinClient();
        cluster.coordinator.close();
        bed.pass(Duration.ofMillis(10));
        cluster.restartCoordinator();

        assertThatThrownBy(this::joinClient).hasMessageContaining("held by living nodes");
        assertThat(living.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT)).isZero();
    }

    @Test
    void aLaneThatFoundNoRoomIsAnsweredWhenAnotherHasGone() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        MemoryNode server = cluster.await(cluster.start(0));
        server.acceptor.maxLanes = 1;
        MemoryNode first = joinClient();
        first.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT);
        RemoteMemory second = joinClient().remoteMemory();
        assertThatThrownBy(() -> second.fetchAndAdd(WORD, 1, Duration.ofSeconds(1)))
                .hasMessageContaining("limit of lanes");
        first.close();

        assertThat(second.fetchAndAdd(WORD, 1, TIMEOUT)).isOne();
    }

    @Test
    void aLaneThatIsAbortedWhileItIsProbedStillConnects() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        MemoryNode server = cluster.await(cluster.start(0));
        MemoryNode client = joinClient();
        bed.simulation.setConditions(
                Conditions.builder().delay(Duration.ofMillis(20)).build());
        Lane lane = client.openLane(0);
        cluster.eventually(() -> lane.state.peers.getFirst().connection != null);
        assertThat(lane.isConnected(server.id())).isFalse();
        lane.abort(server.id());

        lane.awaitConnected(TIMEOUT);
        assertThat(lane.counters().get("breaks")).isZero();
    }

    @Test
    void whenAnswersAreLostAReadIsSentAgainAndAWriteOrAnAtomicIsNot() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        MemoryNode server = cluster.await(cluster.start(0));
        MemoryNode client = joinClient();
        RemoteMemory memory = client.remoteMemory();
        memory.write(WORD + 16, new byte[] {9}, TIMEOUT);
        bed.simulation.cut(bed.deviceOf(server.context()), bed.deviceOf(client.context()));
        CompletableFuture<Long> writing = memory.writeAsync(WORD + 8, new byte[] {1}, TIMEOUT);
        CompletableFuture<Long> adding = memory.fetchAndAddAsync(WORD, 1, TIMEOUT);
        CompletableFuture<byte[]> reading = memory.readAsync(WORD + 16, 1, TIMEOUT);
        cluster.eventually(() -> server.region().get(JAVA_LONG, 0) == 1);
        server.region().set(JAVA_BYTE, 8, (byte) 2);
        client.lanes().getFirst().abort(0);
        bed.simulation.heal(bed.deviceOf(server.context()), bed.deviceOf(client.context()));

        assertThat(cluster.await(reading)).containsExactly(9);
        for (CompletableFuture<Long> lost : List.of(writing, adding))
            assertThatThrownBy(() -> cluster.await(lost)).hasMessageContaining("is not repeated");
        assertThat(memory.fetchAndAdd(WORD, 0, TIMEOUT)).isOne();
        assertThat(memory.read(WORD + 8, 1, TIMEOUT)).containsExactly(2);
    }

    @Test
    void aClientThatWasCutOffCannotWriteOnceItsIdHasGoneToAnother() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients(1).build());
        MemoryNode server = cluster.await(cluster.start(0));
        MemoryNode old = joinClient();
        old.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT);
        bed.simulation.pause(bed.deviceOf(old.context()), Duration.ofSeconds(8));
        CompletableFuture<Long> late = old.remoteMemory().fetchAndAddAsync(WORD, 100, TIMEOUT);
        bed.pass(Duration.ofSeconds(7));

        assertThat(joinClient().remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT)).isOne();
        assertThatThrownBy(() -> cluster.await(late)).isInstanceOf(RdmaException.class);
        cluster.eventually(() -> old.failure().isPresent());
        assertThatThrownBy(() -> old.remoteMemory().read(WORD, 8, TIMEOUT)).hasMessageContaining("lost its place");
        assertThat(server.region().get(JAVA_LONG, 0)).isEqualTo(2);
    }

    @ParameterizedTest
    @CsvSource({"false, shm", "true, tcp"})
    void aServerThatOtherHostsCanReachLeavesShmOutIfItsClientsAreDynamic(boolean isDynamic, String device) {
        Deployment.Builder deployment = Cluster.deployment(1, 0);
        cluster = new Cluster(bed, (isDynamic ? deployment.dynamicClients() : deployment).build());
        bed.withDevicesNamed("shm");

        assertThat(cluster.await(cluster.start(0)).path().device()).startsWith(device);
    }

    @Test
    void aServerAnswersNoRecordThatLacksTheSecret() throws InterruptedException {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        ControlPlane open = cluster.planeFor(bed.newContext());
        Function<String, Context> knowing =
                secret -> bed.newContext(Testbed.options().secret(Secret.of(secret)));
        MemoryNode server = MemoryNode.join(knowing.apply("right"), cluster.deployment, 0, open);
        MemoryNode client = MemoryNode.joinAsClient(knowing.apply("right"), cluster.deployment, open);
        client.remoteMemory().fetchAndAdd(WORD, 1, TIMEOUT);
        assertThatThrownBy(() -> MemoryNode.joinAsClient(knowing.apply("wrong"), cluster.deployment, open))
                .hasMessageContaining("secret");

        ControlPlane.Claim stranger = cluster.await(open.claimAny(1, 1024, TIMEOUT));
        var unsealed = new Membership(cluster.deployment, stranger.node(), stranger, null, null);
        QueuePairAddress pair = QueuePairAddress.builder(QueuePairType.RC, LinkLayer.ETHERNET)
                .number(6)
                .build();
        var request = new LaneRecord("", 0, 1, 1, 0, pair, RemoteRegion.of(0, 0, 0), 0, 1, null, null, 1);
        unsealed.publish(LaneRecord.nameOfRequest(0, 0), request.toFields());
        cluster.eventually(() -> server.counters().get("lanes.refused") == 1);
        assertThat(server.counters().get("lanes.answered")).isOne();
    }

    @Test
    void aControlPlaneWithoutTheNewMethodsRunsNumberedLanesAndRefusesTheRestClearly() {
        cluster = new Cluster(bed, Cluster.deployment(1, 1).build());
        List<MemoryNode> nodes =
                cluster.joinAll(id -> start(id, claim -> new RecordingClaim(claim, new ArrayList<>())));
        assertThat(cluster.connect(nodes, LaneOptions.builder())).hasSize(2);

        assertThatThrownBy(nodes.get(1)::remoteMemory).hasMessageContaining("Claim.watch");
        Deployment dynamic = cluster.deployment.toBuilder().dynamicClients().build();
        assertThatThrownBy(
                        () -> MemoryNode.joinAsClient(bed.newContext(), dynamic, (_, _) -> new CompletableFuture<>()))
                .hasMessageContaining("claimAny");
    }

    @Test
    void aHandleTakesABoundedNumberOfCallsAndClosingFailsThoseThatWait() {
        cluster = new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build());
        cluster.await(cluster.start(
                bed.newContext(), cluster.deployment, 0, Cluster.options().servesAtOnce(false)));
        MemoryNode client = joinClient();
        List<CompletableFuture<Long>> calls = Stream.generate(
                        () -> client.remoteMemory().fetchAndAddAsync(WORD, 1, TIMEOUT))
                .limit(CallScheduler.MAX_CALLS + 1)
                .toList();

        assertThatThrownBy(() -> cluster.await(calls.getLast())).hasMessageContaining("65536 calls are under way");
        assertThat(calls.getFirst()).isNotDone();
        client.close();
        assertThatThrownBy(() -> cluster.await(calls.getFirst())).hasMessageContainingAll("has closed", "not sent");
    }
}
