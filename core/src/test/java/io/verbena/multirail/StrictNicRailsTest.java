package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairState;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.sim.StrictNic;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Rails on NICs whose control calls are slow, and the keys that buffers get there. No poll may stall. */
class StrictNicRailsTest {
    private final Simulation simulation = Simulation.withSeed(1);
    private TwoHosts hosts;

    private TwoHosts open(int devices, SimulatedDeviceOptions options) {
        hosts = new TwoHosts(simulation, devices, devices, options, RecordingEndpoint.options());
        return hosts;
    }

    @AfterEach
    void noPollHasStalled() {
        try (TwoHosts _ = hosts) {
            assertThat(Duration.ofNanos(hosts.bed.longestPollNanos)).isLessThanOrEqualTo(Duration.ofMillis(10));
        }
    }

    @ParameterizedTest
    @CsvSource({"CONNECTX, false", "CONNECTX, true", "BROADCOM, true", "INTEL, false", "RC_ALONE, true"})
    void eightIsolatedRailsAllComeUp(StrictNic nic, boolean isLimited) {
        open(8, isLimited ? nic.options().build() : nic.withoutLockLimit());
        for (int near = 0; near < 8; near++) {
            for (int far = 0; far < 8; far++) {
                if (near != far) simulation.cut(hosts.nearDevices.get(near), hosts.farDevices.get(far));
            }
        }

        hosts.connect().bed.pass(Duration.ofSeconds(1));
        hosts.transfer(32, 200_000);
        for (int round = 0; round < 3; round++) hosts.transfer(4, 1 << 20);

        assertThat(hosts.there.rails())
                .hasSize(8)
                .allMatch(rail -> rail.counters().get("chunks.acknowledged") > 0);
        assertThat(hosts.nearDevices).allMatch(device -> device.counters().get("kernel.neighbour_timeouts") > 0);
    }

    @ParameterizedTest
    @EnumSource
    void aRailWhosePortGoesDownIsLeftAndThenTakenBack(StrictNic nic) {
        open(2, nic.withoutLockLimit()).connect();
        Rail second = hosts.there.rails().stream()
                .filter(rail -> rail.remoteIndex == 1)
                .findFirst()
                .orElseThrow();

        simulation.setPortUp(hosts.farDevices.getLast(), false);
        hosts.transfer(32, 200_000);
        hosts.bed.pass(Duration.ofSeconds(20));
        assertThat(second.isUp()).isFalse();
        simulation.setPortUp(hosts.farDevices.getLast(), true);

        hosts.bed.until(second::isUp);
        long before = second.counters().get("chunks.acknowledged");
        hosts.transfer(32, 200_000);
        assertThat(second.counters().get("chunks.acknowledged")).isGreaterThan(before);
    }

    @ParameterizedTest
    @EnumSource
    void chunksAreWrittenThroughWindowsWhereTheNicHasThemAndOtherwiseSent(StrictNic nic) {
        open(1, nic.withoutLockLimit()).connect();
        var writes = new AtomicInteger();
        simulation.observe(packet -> writes.addAndGet(packet.kind().startsWith("WRITE") ? 1 : 0));

        hosts.transfer(10, 40_960);

        boolean hasWindows = hosts.farDevices.getFirst().supports(Capability.MEMORY_WINDOWS);
        assertThat(writes).hasValue(hasWindows ? 100 : 0);
        assertThat(hosts.back.rails().getFirst().counters().get("windows.bound"))
                .isEqualTo(hasWindows ? 10 : 0);
    }

    @Test
    void postedReceivesTakeNoneOfTheLockedMemoryThatASendNeeds() {
        open(1, StrictNic.CONNECTX.options().build()).connect();
        for (int id = 100; id < 108; id++) hosts.near.post(hosts.there, id, 1 << 20);
        hosts.bed.pass(Duration.ofMillis(100));

        hosts.transfer(1, 1 << 20);

        assertThat(hosts.near.received).as("the receives that have ended").isEmpty();
    }

    @Test
    void theNumberOfAUcPairWithWindowsIsKeptWhileLateWritesMayCome() {
        open(1, StrictNic.CONNECTX.withoutLockLimit()).connect();
        hosts.transfer(4, 40_000);
        Rail rail = hosts.back.rails().getFirst();
        ConnectedQueuePair old = rail.handshake.dataPairs[0].pair;

        rail.handshake.onBroken("the test says so");

        hosts.bed.pass(Duration.ofMillis(1900));
        assertThat(old.state()).isEqualTo(QueuePairState.ERROR);
        hosts.bed.pass(Duration.ofMillis(200));
        assertThatIllegalStateException().isThrownBy(old::state).withMessageContaining("closed");
    }

