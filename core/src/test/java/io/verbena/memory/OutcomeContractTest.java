package io.verbena.memory;

import static io.verbena.memory.Outcome.DONE;
import static io.verbena.memory.Outcome.FULL;
import static io.verbena.memory.Outcome.PENDING;
import static io.verbena.memory.Signaling.SIGNALED;
import static io.verbena.memory.Signaling.UNSIGNALED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The calls that answer an {@link Outcome}: done on {@code shm}, pending elsewhere, and the same in effect. */
class OutcomeContractTest extends Contract {
    private Lane lane;

    private boolean isDirect() {
        return kind == Testbed.Kind.SHM;
    }

    @BeforeEach
    void mapRegions() {
        lane = client.lane;
        if (!isDirect()) return;
        for (User owner : List.of(server, other, client)) client.awaitDirectAccess(owner.at(0));
    }

    private void assertSucceeds(Outcome outcome, User owner, long id) {
        assertThat(outcome).isEqualTo(isDirect() ? DONE : PENDING);
        if (outcome == PENDING) client.expect(new User.Completed(owner.node.id(), id));
    }

    private void assertFinds(Outcome outcome, long id, long oldValue) {
        assertThat(outcome).isEqualTo(isDirect() ? DONE : PENDING);
        if (outcome == DONE) {
            assertThat(lane.oldValue()).isEqualTo(oldValue);
        } else {
            assertThatThrownBy(lane::oldValue).hasMessageContaining("onAtomic");
            client.expect(new User.Atomic(0, id, oldValue));
        }
    }

    private long counter(String name) {
        return lane.counters().get(name);
    }

    @Test
    void putsAndGetsOfAnySizeMoveExactlyTheirBytesAndHaveAnEventOnlyIfPending() {
        server.stopPolling();
        for (int size : List.of(0, 1, 7, 8, 9, 16, 17, 64, 4097, 300_000)) {
            byte[] bytes = client.fill(3, size, size);

            assertSucceeds(lane.put(1, client.region, 3, size, server.at(11)), server, 1);
            assertThat(server.bytes(11, size)).isEqualTo(bytes);
            assertSucceeds(lane.get(2, client.region, 500_001, size, server.at(11)), server, 2);

            assertThat(client.bytes(500_001, size)).isEqualTo(bytes);
            assertThat(server.bytes(11L + size, 8)).containsOnly(0);
            assertThat(client.bytes(500_001L + size, 8)).containsOnly(0);
        }
        bed.pass(Duration.ofMillis(20));
        assertThat(client.events).isEmpty();
    }

    @Test
    void eachNodeHasItsOwnBytesAndANodeReachesItself() {
        for (User owner : List.of(server, other, client)) {
            byte[] bytes = client.fill(0, 100, owner.node.id());
            assertSucceeds(lane.put(1, client.region, 0, 100, owner.at(8000)), owner, 1);
            assertThat(owner.bytes(8000, 100)).isEqualTo(bytes);
        }
        assertThat(server.bytes(8000, 100)).isNotEqualTo(other.bytes(8000, 100));
    }

    @Test
    void atomicsGiveTheOldValue() {
        assertThatThrownBy(lane::oldValue).isInstanceOf(IllegalStateException.class);
        server.region.set(JAVA_LONG, 64, -5);

        assertFinds(lane.fetchAndAdd(1, server.at(64), 12), 1, -5);
        assertFinds(lane.compareAndSwap(2, server.at(64), 8, 100), 2, 7);
        assertFinds(lane.compareAndSwap(3, server.at(64), 7, Long.MIN_VALUE), 3, 7);

        assertThat(server.region.get(JAVA_LONG, 64)).isEqualTo(Long.MIN_VALUE);
    }

