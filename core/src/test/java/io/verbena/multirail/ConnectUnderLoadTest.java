package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.sim.Conditions;
import io.verbena.sim.NamedDevices;
import io.verbena.sim.Simulation;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Connecting while the listener is full, late or crowded, and while the best path is slow or dead. */
class ConnectUnderLoadTest {
    private static final long SEEDS = Long.getLong("verbena.seeds", 4);

    /** Simulated hosts whose devices pass for those of the three tiers. TCP goes by the {@code udp} device. */
    private static final class Cluster implements AutoCloseable {
        final Simulation simulation;
        final Testbed bed;
        final List<RecordingEndpoint> endpoints = new ArrayList<>();
        final Map<RecordingEndpoint, List<Device>> devices = new HashMap<>();
        long udpPackets;

        Cluster(Simulation simulation) {
            this.simulation = simulation;
            this.bed = new Testbed(simulation);
            simulation.observe(packet -> udpPackets += packet.source().name().startsWith("udp") ? 1 : 0);
        }

        RecordingEndpoint add(ContextOptions.Builder context, int maxChannels, String... betterDevices) {
            List<Device> own = Stream.concat(Stream.of("udp:" + endpoints.size()), Stream.of(betterDevices))
                    .map(name -> NamedDevices.newDevice(simulation, name))
                    .toList();
            endpoints.add(new RecordingEndpoint(
                    bed,
                    bed.newContext(context, own.toArray(Device[]::new)),
                    MultirailOptions.builder().maxChannels(maxChannels)));
            devices.put(endpoints.getLast(), own);
            return endpoints.getLast();
        }

        RecordingEndpoint add(int maxChannels) {
            return add(Testbed.options(), maxChannels, "shm");
        }

        Device shmOf(RecordingEndpoint endpoint) {
            return devices.get(endpoint).get(1);
        }

        void loseSomePackets() {
            double loss = 0.1 * simulation.random().nextDouble();
            simulation.setConditions(Conditions.builder()
                    .loss(loss)
                    .reordering(loss)
                    .duplication(loss)
                    .build());
        }

        List<Channel> dialAtOnce(int hosts, int channelsEach, RecordingEndpoint listener) {
            return Stream.generate(() -> add(channelsEach))
                    .limit(hosts)
                    .flatMap(caller ->
                            Stream.generate(() -> caller.dial(listener)).limit(channelsEach))
                    .toList();
        }

        /** Waits for the outcomes, and checks after every poll that no caller is ahead of the listener. */
        Duration settle(List<Channel> channels, RecordingEndpoint listener) {
            long start = simulation.nanoTime();
            bed.until(() -> {
                assertThat(count(channels, ConnectionState.CONNECTED)).isLessThanOrEqualTo(listener.connected.size());
                return count(channels, ConnectionState.CONNECTING) == 0;
            });
            return Duration.ofNanos(simulation.nanoTime() - start);
        }

        @Override
        public void close() {
            endpoints.forEach(each -> each.endpoint.abort());
            bed.close();
        }
    }

    private static void check(Consumer<Cluster> scenario) {
        Simulation.check(SEEDS, simulation -> {
            try (var cluster = new Cluster(simulation)) {
                scenario.accept(cluster);
            }
        });
    }

    private static long count(List<Channel> channels, ConnectionState state) {
        return channels.stream().filter(channel -> channel.state() == state).count();
    }

    private static void assertAllOnShm(List<Channel> channels) {
        assertThat(channels).allSatisfy(channel -> {
            assertThat(channel.failure()).isEmpty();
            assertThat(channel.path().orElseThrow().device()).isEqualTo("shm");
            assertThat(channel.path().orElseThrow().passedOver()).isEmpty();
        });
    }

    private static void assertRefused(Channel channel, String reason) {
        assertThat(channel.failure().orElseThrow()).hasMessageContaining(reason);
        assertThat(channel.failure().orElseThrow().kind()).isEqualTo(RdmaException.Kind.REFUSED);
    }

    private static boolean hasAcceptedAnOffer(RecordingEndpoint listener) {
        return listener.endpoint.shared.channels.stream()
                .flatMap(channel -> channel.rails.all.stream())
                .anyMatch(rail -> rail.handshake.dataPairs.length > 0);
    }

