package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.transport.Context;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Who may join, and what happens to those who may not, in virtual time. */
class JoiningTest {
    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED);
    private final Cluster cluster =
            new Cluster(bed, Cluster.deployment(2, 2).epoch(5).build());

    @AfterEach
    void close() {
        cluster.close();
    }

    private CompletableFuture<MemoryNode> start(Deployment view, int id) {
        return cluster.start(bed.newContext(), view, id, Cluster.options());
    }

    private void assertFails(CompletableFuture<?> future, RdmaException.Kind kind, String... words) {
        assertThatThrownBy(() -> cluster.await(future))
                .hasMessageContainingAll(words)
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        failure -> assertThat(failure.kind()).isEqualTo(kind));
    }

    @Test
    void nodesAndTheCoordinatorStartInAnyOrder() {
        cluster.coordinator.close();
        List<CompletableFuture<MemoryNode>> nodes = new ArrayList<>();
        for (int id : List.of(3, 1, 2, 0)) {
            nodes.add(cluster.start(id));
            bed.pass(Duration.ofSeconds(7));
            if (id == 1) cluster.restartCoordinator();
        }
        assertThat(nodes.stream().map(cluster::await).map(MemoryNode::role))
                .containsExactly(Role.CLIENT, Role.SERVER, Role.CLIENT, Role.SERVER);
    }

    @Test
    void aTimeoutNamesTheMissingNodesAndGivesUpTheId() {
        var _ = cluster.start(2);
        assertFails(cluster.start(0), RdmaException.Kind.TIMED_OUT, "[1, 3] are missing");
        bed.pass(Duration.ofSeconds(1));
        assertThat(cluster.coordinator.counters().get("claims.held")).isZero();
    }

    @Test
    void aLaneNamesTheNodesThatHaveNotOpenedTheirs() {
        List<MemoryNode> nodes = cluster.joinAll(cluster::start);
        nodes.get(2).openLane(0);
        var user = new User(bed, nodes.getFirst(), nodes.getFirst().openLane(0));

        assertThatThrownBy(() -> user.lane.awaitConnected(Duration.ofSeconds(3)))
                .hasMessageContainingAll("within 3 s", "[1, 3] are missing");
        user.take(2);
        user.lane.tryDoorbell(1, 1, 0, Signaling.UNSIGNALED);
        assertThat(user.failure()).hasMessageContaining("awaitConnected");
    }

    @Test
    void aMismatchNamesTheFieldAndBothValuesAndLeavesTheDeploymentAlone() {
        List<MemoryNode> nodes = cluster.joinAll(cluster::start);
        nodes.getLast().close();
        Deployment.Builder same = cluster.deployment.toBuilder();

        assertFails(
                start(Deployment.builder("other").servers(2).clients(2).build(), 3),
                RdmaException.Kind.REFUSED,
                "deployment id",
                "'test'",
                "'other'");
        assertFails(
                start(same.build().toBuilder().epoch(4).build(), 3), RdmaException.Kind.REFUSED, "epoch", "'5'", "'4'");
        assertFails(
                start(same.build().toBuilder().epoch(6).build(), 3), RdmaException.Kind.REFUSED, "epoch", "'5'", "'6'");
        assertFails(
                start(same.build().toBuilder().clients(3).build(), 3),
                RdmaException.Kind.REFUSED,
                "configuration",
                "clients=2",
                "clients=3");
        assertFails(
                start(same.build().toBuilder().configuration("rows=9").build(), 3),
                RdmaException.Kind.REFUSED,
                "configuration",
                "own=");
        assertThat(cluster.await(cluster.start(3)).id()).isEqualTo(3);
    }

    @Test
    void aRecordOfAnotherVersionOrADamagedOneIsRefused() {
        ControlPlane.Claim stranger =
                cluster.await(cluster.planeFor(bed.newContext()).claim(1, Testbed.PATIENCE));
        stranger.publish(NodeRecord.NAME, new byte[] {2});
        assertFails(cluster.start(0), RdmaException.Kind.REFUSED, "protocol version", "'2'", "'1'");
        stranger.publish(NodeRecord.NAME, new byte[] {1, 1, 99});
        assertFails(cluster.start(0), RdmaException.Kind.REFUSED, "damaged");
    }

    @Test
    void aSecondLivingNodeWithOneIdIsCaught() {
        List<MemoryNode> nodes = cluster.joinAll(cluster::start);
        assertFails(cluster.start(1), RdmaException.Kind.REFUSED, "id 1 is held by a living node");
        assertThat(nodes.get(1).failure()).isEmpty();
    }

    @Test
    void aSuccessorThatIsCutOffWhileTheOldClaimLapsesIsNotRefused() {
        List<Context> hosts = Stream.generate(bed::newContext).limit(4).toList();
        cluster.joinAll(id -> cluster.start(hosts.get(id), cluster.deployment, id, Cluster.options()));
        Context host = bed.newContext();
        CompletableFuture<MemoryNode> successor = cluster.start(host, cluster.deployment, 1, Cluster.options());
        bed.pass(Duration.ofSeconds(2));
        bed.simulation.crash(bed.deviceOf(hosts.get(1)));
        bed.pass(Duration.ofSeconds(4));
        assertThat(successor).isNotDone();

        // The last answer that it hears within its 10 s says that the id is held, and the claim lapses a second later.
        bed.simulation.stall(bed.deviceOf(cluster.coordinatorHost), bed.deviceOf(host), Duration.ofMillis(4200));

        assertThat(cluster.await(successor).id()).isEqualTo(1);
    }

    @Test
    void aNodeThatWasSilentForLongFindsItselfReplacedAndStops() {
        List<Context> hosts = Stream.generate(bed::newContext).limit(4).toList();
        List<User> users = cluster.connect(
                cluster.joinAll(id -> cluster.start(hosts.get(id), cluster.deployment, id, Cluster.options())),
                LaneOptions.builder());
        User zombie = users.get(3);
        bed.simulation.pause(bed.deviceOf(hosts.get(3)), Duration.ofSeconds(20));
        cluster.await(cluster.start(3)).openLane(0);
        bed.pass(Duration.ofSeconds(30));

        assertThat(zombie.node.failure().orElseThrow()).hasMessageContaining("lost its place");
        assertFails(zombie.lane.rebuildAsync(0, Testbed.PATIENCE), RdmaException.Kind.REFUSED, "lost its place");
        assertThat(zombie.lane.nodes()).noneMatch(zombie.lane::isConnected);
        users.getFirst().expect(new User.Broken(3), new User.Connected(3, 2));
    }

    @Test
    void theSecretKeepsStrangersOut() {
        assertFails(
                cluster.start(
                        bed.newContext(Testbed.options().secret(Secret.of("x"))),
                        cluster.deployment,
                        0,
                        Cluster.options()),
                RdmaException.Kind.REFUSED,
                "secret");
    }

    @Test
    void rolesThatAreNotConnectedGetNoQueuePair() {
        Deployment star = Cluster.deployment(2, 2)
                .connect(Role.CLIENT, Role.CLIENT, false)
                .connect(Role.SERVER, Role.SERVER, false)
                .build();
        List<User> users = cluster.connect(cluster.joinAll(id -> start(star, id)), LaneOptions.builder());

        assertThat(users)
                .extracting(user -> user.lane.nodes())
                .containsExactly(List.of(0, 2, 3), List.of(1, 2, 3), List.of(0, 1, 2), List.of(0, 1, 3));
        assertThatThrownBy(() -> users.get(2)
                        .node
                        .openLane(1, LaneOptions.builder().nodes(List.of(3)).build()))
                .hasMessageContaining("reaches only");
    }

    @Test
    void closingTheContextEndsAJoin() {
        Context context = bed.newContext();
        CompletableFuture<MemoryNode> joining = cluster.start(context, cluster.deployment, 0, Cluster.options());
        bed.pass(Duration.ofSeconds(1));
        context.close();
        assertFails(joining, RdmaException.Kind.DISCONNECTED, "closed");
    }

    @Test
    void aClosedLaneLeavesNothingAtTheCoordinator() {
        for (User user : cluster.connect(cluster.joinAll(cluster::start), LaneOptions.builder())) {
            user.stopPolling();
            user.lane.close();
        }
        bed.pass(Duration.ofSeconds(3));
        assertThat(cluster.coordinator.counters().get("bytes.held"))
                .as("the four nodes' own records")
                .isLessThan(4 * 1024);
    }

    @Test
    void aWaitingDuplicateDoesNotPutOutTheHolderWhenTheCoordinatorRestarts() {
        List<MemoryNode> nodes = cluster.joinAll(cluster::start);
        CompletableFuture<MemoryNode> duplicate = cluster.start(1);
        for (int restart = 0; restart < 5; restart++) {
            bed.pass(Duration.ofMillis(2530));
            cluster.coordinator.close();
            bed.pass(Duration.ofMillis(170));
            cluster.restartCoordinator();
        }
        assertFails(duplicate, RdmaException.Kind.REFUSED, "held by a living node");
        assertThat(nodes.get(1).failure()).isEmpty();
    }
}
