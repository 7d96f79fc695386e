package io.verbena.memory;

import static io.verbena.memory.Signaling.SIGNALED;
import static io.verbena.memory.Signaling.UNSIGNALED;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** How lanes and nodes end, on purpose or not. */
class ClosingContractTest extends Contract {
    /** Leaves the server with a full queue of immediates that the client counts as delivered. */
    private void fillServer() {
        server.stopPolling();
        for (int i = 0; i < DEPTH; i++) client.lane.tryDoorbell(i, 0, i, SIGNALED);
        assertThat(client.take(DEPTH)).allMatch(User.Completed.class::isInstance);
    }

    private void assertServerHasHeardAll() {
        assertThat(server.events)
                .containsExactlyElementsOf(IntStream.range(0, DEPTH)
                        .mapToObj(value -> new User.Immediate(2, value, 0))
                        .toList());
    }

    @Test
    void acknowledgedImmediatesCanBePolledAfterClose() {
        fillServer();
        server.lane.close();

        assertThat(server.lane.poll(server, 2 * DEPTH)).isEqualTo(DEPTH);
        assertServerHasHeardAll();
        assertThatThrownBy(() -> server.lane.poll(server, 1)).hasMessageContaining("closed");
    }

    @Test
    void closingWithAHandlerHandsOverEveryAcknowledgedImmediateAndAcknowledgesNoMore() {
        fillServer();
        client.lane.tryDoorbell(99, 0, 99, SIGNALED);
        server.lane.close(server);

        assertServerHasHeardAll();
        assertThat(client.failure().id()).isEqualTo(99);
    }

    @Test
    void aNodeThatCannotDeliverSaysSoAndClosesAllTheSame() {
        fillServer();
        client.stopPolling();
        client.lane.tryDoorbell(99, 0, 99, UNSIGNALED);

        Thread.currentThread().interrupt();
        assertThatThrownBy(client.node::close).hasMessageContainingAll("[0]", "did not confirm");
        assertThat(Thread.interrupted()).isTrue();
        assertThatThrownBy(() -> client.node.allocateBuffer(8)).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void whatTheUserHasAbortedDoesNotMakeALaterCloseThrow() throws InterruptedException {
        fillServer();
        client.stopPolling();
        client.lane.tryDoorbell(99, 0, 99, UNSIGNALED);
        client.lane.abort(0);
        client.lane.rebuild(0, Testbed.PATIENCE);
        client.lane.close();

        client.lane.poll(client, 1);
        assertThat(client.failure().id()).isEqualTo(99);
    }

    @Test
    void unsignalledOperationsThatHaveArrivedDoNotFailWhenThePeerClosesFirst() {
        client.stopPolling();
        client.lane.tryWrite(1, client.region, 0, 8, server.at(0), UNSIGNALED);
        client.lane.tryDoorbell(2, 0, 7, UNSIGNALED);
        server.expect(new User.Immediate(2, 7, 0));
        server.stopPolling();
        server.node.close();

        client.lane.close();
    }

    /** Leaves a break and two failures for the client's polls. */
    private void failTwoOperations() {
        client.stopPolling();
        client.lane.abort(0);
        for (long id : new long[] {1, 2}) client.post(() -> client.lane.tryDoorbell(id, 0, 0, UNSIGNALED));
    }

    @Test
    void aFailureThatAPollsLimitHasLeftUntoldMakesCloseThrow() {
        failTwoOperations();
        client.lane.poll(client, 1);
        client.expect(new User.Broken(0));

        assertThatThrownBy(client.lane::close).hasMessageContainingAll("[0]", "did not confirm");
    }

    @Test
    void closingOnHearingOfTheFirstFailureDoesNotThrow() {
        failTwoOperations();
        client.lane.poll(client, 2);
        assertThat(client.events).last().isInstanceOf(OperationFailure.class);

        client.lane.close();
    }

    @Test
    void afterAnAbortNoBufferIsUsedAndEachOperationHasItsResult() {
        fillServer();
        client.stopPolling();
        MemorySegment buffer = client.node.allocateBuffer(4096);
        server.fill(0, 4096, 1);
        client.lane.tryDoorbell(1, 0, 0, UNSIGNALED); // It waits for a receive, and holds up the others.
        client.lane.tryRead(2, buffer, 0, 2048, server.at(0));
        client.lane.tryWrite(3, buffer, 2048, 2048, server.at(8192));
        client.lane.abort();

        buffer.fill((byte) 7);
        client.lane.close(client);
        assertThat(client.events).map(event -> ((OperationFailure) event).id()).containsExactly(1L, 2L, 3L);
        server.startPolling();
        bed.until(() -> server.events.contains(new User.Broken(2)));
        assertThat(buffer.toArray(JAVA_BYTE)).containsOnly(7);
        assertThat(server.bytes(8192, 2048)).containsOnly(0);
    }

    @Test
    void anErrorOnTheNodesThreadBreaksItsLanesAtBothEnds() {
        // A simulation has no thread, and gives the test whatever a task throws.
        var error = new OutOfMemoryError("thrown by the test");
        client.lane.state.resources.background().execute(() -> {
            throw error;
        });
        if (kind.isSimulated()) {
            assertThatThrownBy(() -> bed.until(() -> false)).isSameAs(error);
            return;
        }

        assertThat(client.take(3)).containsOnly(new User.Broken(0), new User.Broken(1), new User.Broken(2));
        RdmaException failure = client.node.failure().orElseThrow();
        assertThat(failure).hasMessageContaining("has broken").hasCause(error);
        CompletableFuture<Long> rebuilt = client.lane.rebuildAsync(0, Testbed.PATIENCE);
        assertThatThrownBy(() -> cluster.await(rebuilt)).hasMessageContaining("has broken");
        server.expect(new User.Broken(2));
    }
}