    @Test
    void aCallerIsNotConnectedToAListenerThatTimesOutAfterAnsweringItsOffer() {
        check(cluster -> {
            cluster.loseSomePackets();
            RecordingEndpoint caller = cluster.add(1);
            RecordingEndpoint listener = cluster.add(Testbed.options().connectTimeout(Duration.ofSeconds(1)), 1, "shm");
            Channel channel = caller.dial(listener);
            cluster.bed.until(() -> hasAcceptedAnOffer(listener));
            cluster.simulation.stall(cluster.shmOf(caller), cluster.shmOf(listener), Duration.ofSeconds(2));

            assertThat(cluster.settle(List.of(channel), listener)).isLessThan(Duration.ofSeconds(2));

            assertThat(listener.endpoint.counters().get("channels.failed")).isOne();
            assertThat(caller.connected).isEmpty();
            assertRefused(channel, "within 1 s");
        });
    }

    @Test
    void aCallerIsToldThatTheListenerClosedBeforeItsFirstProbe() {
        check(cluster -> {
            RecordingEndpoint listener = cluster.add(1);
            Channel channel = cluster.add(1).dial(listener);
            Set<Channel> admitted = listener.endpoint.shared.channels;
            cluster.bed.until(() -> !admitted.isEmpty());
            assertThat(admitted).allMatch(each -> each.rails.all.equals(List.of(each.rails.tcp)));
            admitted.forEach(Channel::close);

            assertThat(cluster.settle(List.of(channel), listener)).isLessThan(Duration.ofSeconds(1));

            assertRefused(channel, "it is closing");
        });
    }

    @ParameterizedTest
    @CsvSource({"20, 1024, maxChannels", "200, 4, poolBytes"})
    void ofACrowdThatIsTooLargeEachIsConnectedAtBothEndsOrToldWhy(int maxChannels, long poolMebibytes, String limit) {
        check(cluster -> {
            cluster.loseSomePackets();
            RecordingEndpoint listener =
                    cluster.add(Testbed.options().poolBytes(poolMebibytes << 20), maxChannels, "shm");
            List<Channel> channels = cluster.dialAtOnce(4, 40, listener);

            assertThat(cluster.settle(channels, listener)).isLessThan(Duration.ofSeconds(3));
            cluster.bed.pass(Duration.ofSeconds(11));

            assertThat(channels.stream().filter(channel -> channel.state().hasEnded()))
                    .isNotEmpty()
                    .allSatisfy(channel -> assertRefused(channel, limit));
            assertThat(count(channels, ConnectionState.CONNECTED)).isPositive().isEqualTo(listener.connected.size());
            assertThat(listener.disconnected).isEmpty();
        });
    }

    @Test
    void shmThatIsLateByThreeSecondsIsStillTaken() {
        check(cluster -> {
            RecordingEndpoint caller = cluster.add(1);
            RecordingEndpoint listener = cluster.add(1);
            cluster.simulation.pause(cluster.shmOf(listener), Duration.ofSeconds(3));
            List<Channel> channels = List.of(caller.dial(listener));

            assertThat(cluster.settle(channels, listener)).isGreaterThan(Duration.ofMillis(2900));

            assertThat(cluster.udpPackets).as("udp was answering meanwhile").isGreaterThan(20);
            assertAllOnShm(channels);
        });
    }

