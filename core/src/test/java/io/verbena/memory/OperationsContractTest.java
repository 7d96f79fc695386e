package io.verbena.memory;

import static io.verbena.memory.Signaling.SIGNALED;
import static io.verbena.memory.Signaling.UNSIGNALED;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class OperationsContractTest extends Contract {
    @Test
    void writesAndReadsOfAnySizeNeedNoThreadOfTheOwner() {
        server.stopPolling();
        for (int size : List.of(0, 1, 64, 65, 4097, 300_000)) {
            byte[] bytes = client.fill(3, size, size);
            client.post(() -> client.lane.tryWrite(1, client.region, 3, size, server.at(11), UNSIGNALED));
            client.post(() -> client.lane.tryRead(2, client.region, 500_001, size, server.at(11)));

            client.expect(new User.Completed(0, 2));
            assertThat(server.bytes(11, size)).isEqualTo(bytes);
            assertThat(client.bytes(500_001, size)).isEqualTo(bytes);
        }
    }

    @Test
    void aNodeCountsWhatItsOwnLanesDidEvenWhenTheyHaveClosed() {
        client.lane.tryRead(1, client.region, 0, 16, server.at(0));
        client.expect(new User.Completed(0, 1));
        client.stopPolling();

        client.lane.close();

        assertThat(client.node.counters().get("bytes.accepted")).isEqualTo(16);
        assertThat(server.node.counters().get("bytes.accepted")).isZero();
    }

    @Test
    void aNodeReachesItself() {
        byte[] bytes = client.fill(0, 5000, 1);
        client.lane.tryWriteWithImmediate(1, client.region, 0, 5000, client.at(8000), 7, UNSIGNALED);

        client.expect(new User.Immediate(2, 7, 5000));
        assertThat(client.bytes(8000, 5000)).isEqualTo(bytes);
    }

    @Test
    void aGatheredWritePutsThirtyTwoPiecesInARowAndSkipsEmptyOnes() {
        byte[] source = client.fill(0, 64_000, 1);
        var gather = new Gather();
        var expected = new ByteArrayOutputStream();
        for (int i = Gather.MAX_PIECES; i > 0; i--) {
            gather.add(client.region, 1000L * i, 7L * i).add(client.region, 0, 0);
            expected.write(source, 1000 * i, 7 * i);
        }
        assertThatThrownBy(() -> gather.add(client.region, 0, 1)).hasMessageContaining("32 pieces");

        client.lane.tryWriteWithImmediate(1, gather, server.at(5), -9, SIGNALED);
        client.post(() -> client.lane.tryWrite(2, gather.clear(), server.at(0), SIGNALED));

        server.expect(new User.Immediate(2, -9, expected.size()));
        client.expect(new User.Completed(0, 1), new User.Completed(0, 2));
        assertThat(server.bytes(5, expected.size())).isEqualTo(expected.toByteArray());
    }

    @Test
    void aBatchOfMoreReadsThanTheQueueHoldsEndsAsOne() {
        byte[] table = server.fill(0, 200_000, 1);
        var batch = new ReadBatch();
        for (int row = 0; row < 20 * DEPTH; row++)
            batch.add(client.region, 100L * row, 100, server.at(row * 7919L % 1999 * 100));
        assertThatThrownBy(() -> batch.add(client.region, 0, 1, other.at(0))).hasMessageContaining("one for each node");

        client.lane.tryRead(1, batch, SIGNALED);
        batch.clear();
        client.post(() -> client.lane.tryDoorbell(2, 0, 0, SIGNALED));

        client.expect(new User.Completed(0, 1), new User.Completed(0, 2));
        for (int row = 0; row < 20 * DEPTH; row++) {
            int from = row * 7919 % 1999 * 100;
            assertThat(client.bytes(100L * row, 100)).isEqualTo(Arrays.copyOfRange(table, from, from + 100));
        }
    }

    @Test
    void atomicsReturnTheOldValueAndCountOnceFromManyNodes() {
        client.lane.tryCompareAndSwap(1, server.at(8), 1, 5, SIGNALED);
        client.lane.tryCompareAndSwap(2, server.at(8), 0, 40, SIGNALED);
        client.lane.tryFetchAndAdd(3, server.at(8), 2, SIGNALED);
        client.expect(new User.Atomic(0, 1, 0), new User.Atomic(0, 2, 0), new User.Atomic(0, 3, 40));

        for (int i = 1; i <= 100; i++) {
            Signaling signaling = i == 100 ? SIGNALED : UNSIGNALED;
            for (User user : List.of(client, other, server))
                user.post(() -> user.lane.tryFetchAndAdd(4, server.at(8), 1, signaling));
        }
        List.of(client, other, server).forEach(user -> user.take(1));
        assertThat(server.region.get(JAVA_LONG, 8)).isEqualTo(342);
    }

    @Test
    void anImmediateComesOnlyAfterTheEarlierWritesAreVisibleAndItsReceiveIsPostedAgain() {
        server.stopPolling();
        List<Integer> seen = new ArrayList<>();
        LaneHandler checker = new LaneHandler() {
            @Override
            public void onImmediate(int node, int value, long length) {
                assertThat(List.<Object>of(node, length)).containsExactly(2, 0L);
                assertThat(server.bytes(5000L * value, 5000)).isEqualTo(client.bytes(5000L * value, 5000));
                seen.add(value);
            }
        };
        bed.keepPolling(() -> server.lane.poll(checker, 3), server.lane::join);
        client.fill(0, 5000 * 10 * DEPTH, 1);

        for (int i = 0; i < 10 * DEPTH; i++) {
            int value = i;
            client.post(() ->
                    client.lane.tryWrite(0, client.region, 5000L * value, 5000, server.at(5000L * value), UNSIGNALED));
            client.post(() -> client.lane.tryDoorbell(0, 0, value, UNSIGNALED));
        }
        bed.until(() -> seen.size() == 10 * DEPTH);
        assertThat(seen).isSorted().doesNotHaveDuplicates();
    }

    @Test
    void unsignalledWorkFlowsWithoutAPollAndCloseSeesItThrough() {
        client.stopPolling();
        byte[] bytes = client.fill(0, 8 * 20 * DEPTH, 1);
        for (long offset = 0, deadline = bed.poller.nanoTime() + Testbed.PATIENCE.toNanos();
                offset < bytes.length && bed.poller.nanoTime() < deadline; ) {
            if (client.lane.tryWrite(0, client.region, offset, 8, server.at(offset), UNSIGNALED)) offset += 8;
        }
        client.lane.close();

        assertThat(server.bytes(0, bytes.length)).isEqualTo(bytes);
        assertThatThrownBy(() -> client.lane.tryDoorbell(0, 0, 0, SIGNALED)).hasMessageContaining("closed");
        assertThatThrownBy(() -> client.lane.poll(client, 1)).hasMessageContaining("closed");
    }

    @Test
    void aNodeThatDoesNotPollHoldsBackOnlyTheImmediatesForIt() {
        server.stopPolling();
        int sent = 0;
        for (int round = 0; round < 5; round++) {
            while (sent < 10 * DEPTH && client.lane.tryDoorbell(sent, 0, sent, UNSIGNALED)) sent++;
            bed.pass(Duration.ofMillis(20));
        }
        assertThat(sent).isBetween(DEPTH, 2 * DEPTH);
        client.lane.tryRead(1, client.region, 0, 8, other.at(0));
        client.expect(new User.Completed(1, 1));

        server.startPolling();
        assertThat(server.take(sent).getLast()).isEqualTo(new User.Immediate(2, sent - 1, 0));
    }

    @Test
    void awaitSleepsUntilAnEventOrRoomOrItsTimeout() throws InterruptedException {
        client.stopPolling();
        assertThat(client.lane.await(client, 8, Duration.ofMillis(20))).isZero();

        for (int i = 0; i < 5 * DEPTH; i++) {
            while (!client.lane.tryRead(i, client.region, 0, 20_000, server.at(0), UNSIGNALED))
                assertThat(client.lane.await(client, 8, Duration.ofDays(1))).isZero();
        }
        other.lane.tryDoorbell(0, 2, 5, UNSIGNALED);
        while (client.events.isEmpty()) client.lane.await(client, 8, Duration.ofDays(1));
        client.expect(new User.Immediate(1, 5, 0));
        // These have unconfirmed operations, which need their targets.
        other.stopPolling();
        other.lane.close();
        client.lane.close();
    }

    @Test
    void whatIsOutsideOrUnregisteredIsRefusedBeforeAnythingIsSent() {
        Lane lane = client.lane;
        long end = server.region.byteSize();
        client.fill(0, 16, 1);
        MemorySegment unregistered = Arena.ofAuto().allocate(64);

        assertThatThrownBy(() -> lane.tryWrite(1, client.region, 0, 16, server.at(end - 15)))
                .isInstanceOf(IndexOutOfBoundsException.class)
                .hasMessageContaining("node 0's region");
        assertThatThrownBy(() -> lane.tryWrite(1, client.region, -1, 16, server.at(0)))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> lane.tryWrite(1, unregistered, 0, 8, server.at(0)))
                .hasMessageContaining("registered");
        assertThatThrownBy(() -> lane.tryWrite(1, MemorySegment.ofArray(new byte[8]), 0, 8, server.at(0)))
                .hasMessageContaining("registered");
        assertThatThrownBy(() -> lane.tryWrite(
                        1, new Gather().add(client.region, 0, 16).add(unregistered), server.at(0), SIGNALED))
                .hasMessageContaining("registered");
        assertThatThrownBy(() -> lane.tryRead(1, client.region.asReadOnly(), 0, 8, server.at(0)))
                .hasMessageContaining("read-only");
        assertThatThrownBy(() -> lane.tryRead(
                        1,
                        new ReadBatch().add(client.region, 0, 8, server.at(0)).add(client.region, 8, 8, server.at(end)),
                        SIGNALED))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> lane.tryFetchAndAdd(1, server.at(4), 1, SIGNALED))
                .hasMessageContaining("aligned");
        assertThatThrownBy(() -> lane.tryDoorbell(1, 3, 0, SIGNALED)).hasMessageContaining("does not reach node 3");

        lane.tryRead(2, client.region, 16, 16, server.at(0));
        client.expect(new User.Completed(0, 2));
        assertThat(client.bytes(16, 16)).containsOnly(0);
        assertThat(lane.counters().get("operations.accepted")).isOne();
    }

    @Test
    void localBuffersAreFoundByAddressAndRegisteredOnce() {
        byte[] bytes = server.fill(0, 100, 1);
        try (Arena arena = Arena.ofShared()) {
            MemorySegment whole = arena.allocate(8192);
            assertThat(client.node.register(whole.asSlice(1000, 1000))).isTrue();
            assertThat(client.node.register(whole)).isTrue();
            assertThat(client.node.register(whole.asSlice(4000, 100))).isFalse();
            assertThat(client.node.register(client.region.asSlice(8, 8))).isFalse();

            client.lane.tryRead(1, whole.asSlice(1950), 0, 100, server.at(0));
            client.expect(new User.Completed(0, 1));
            assertThat(whole.asSlice(1950, 100).toArray(JAVA_BYTE)).isEqualTo(bytes);
            assertThatThrownBy(arena::close).isInstanceOf(IllegalStateException.class);

            assertThat(client.node.release(whole)).isTrue();
            assertThatThrownBy(() -> client.lane.tryRead(2, whole, 1950, 100, server.at(0)))
                    .hasMessageContaining("registered");
            client.lane.tryRead(3, whole, 1900, 100, server.at(0));
            client.expect(new User.Completed(0, 3));
            assertThat(client.node.release(whole.asSlice(1000, 1000))).isTrue();
        }
        assertThat(client.node.release(client.region)).isFalse();
    }

    @Test
    void aLaneTalksOnlyToTheLaneThatItNames() throws InterruptedException {
        var near = new User(
                bed,
                client.node,
                client.node.openLane(
                        1, LaneOptions.builder().remoteLane(7).nodes(List.of(0)).build()));
        var far = new User(
                bed,
                server.node,
                server.node.openLane(
                        7, LaneOptions.builder().remoteLane(1).nodes(List.of(2)).build()));
        near.lane.awaitConnected(Testbed.PATIENCE);
        near.lane.tryDoorbell(1, 0, 42, UNSIGNALED);

        far.expect(new User.Connected(2, 1), new User.Immediate(2, 42, 0));
        assertThat(server.events).isEmpty();
        assertThatThrownBy(() -> client.node.openLane(1)).hasMessageContaining("open already");
        Lane stray = client.node.openLane(
                2, LaneOptions.builder().remoteLane(7).nodes(List.of(0)).build());
        assertThatThrownBy(() -> stray.awaitConnected(Testbed.PATIENCE))
                .hasMessageContainingAll("lane 7's partner", "'lane 1'", "'lane 2'");
    }

    @Test
    void aPeerReachesTheRegionAndNoLocalBuffer() {
        NodeResources resources = server.lane.state.resources;
        MemorySegment allocated = server.node.allocateBuffer(4096);
        try (Lease lease = server.node.context().lease(4096)) {
            server.node.register(lease.segment());
            for (MemorySegment local : List.of(allocated, lease.segment())) {
                assertThat(resources
                                .buffers
                                .newFinder(true)
                                .find(local, 0, 1)
                                .region
                                .access())
                        .containsOnly(Access.LOCAL_WRITE);
            }
            server.node.release(lease.segment());
        }
        assertThat(resources.domain).as("the pool's keys do not work on a lane").isNotSameAs(resources.adapter.domain);
        assertThat(client.lane.state.byNode[0].connection.remote.size()).isEqualTo(server.region.byteSize());
    }
}