    /** A window's keys come round after 256 binds, and a pool of one window is used up after that many messages. */
    @ParameterizedTest
    @ValueSource(longs = {16, 1 << 16})
    void noKeyIsBoundTwiceOnAQueuePair(long deviceWindows) {
        open(
                        2,
                        StrictNic.CONNECTX
                                .options()
                                .limits(Map.of(Limit.MEMORY_WINDOWS, deviceWindows))
                                .build())
                .connect();
        Set<List<Integer>> keys = new HashSet<>();
        var repeats = new AtomicInteger();
        Device target = hosts.farDevices.getFirst();
        try (Lease buffer = hosts.far.context.lease(5000);
                Lease message = hosts.near.context.lease(5000)) {
            var receiver = new ChannelHandler() {
                Channel channel;
                int received;

                @Override
                public void onConnected(Channel connected) {
                    channel = connected;
                }

                @Override
                public void onReceived(Channel from, long id, long size) {
                    received++;
                }

                @Override
                public void onDisconnected(Channel gone) {}
            };
            MultirailEndpoint endpoint = MultirailEndpoint.open(hosts.far.context, receiver);
            hosts.bed.keepPolling(endpoint::poll, endpoint::join);
            Channel there = hosts.near.endpoint.connect(
                    target.name(), endpoint.listen(0).getPort());
            hosts.bed.pass(Duration.ofSeconds(1));

            for (int id = 0; id < 1200; id++) {
                int count = id + 1;
                message.segment().fill((byte) id);
                receiver.channel.tryReceive(id, buffer);
                hosts.bed.until(() -> receiver.channel.receiver.confirmed == count);
                Transfer posted = receiver.channel.receiver.buffers.at(id);
                for (int i = 0; i < posted.windowCount; i++) {
                    BoundWindow bound = posted.window(i);
                    if (!keys.add(List.of(bound.pool.dataPair.pair.number(), bound.window.key())))
                        repeats.incrementAndGet();
                }
                there.trySend(id, message);
                hosts.bed.until(() -> receiver.received == count && hosts.near.sent.size() == count);
                assertThat(buffer.segment().mismatch(message.segment())).isEqualTo(-1);
            }

            assertThat(repeats).hasValue(0);
            assertThat(keys).hasSizeGreaterThan(2000);
            assertThat(receiver.channel.rails())
                    .allMatch(rail -> (rail.counters().get("drops") > 0) == (deviceWindows == 16));
            assertThat(target.counters().get("kernel.calls")).isLessThan(200);
            endpoint.abort();
        }
    }

    @Test
    void idleSlabsAreUnpinnedToMakeRoomForAnotherSizeOfLease() {
        open(1, StrictNic.CONNECTX.options().build()).connect();
        for (int mebibytes = 1; mebibytes <= 5; mebibytes++) hosts.transfer(1, mebibytes << 20);

        assertThat(hosts.nearDevices.getFirst().limit(Limit.LOCKED_BYTES))
                .as("less than all five leases")
                .isLessThan(15 << 20);
        assertThat(hosts.near.context.counters().get("pool.mapped_bytes")).isLessThan(15 << 20);
    }

    @Test
    void aNicWithoutUdWorksWithOneThatHasIt() {
        open(1, StrictNic.CONNECTX.withoutLockLimit());
        var other = new RecordingEndpoint(
                hosts.bed,
                hosts.bed.newContext(
                        Testbed.options().device("sim"), simulation.newDevice(StrictNic.RC_ALONE.withoutLockLimit())),
                RecordingEndpoint.options());

        Channel out = hosts.near.connect(other);
        hosts.near.transfer(out, other, other.connected.getLast(), 8, 200_000);
        Channel in = other.connect(hosts.far);
        other.transfer(in, hosts.far, hosts.far.connected.getLast(), 8, 200_000);

        assertThat(List.of(out, in))
                .allMatch(channel -> channel.path().orElseThrow().device().startsWith("sim"));
        other.endpoint.abort();
    }
}
