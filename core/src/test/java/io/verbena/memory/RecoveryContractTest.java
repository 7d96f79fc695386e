package io.verbena.memory;

import static io.verbena.memory.Signaling.SIGNALED;
import static io.verbena.memory.Signaling.UNSIGNALED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Status;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RecoveryContractTest extends Contract {
    private static long rebuild(User user, int node) {
        try {
            return user.lane.rebuild(node, Testbed.PATIENCE);
        } catch (InterruptedException interrupted) {
            throw new AssertionError(interrupted);
        }
    }

    @Test
    void oneCallAtOneEndRebuildsALaneWhileTheOthersLoseNothing() {
        server.stopPolling();
        for (int i = 0; i < DEPTH; i++) client.lane.tryDoorbell(i, 0, i, SIGNALED);
        client.take(DEPTH);
        for (int i = 0; i < 5; i++) {
            client.lane.tryDoorbell(
                    100 + i, 0, 100 + i, i % 2 == 0 ? UNSIGNALED : SIGNALED); // These wait for a receive.
            client.lane.tryRead(200 + i, client.region, 0, 50_000, other.at(0));
        }
        client.lane.abort(0);

        assertThat(rebuild(client, 0)).isEqualTo(2);
        byte[] bytes = client.fill(100_000, 1000, 1);
        client.lane.tryWriteWithImmediate(300, client.region, 100_000, 1000, server.at(0), 300, SIGNALED);

        List<Object> events = client.take(13);
        assertThat(events)
                .filteredOn(event -> event instanceof User.Completed done && done.node() == 1)
                .hasSize(5);
        assertThat(events.stream()
                        .filter(event -> !(event instanceof User.Completed done && done.node() == 1))
                        .map(event -> event instanceof OperationFailure failure
                                ? List.of(failure.id(), failure.remedy())
                                : event))
                .containsExactlyElementsOf(Stream.concat(
                                LongStream.range(100, 105).mapToObj(id -> List.of(id, OperationFailure.Remedy.FLUSHED)),
                                Stream.of(new User.Broken(0), new User.Connected(0, 2), new User.Completed(0, 300)))
                        .toList());
        server.startPolling();
        assertThat(server.take(DEPTH).getLast()).isEqualTo(new User.Immediate(2, DEPTH - 1, 0));
        server.expect(new User.Broken(2), new User.Connected(2, 2), new User.Immediate(2, 300, 1000));
        assertThat(server.bytes(0, 1000)).isEqualTo(bytes);
        assertThat(client.lane.generation(1)).isOne();
    }

    @Test
    void bothEndsMayRebuildAtOnceAndALaneThatWorksIsLeftAlone() {
        for (long generation = 2; generation < 6; generation++) {
            client.lane.abort(0);
            server.lane.abort(2);
            CompletableFuture<Long> theirs = server.lane.rebuildAsync(2, Testbed.PATIENCE);
            assertThat(List.of(rebuild(client, 0), cluster.await(theirs), rebuild(client, 0)))
                    .containsOnly(generation);
        }
    }

    @Test
    void aLaneToItsOwnNodeIsRebuiltToo() {
        client.lane.abort(2);
        assertThat(rebuild(client, 2)).isEqualTo(2);
        client.lane.tryRead(1, client.region, 0, 8, client.at(8));
        client.expect(new User.Broken(2), new User.Connected(2, 2), new User.Completed(2, 1));
    }

    @Test
    void aFailureSaysWhatFailedAndWhatToDo() {
        server.lane.abort(2);
        client.lane.tryRead(7, client.region, 0, 8, server.at(0));
        client.post(() -> client.lane.tryFetchAndAdd(8, server.at(0), 1, UNSIGNALED));

        OperationFailure first = client.failure();
        assertThat(List.<Object>of(first.node(), first.id(), first.operation(), first.status(), first.remedy()))
                .containsExactly(0, 7L, Operation.READ, Status.RETRY_EXC_ERR, OperationFailure.Remedy.REBUILD_LANE);
        assertThat(client.take(2))
                .contains(new User.Broken(0))
                .anyMatch(event ->
                        event instanceof OperationFailure failure && failure.operation() == Operation.FETCH_AND_ADD);
        client.lane.tryDoorbell(9, 0, 0, UNSIGNALED);
        assertThat(client.failure().remedy()).isEqualTo(OperationFailure.Remedy.REBUILD_LANE);
        assertThatThrownBy(() -> client.lane.awaitConnected(Duration.ofMillis(50)))
                .hasMessageContainingAll("[0]", "Call rebuild");
    }

    @Test
    void aBufferReleasedUnderAnOperationIsTheProgramsFault() {
        server.stopPolling();
        for (int i = 0; i < DEPTH; i++) client.lane.tryDoorbell(i, 0, i, SIGNALED);
        client.take(DEPTH);
        client.lane.tryDoorbell(1, 0, 0, UNSIGNALED); // It waits for a receive, and holds up the batch.
        MemorySegment buffer = client.node.allocateBuffer(4096);
        var batch = new ReadBatch();
        for (int i = 0; i < 3 * DEPTH; i++)
            batch.add(i < 2 * DEPTH ? client.region : buffer, 8L * i, 8, server.at(64L * i));
        client.lane.tryRead(2, batch, SIGNALED);
        client.node.release(buffer);
        server.startPolling();

        OperationFailure failure = client.failure();
        assertThat(List.<Object>of(failure.id(), failure.remedy()))
                .containsExactly(2L, OperationFailure.Remedy.FIX_PROGRAM);
        client.expect(new User.Broken(0));
    }

    @Test
    void noOperationFollowsALostOneBeforeTheUserHasHeardOfTheBreak() {
        client.stopPolling();
        server.lane.abort(2);
        rebuild(server, 2);
        client.post(() -> client.lane.tryDoorbell(1, 0, 1, SIGNALED));
        client.startPolling();

        assertThat(client.take(3)).anyMatch(OperationFailure.class::isInstance);
        client.lane.tryDoorbell(2, 0, 2, SIGNALED);
        server.expect(new User.Broken(2), new User.Connected(2, 2), new User.Immediate(2, 2, 0));
    }

    @Test
    void anIdleLaneFindsItsNodeGoneAndRejoinsItsSuccessor() {
        server.stopPolling();
        server.node.close();
        client.expect(new User.Broken(0));
        assertThatThrownBy(() -> client.lane.rebuild(0, Duration.ofMillis(100)))
                .hasMessageContainingAll("did not connect", "[0]");

        MemoryNode node = cluster.await(start(0));
        var successor = new User(bed, node, node.openLane(0));
        byte[] bytes = successor.fill(0, 100, 1);
        client.expect(new User.Connected(0, 2));
        client.lane.tryRead(1, client.region, 0, 100, successor.at(0));

        client.expect(new User.Completed(0, 1));
        assertThat(client.bytes(0, 100)).isEqualTo(bytes);
        assertThat(cluster.await(successor.lane.rebuildAsync(2, Testbed.PATIENCE)))
                .isEqualTo(2);
    }

    @Test
    void dataFlowsWhileTheCoordinatorIsAwayAndARebuildWaitsForItsReturn() {
        cluster.coordinator.close();
        client.lane.tryWrite(1, client.region, 0, 8, other.at(0));
        client.expect(new User.Completed(1, 1));
        client.lane.abort(0);
        CompletableFuture<Long> rebuilt = client.lane.rebuildAsync(0, Testbed.PATIENCE);
        bed.pass(Duration.ofMillis(300));
        assertThat(rebuilt).isNotDone();

        cluster.restartCoordinator();
        assertThat(cluster.await(rebuilt)).isEqualTo(2);
        assertThat(other.events).isEmpty();
    }

    @Test
    void closingGivesUpOnAStalledNodeAlthoughAnotherAnswers() {
        server.stopPolling();
        for (int i = 0; i < DEPTH; i++) client.lane.tryDoorbell(i, 0, i, SIGNALED);
        client.take(DEPTH);
        client.lane.tryDoorbell(1, 0, 0, UNSIGNALED);
        client.stopPolling();
        assertThatThrownBy(client.lane::close).hasMessageContainingAll("[0]", "did not confirm");
        client.lane.poll(client, 1);
        assertThat(client.failure().id()).isOne();

        server.startPolling();
        server.take(DEPTH);
        server.expect(new User.Broken(2));
    }

    @Test
    void aLaneThatIsOpenedAgainIsRejoined() {
        client.stopPolling();
        client.lane.close();
        var again = new User(
                bed,
                client.node,
                client.node.openLane(0, LaneOptions.builder().nodes(List.of(0)).build()));

        again.expect(new User.Connected(0, 2));
        server.expect(new User.Broken(2), new User.Connected(2, 2));
    }
}