    @Test
    void theCountersHaveEveryOperationOnce() {
        long accepted = counter("operations.accepted");
        long done = counter("operations.done_in_call");
        long bytes = counter("bytes.accepted");

        assertSucceeds(lane.put(1, client.region, 0, 100, server.at(8)), server, 1);
        assertSucceeds(lane.get(2, client.region, 0, 20, server.at(8)), server, 2);
        assertFinds(lane.fetchAndAdd(3, server.at(0), 1), 3, 0);

        assertThat(counter("operations.accepted") - accepted).isEqualTo(3);
        assertThat(counter("operations.done_in_call") - done).isEqualTo(isDirect() ? 3 : 0);
        assertThat(counter("bytes.accepted") - bytes).isEqualTo(128);
    }

    @Test
    void operationsWaitBehindAPendingOneUntilTheLaneIsFullAndRunInOrder() {
        server.stopPolling();
        for (int i = 0; i < DEPTH; i++) lane.tryDoorbell(i, 0, i, SIGNALED);
        client.take(DEPTH);
        lane.tryDoorbell(0, 0, 0, UNSIGNALED); // It waits for a receive.

        for (int i = 1; i < DEPTH; i++)
            assertThat(lane.fetchAndAdd(i, server.at(0), 1)).isEqualTo(PENDING);
        assertThat(lane.fetchAndAdd(99, server.at(0), 1)).isEqualTo(FULL);
        assertThat(lane.compareAndSwap(99, server.at(8), 0, 1)).isEqualTo(FULL);
        assertThat(lane.get(99, client.region, 0, 8, server.at(0))).isEqualTo(FULL);
        assertThat(lane.put(99, client.region, 0, 8, server.at(0))).isEqualTo(FULL);
        assertThat(counter("operations.back_pressured")).isEqualTo(4);
        assertThat(server.bytes(0, 16)).containsOnly(0);
        assertSucceeds(lane.get(1, client.region, 0, 8, other.at(0)), other, 1);

        server.startPolling();
        for (int i = 1; i < DEPTH; i++) client.expect(new User.Atomic(0, i, i - 1));
        assertFinds(lane.fetchAndAdd(DEPTH, server.at(0), 1), DEPTH, DEPTH - 1);
    }

    @Test
    void anUnsignalledWriteIsConfirmedBeforeAnyOperationIsDone() {
        byte[] bytes = client.fill(0, 5000, 1);
        lane.tryWrite(1, client.region, 0, 5000, server.at(0), UNSIGNALED);

        assertThat(lane.get(2, client.region, 8000, 5000, server.at(0))).isEqualTo(PENDING);

        client.expect(new User.Completed(0, 2));
        assertThat(client.bytes(8000, 5000)).isEqualTo(bytes);
        assertSucceeds(lane.get(3, client.region, 8000, 8, server.at(0)), server, 3);
    }

    @Test
    void whatIsOutsideOrUnregisteredIsRefusedBeforeAnythingIsDone() {
        long end = server.region.byteSize();
        long accepted = counter("operations.accepted");
        client.fill(0, 16, 1);
        MemorySegment released = client.node.allocateBuffer(64);
        client.node.release(released);

        assertThatThrownBy(() -> lane.put(1, client.region, 0, 16, server.at(end - 15)))
                .isInstanceOf(IndexOutOfBoundsException.class)
                .hasMessageContaining("node 0's region");
        assertThatThrownBy(() -> lane.get(1, client.region, 0, 1, server.at(GlobalAddress.MAX_OFFSET)))
                .hasMessageContaining("node 0's region");
        assertThatThrownBy(() -> lane.fetchAndAdd(1, server.at(end), 1)).hasMessageContaining("node 0's region");
        for (long[] range : new long[][] {{-1, 16}, {0, -1}, {end - 15, 16}, {8, Long.MAX_VALUE}}) {
            assertThatThrownBy(() -> lane.get(1, client.region, range[0], range[1], server.at(0)))
                    .isInstanceOf(IndexOutOfBoundsException.class);
        }
        assertThatThrownBy(() -> lane.put(1, Arena.ofAuto().allocate(64), 0, 8, server.at(0)))
                .hasMessageContaining("registered");
        assertThatThrownBy(() -> lane.get(1, MemorySegment.ofArray(new byte[8]), 0, 8, server.at(0)))
                .hasMessageContaining("registered");
        assertThatThrownBy(() -> lane.get(1, released, 0, 8, server.at(0))).hasMessageContaining("freed");
        assertThatThrownBy(() -> lane.get(1, client.region.asReadOnly(), 0, 8, server.at(0)))
                .hasMessageContaining("read-only");
        assertThatThrownBy(() -> lane.compareAndSwap(1, server.at(4), 0, 1)).hasMessageContaining("aligned");
        assertThatThrownBy(() -> lane.fetchAndAdd(1, GlobalAddress.of(GlobalAddress.MAX_NODE, 0), 1))
                .hasMessageContaining("does not reach node 65535");

        assertThat(counter("operations.accepted")).isEqualTo(accepted);
        assertThat(server.bytes(0, end)).containsOnly(0);
        assertSucceeds(lane.put(2, client.region, 0, 16, server.at(end - 16)), server, 2);
    }

