package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Small and poor devices, and the options that reach the device. */
class DeviceLimitsTest {
    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED_WITH_LOSS);
    private final Cluster cluster = new Cluster(bed, Cluster.deployment(1, 1).build());

    @AfterEach
    void close() {
        cluster.close();
    }

    private List<User> connect(IntFunction<SimulatedDeviceOptions.Builder> device, NodeOptions.Builder options) {
        return cluster.connect(
                cluster.joinAll(id -> cluster.start(
                        bed.newContext(
                                Testbed.options(),
                                bed.simulation.newDevice(device.apply(id).build())),
                        cluster.deployment,
                        id,
                        options)),
                LaneOptions.builder());
    }

    private List<User> connect(Map<Limit, Long> limits) {
        return connect(_ -> SimulatedDeviceOptions.builder().limits(limits), Cluster.options());
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 4, 128})
    void whatExceedsAMessageOrAGatherListIsSplitAndEndsAsOne(long depth) {
        List<User> users = connect(Map.of(Limit.MESSAGE_BYTES, 1000L, Limit.PIECES, 3L, Limit.QUEUE_DEPTH, depth));
        User server = users.getFirst();
        User client = users.getLast();
        byte[] bytes = client.fill(0, 50_001, 1);
        var gather = new Gather();
        for (int i = 0; i < 32; i++) gather.add(client.region, 10L * i, 10);

        client.post(() ->
                client.lane.tryWriteWithImmediate(1, client.region, 0, 50_001, server.at(7), 11, Signaling.SIGNALED));
        client.post(() -> client.lane.tryWriteWithImmediate(2, gather, server.at(60_000), 12, Signaling.UNSIGNALED));
        client.post(() -> client.lane.tryRead(3, client.region, 100_000, 50_001, server.at(7)));

        server.expect(new User.Immediate(1, 11, 50_001), new User.Immediate(1, 12, 320));
        client.expect(new User.Completed(0, 1), new User.Completed(0, 3));
        assertThat(client.bytes(100_000, 50_001)).isEqualTo(bytes);
        assertThat(server.bytes(60_000, 320)).isEqualTo(Arrays.copyOf(bytes, 320));

        client.lane.tryWrite(4, client.region, 0, 500_000, server.at(0), Signaling.UNSIGNALED);
        client.lane.abort(0);
        assertThat(client.failure().id()).isEqualTo(4);
        client.expect(new User.Broken(0));
    }

    @Test
    void runningOutOfQueuePairsSaysHowManyAreNeededAndLeaksNone() {
        MemoryNode node = connect(Map.of(Limit.QUEUE_PAIRS, 3L)).getFirst().node;

        assertThatThrownBy(() -> node.openLane(1))
                .hasMessageContainingAll("needs 4 queue pairs", "Deployment.Builder.connect", "LaneOptions.nodes");
        assertThat(node.openLane(1, LaneOptions.builder().nodes(List.of(1)).build())
                        .nodes())
                .containsExactly(1);
    }

    @Test
    void thePathMtuIsTheSmallerOfEachPairAndSmallWritesGoInline() {
        List<User> users = connect(
                id -> SimulatedDeviceOptions.builder().mtu(id == 0 ? Mtu.MTU_512 : Mtu.MTU_4096),
                Cluster.options().inlineBytes(200).flowLabel(77));
        User client = users.getLast();
        var largest = new AtomicInteger();
        bed.simulation.observe(packet -> largest.accumulateAndGet(packet.payloadBytes(), Math::max));
        client.lane.tryWrite(1, client.region, 0, 100_000, GlobalAddress.of(0, 0), Signaling.UNSIGNALED);
        byte[] small = client.fill(200_000, 200, 1);
        client.lane.tryWrite(2, client.region, 200_000, 200, GlobalAddress.of(0, 200_000));
        client.fill(200_000, 200, 2); // Only an inline write has copied its bytes by now.

        client.expect(new User.Completed(0, 2));
        assertThat(largest).hasValue(512);
        assertThat(users.getFirst().bytes(200_000, 200)).isEqualTo(small);
        assertThat(client.lane
                        .state
                        .peers
                        .getFirst()
                        .connection
                        .pair
                        .attributes()
                        .route()
                        .flowLabel())
                .isEqualTo(77);
    }

    @Test
    void aDeviceWithoutAtomicsDoesAllTheRest() {
        User client = connect(
                        _ -> SimulatedDeviceOptions.builder().lacking(Set.of(Capability.ATOMICS)), Cluster.options())
                .getLast();

        assertThatThrownBy(() -> client.lane.tryFetchAndAdd(1, GlobalAddress.of(0, 0), 1, Signaling.SIGNALED))
                .hasMessageContaining("no atomics");
        client.lane.tryRead(2, client.region, 0, 8, GlobalAddress.of(0, 0));
        client.expect(new User.Completed(0, 2));
    }

    @Test
    void aRegionOfTheUsersMayStartAtAnyOffset() {
        long base = 1L << 40;
        MemorySegment own = Arena.ofAuto().allocate(4096, 8);
        List<User> users = cluster.connect(
                cluster.joinAll(id -> cluster.start(
                        bed.newContext(),
                        cluster.deployment,
                        id,
                        id == 0 ? Cluster.options().region(own).baseOffset(base) : Cluster.options())),
                LaneOptions.builder());
        MemoryNode server = users.getFirst().node;
        User client = users.getLast();
        long address = server.addressOf(own.asSlice(4088));

        client.lane.tryFetchAndAdd(1, address, 9, Signaling.SIGNALED);
        client.expect(new User.Atomic(0, 1, 0));
        assertThat(address).isEqualTo(GlobalAddress.of(0, base + 4088));
        assertThat(server.segmentAt(address, 8).get(JAVA_LONG, 0))
                .isEqualTo(own.get(JAVA_LONG, 4088))
                .isEqualTo(9);
        assertThatThrownBy(() -> client.lane.tryRead(2, client.region, 0, 8, GlobalAddress.of(0, base - 8)))
                .isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> server.segmentAt(address, 9)).isInstanceOf(IndexOutOfBoundsException.class);
        assertThatThrownBy(() -> server.addressOf(client.region)).hasMessageContaining("no global address");
    }

    @Test
    void aNodeThatLackedAQueuePairForARebuildAnswersOnceItHasOne() throws InterruptedException {
        List<User> users = connect(
                id -> SimulatedDeviceOptions.builder().limits(Map.of(Limit.QUEUE_PAIRS, id == 0 ? 3L : 9L)),
                Cluster.options());
        Lane spare = users.getFirst()
                .node
                .openLane(1, LaneOptions.builder().nodes(List.of(0)).build());
        Lane lane = users.getLast().lane;
        lane.abort(0);
        assertThatThrownBy(() -> lane.rebuild(0, Duration.ofSeconds(3))).hasMessageContaining("not answered");

        spare.close();
        assertThat(lane.rebuild(0, Duration.ofSeconds(3))).isEqualTo(2);
    }
}
