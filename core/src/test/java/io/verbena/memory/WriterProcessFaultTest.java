package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.testing.ChildProcess;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A real process that is stopped, killed and restarted while it writes. */
class WriterProcessFaultTest {
    private final List<ChildProcess> children = new ArrayList<>();
    private Cluster cluster;
    private User server;

    private ChildProcess start(Testbed.Kind kind) {
        children.add(
                ChildProcess.java(CountingProcess.class, kind.name().toLowerCase(Locale.ROOT), "" + cluster.port()));
        return children.getLast();
    }

    private ChildProcess connect(Testbed.Kind kind) {
        cluster = new Cluster(new Testbed(kind), Cluster.deployment(1, 1).build());
        ChildProcess child = start(kind);
        server = cluster.connect(List.of(cluster.await(cluster.start(0))), LaneOptions.builder())
                .getFirst();
        awaitWrites();
        return child;
    }

    private long count() {
        return server.region.get(JAVA_LONG, CountingProcess.BYTES - Long.BYTES);
    }

    private void awaitWrites() {
        for (int changes = 0, looks = 0; changes < 3; looks++) {
            assertThat(looks).as("writes came in time").isLessThan(6000);
            long before = count();
            cluster.bed.pass(Duration.ofMillis(10));
            if (count() != before) changes++;
        }
    }

    @AfterEach
    void close() {
        children.forEach(ChildProcess::close);
        cluster.close();
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "UDP", "TCP"})
    void aPauseOfThreeSecondsBreaksNothingAndAKilledNodesSuccessorRejoins(Testbed.Kind kind) throws Exception {
        ChildProcess child = connect(kind);
        child.pause();
        cluster.bed.pass(Duration.ofSeconds(3));
        child.resume();
        awaitWrites();
        assertThat(server.events).isEmpty();

        child.kill();
        start(kind);
        server.expect(new User.Broken(1), new User.Connected(1, 2));
        awaitWrites();
    }

    @Test
    void onShmARebuildWaitsUntilAStoppedWriterConfirms() throws Exception {
        ChildProcess child = connect(Testbed.Kind.SHM);
        child.pause();
        server.lane.abort(1);
        assertThatThrownBy(() -> server.lane.rebuild(1, Duration.ofMillis(500)))
                .hasMessageContainingAll("[1]", "neither confirmed nor died");

        child.resume();
        server.expect(new User.Broken(1), new User.Connected(1, 2));
        awaitWrites();
    }

    @Test
    void onShmASuccessorIsNotRejoinedUntilItsStoppedPredecessorDies() throws Exception {
        ChildProcess stopped = connect(Testbed.Kind.SHM);
        stopped.pause();
        start(Testbed.Kind.SHM).awaitOutput("lane open");
        server.expect(new User.Broken(1));
        assertThatThrownBy(() -> server.lane.rebuild(1, Testbed.SHORT_TIMEOUT))
                .hasMessageContaining("neither confirmed nor died");

        stopped.kill();
        server.expect(new User.Connected(1, 2));
        awaitWrites();
    }

    @Test
    void onShmALaneThatIsOpenedAgainWaitsForTheOldWriterToo() throws Exception {
        ChildProcess stopped = connect(Testbed.Kind.SHM);
        stopped.pause();
        start(Testbed.Kind.SHM).awaitOutput("lane open");
        server.expect(new User.Broken(1));
        server.stopPolling();
        server.lane.close();
        Lane again = server.node.openLane(0);
        assertThatThrownBy(() -> again.awaitConnected(Testbed.SHORT_TIMEOUT))
                .hasMessageContaining("neither confirmed nor died");

        stopped.kill();
        again.awaitConnected(Testbed.PATIENCE);
    }
}