    @Test
    void anOverloadedListenerPushesNoCallerToUdp() {
        check(cluster -> {
            RecordingEndpoint listener = cluster.add(200);
            listener.stopPolling();
            List<Channel> channels = cluster.dialAtOnce(4, 50, listener);
            long start = cluster.simulation.nanoTime();

            while (count(channels, ConnectionState.CONNECTING) > 0) {
                listener.endpoint.poll();
                cluster.bed.pass(Duration.ofMillis(cluster.simulation.random().nextInt(50, 250)));
            }

            assertThat(Duration.ofNanos(cluster.simulation.nanoTime() - start)).isGreaterThan(Duration.ofSeconds(1));
            assertThat(cluster.udpPackets).as("callers did try udp").isPositive();
            assertAllOnShm(channels);
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void deadPathsEndInTheNextTierWellWithinTheTimeout(boolean shmDiesAfterItsFirstAnswer) {
        check(cluster -> {
            RecordingEndpoint caller = cluster.add(Testbed.options(), 1, "shm", "nic0");
            RecordingEndpoint listener = cluster.add(Testbed.options(), 1, "shm", "nic1");
            cluster.simulation.cut(
                    cluster.devices.get(listener).getLast(),
                    cluster.devices.get(caller).getLast());
            Channel channel = caller.dial(listener);
            if (shmDiesAfterItsFirstAnswer) cluster.bed.until(() -> hasAcceptedAnOffer(listener));
            cluster.simulation.cut(cluster.shmOf(caller), cluster.shmOf(listener));

            assertThat(cluster.settle(List.of(channel), listener)).isLessThan(Duration.ofSeconds(4));

            assertThat(channel.path().orElseThrow().device()).isEqualTo("tcp");
            assertThat(channel.path().orElseThrow().passedOver())
                    .allMatch(reason -> reason.endsWith("got no answer"))
                    .extracting(reason -> reason.substring(0, 3))
                    .containsExactly("nic", "shm");
            caller.transfer(channel, listener, listener.connected.getFirst(), 2, 100_000);
        });
    }

    @Test
    void aListenerThatStaysBusyIsGivenLongerButDeadShmStillEndsInTcp() {
        check(cluster -> {
            RecordingEndpoint caller = cluster.add(1);
            RecordingEndpoint other = cluster.add(100);
            RecordingEndpoint listener = cluster.add(101);
            cluster.simulation.cut(cluster.shmOf(caller), cluster.shmOf(listener));
            Channel channel = caller.dial(listener);

            while (channel.state() == ConnectionState.CONNECTING) {
                other.dial(listener);
                cluster.bed.pass(Duration.ofMillis(100));
            }

            assertThat(Duration.ofNanos(cluster.simulation.nanoTime()))
                    .isBetween(Duration.ofSeconds(5), Duration.ofSeconds(7));
            assertThat(channel.path().orElseThrow().device()).isEqualTo("tcp");
        });
    }

    @Test
    void hundredsThatArriveAtOnceAllConnectByTheBestPath() {
        check(cluster -> {
            cluster.loseSomePackets();
            RecordingEndpoint listener = cluster.add(400);
            List<Channel> channels = cluster.dialAtOnce(8, 50, listener);

            assertThat(cluster.settle(channels, listener)).isLessThan(Duration.ofSeconds(2));

            assertAllOnShm(channels);
            channels.forEach(Channel::close);
            cluster.bed.until(() -> listener.disconnected.size() == 400);
            assertThat(listener.endpoint.counters().get("channels.failed")).isZero();
        });
    }

    @Test
    void hundredsThatArriveAtOnceOnRealDevicesAllGetShm() {
        try (var bed = new Testbed(Testbed.Kind.SHM)) {
            // Under auto a port speaks only of NICs, and none has this one. One thread does the work of both ends.
            ContextOptions.Builder options =
                    Testbed.options().port(200).poolBytes(1 << 30).connectTimeout(Testbed.PATIENCE);
            List<RecordingEndpoint> ends = Stream.generate(() -> bed.newContextOn("auto", options))
                    .limit(2)
                    .map(context -> new RecordingEndpoint(
                            bed, context, MultirailOptions.builder().maxChannels(200)))
                    .toList();
            try {
                List<Channel> channels = Stream.generate(() -> ends.getFirst().dial(ends.getLast()))
                        .limit(200)
                        .toList();
                bed.until(() -> count(channels, ConnectionState.CONNECTING) == 0);

                assertAllOnShm(channels);
                assertThat(ends.getLast().connected).hasSize(200);
            } finally {
                ends.forEach(end -> end.endpoint.abort());
            }
        }
    }

    @Test
    void aWildcardListenerKeepsNoDeviceForEachAddressThatItIsDialledOn() {
        try (var bed = new Testbed(Testbed.Kind.UDP)) {
            var caller = new RecordingEndpoint(bed, bed.newContext(), MultirailOptions.builder());
            var listener = new RecordingEndpoint(bed, bed.newContext(), MultirailOptions.builder());
            try {
                int port = listener.endpoint.listen(0).getPort();
                for (int host = 1; host <= 20; host++) caller.endpoint.connect("127.0.0." + host, port);
                bed.until(() -> caller.connected.size() + caller.disconnected.size() == 20);

                for (RecordingEndpoint end : List.of(caller, listener)) {
                    assertThat(end.connected).hasSize(20);
                    assertThat(end.connected.stream()
                                    .flatMap(channel -> channel.rails.devices.stream())
                                    .distinct())
                            .hasSize(1);
                }
            } finally {
                caller.endpoint.abort();
                listener.endpoint.abort();
            }
        }
    }
}