    @Test
    void aClosedLaneOrNodeThrows() {
        client.stopPolling();

        lane.close();

        assertThatThrownBy(() -> lane.put(1, client.region, 0, 8, server.at(0))).hasMessage("This lane is closed.");
        assertThatThrownBy(() -> lane.fetchAndAdd(1, server.at(0), 1)).hasMessage("This lane is closed.");
        client.node.close();
        assertThatThrownBy(() -> lane.get(1, client.region, 0, 8, server.at(0))).hasMessage("This node is closed.");
        assertThatThrownBy(() -> lane.fetchAndAdd(1, server.at(0), 1)).hasMessage("This lane is closed.");
    }

    @Test
    void aPutFailsAndWritesNothingOnceTheOwnerHasAbortedTheLane() {
        client.fill(0, 8, 1);
        server.lane.abort(2);

        client.post(() -> isPending(lane.put(7, client.region, 0, 8, server.at(0))));

        assertFailsAndBreaks(7, Operation.WRITE);
        assertThat(server.bytes(0, 8)).containsOnly(0);
    }

    @Test
    void aGetFailsOnceTheOwnerHasClosedItsNode() {
        server.stopPolling();
        server.node.abort();

        client.post(() -> isPending(lane.get(7, client.region, 0, 8, GlobalAddress.of(0, 0))));

        assertFailsAndBreaks(7, Operation.READ);
    }

    @Test
    void nothingIsDoneBeforeTheUserHasHeardOfABreakAndThenTheNewGenerationIs() throws InterruptedException {
        client.stopPolling();
        server.lane.abort(2);
        server.lane.rebuild(2, Testbed.PATIENCE);

        client.post(() -> isPending(lane.fetchAndAdd(1, server.at(0), 1)));
        assertThatThrownBy(lane::oldValue).isInstanceOf(IllegalStateException.class);

        client.startPolling();
        assertThat(client.take(3)).contains(new User.Broken(0), new User.Connected(0, 2));
        assertThat(counter("operations.failed")).isOne();
        assertFinds(lane.fetchAndAdd(2, server.at(0), 1), 2, 0);
    }

    @Test
    void theFirstOperationAfterARebuildTakesTheNewConnection() throws InterruptedException {
        lane.abort(0);
        lane.rebuild(0, Testbed.PATIENCE);
        client.expect(new User.Broken(0), new User.Connected(0, 2));

        assertSucceeds(lane.get(1, client.region, 0, 8, server.at(0)), server, 1);
    }

    private static boolean isPending(Outcome outcome) {
        assertThat(outcome).isNotEqualTo(DONE);
        return outcome == PENDING;
    }

    private void assertFailsAndBreaks(long id, Operation operation) {
        assertThat(client.take(2))
                .contains(new User.Broken(0))
                .anyMatch(event -> event instanceof OperationFailure failure
                        && failure.id() == id
                        && failure.operation() == operation);
    }
}
