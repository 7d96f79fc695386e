package io.verbena.micrometer;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.MemoryNode;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestServer;
import io.verbena.multirail.BlockingChannel;
import io.verbena.multirail.BlockingMultirailEndpoint;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.StreamChannel;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import io.verbena.verbs.Device;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class VerbenaMetricsTest {
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private final MeterRegistry registry = new SimpleMeterRegistry();
    private final Context context =
            Context.open(ContextOptions.builder(Map.of()).device("udp").build());
    private final VerbenaMetrics metrics = VerbenaMetrics.of(context, Tag.of("role", "test"));

    @BeforeEach
    void bindBeforeAnyTransportIsOpen() {
        metrics.bindTo(registry);
    }

    @AfterEach
    void everyMeterHasADescription() {
        context.close();
        assertThat(registry.getMeters())
                .allSatisfy(meter -> assertThat(meter.getId().getDescription())
                        .as(meter.getId().getName())
                        .isNotBlank());
    }

    private double count(String name) {
        return registry.get("verbena." + name)
                .tag("role", "test")
                .functionCounter()
                .count();
    }

    private double level(String name) {
        return registry.get("verbena." + name).gauge().value();
    }

    @Test
    void whatEndedEndpointsCountedStaysAndTheirLevelsGo() throws Exception {
        for (int round = 1; round <= 2; round++) {
            try (BlockingEndpoint server = BlockingEndpoint.open(context);
                    BlockingEndpoint client = BlockingEndpoint.open(context)) {
                client.connect(server.address()).send(new byte[100], PATIENCE);
                server.receive(PATIENCE).orElseThrow().close();
                assertThat(level("messaging.peers.current")).isEqualTo(2);
                assertThat(count("messaging.bytes.received")).isEqualTo(100 * round);
            }
            assertThat(level("messaging.peers.current")).isZero();
            assertThat(count("messaging.bytes.received")).isEqualTo(100 * round);
        }
        assertThat(count("udp.packets.sent")).isPositive();
    }

    @Test
    void requestsThatTimeOutShowAsFailuresAndInTheTimer() throws Exception {
        Duration briefly = Duration.ofMillis(20);
        try (BlockingEndpoint server = BlockingEndpoint.open(context);
                BlockingEndpoint client = BlockingEndpoint.open(context)) {
            BlockingPeer peer = client.connect(server.address());
            List<CompletableFuture<ReceivedMessage>> answered = Stream.generate(
                            () -> peer.requestAsync(new byte[1], PATIENCE))
                    .limit(3)
                    .toList();
            for (int i = 0; i < 5; i++)
                assertThatThrownBy(() -> peer.request(new byte[1], briefly)).hasMessageContaining("did not reply");
            peer.send(new byte[1], PATIENCE);
            assertThat(level("messaging.requests.outstanding")).isEqualTo(3);
            assertThat(level("messaging.inbox.depth")).isEqualTo(9);
            assertThat(level("messaging.connections.udp")).isEqualTo(2);
            assertThat(level("messaging.connections.tcp")).isZero();
            for (int i = 0; i < 9; i++) {
                try (ReceivedMessage request = server.receive(PATIENCE).orElseThrow()) {
                    if (i < 3) request.reply(new byte[1], PATIENCE);
                }
            }
            for (CompletableFuture<ReceivedMessage> reply : answered)
                reply.get().close();
        }

        assertThat(count("messaging.requests.sent")).isEqualTo(8);
        assertThat(count("messaging.requests.failed")).isEqualTo(5);
        assertThat(count("messaging.requests.timed_out")).isEqualTo(5);
        assertThat(level("messaging.connections.udp")).isZero();
        assertThat(level("context.pool.max_bytes"))
                .isEqualTo((double) context.options().poolBytes());
        Timer latency = registry.get("verbena.messaging.requests.latency")
                .tag("role", "test")
                .timer();
        // A future's latency is recorded just after the future has completed.
        while (latency.count() < 8) Thread.sleep(1);
        assertThat(latency.count()).isEqualTo(8);
        assertThat(latency.totalTime(MILLISECONDS)).isGreaterThanOrEqualTo(5.0 * briefly.toMillis());
    }

    @Test
    void aServerAndAClientThatNeverConnectedAreCounted() throws Exception {
        try (RequestServer server = RequestServer.start(context, ANY_PORT, _ -> null);
                BlockingEndpoint endpoint = BlockingEndpoint.open(context)) {
            int port = server.address().getPort();
            assertThatThrownBy(() ->
                            RequestClient.open(endpoint, "127.0.0.1", port).request(new byte[1], PATIENCE))
                    .hasMessageContaining("returned null");
            assertThatThrownBy(() ->
                            RequestClient.open(endpoint, "127.0.0.2", port).request(new byte[1], Duration.ofMillis(20)))
                    .hasMessageContaining("Cannot reach");
        }
        assertThat(count("messaging.handlers.failed")).isOne();
        assertThat(count("messaging.requests.failed")).isEqualTo(2);
    }

    @Test
    void streamsAreCounted() throws Exception {
        try (var endpoint = BlockingStreamEndpoint.open(context);
                var listener = endpoint.listen(ANY_PORT);
                StreamChannel client =
                        endpoint.connect("127.0.0.1", listener.address().getPort());
                StreamChannel server = listener.accept()) {
            client.outputStream().write(new byte[300]);
            assertThat(server.inputStream().readNBytes(300)).hasSize(300);
            assertThat(level("context.pool.leased_bytes")).isPositive();
            assertThat(level("stream.connections.udp")).isEqualTo(2);
        }
        assertThat(count("stream.bytes.read")).isEqualTo(300);
        assertThat(count("stream.streams.rdma")).isEqualTo(2);
        assertThat(level("stream.connections.udp")).isZero();
        assertThat(level("context.pool.leased_bytes")).isZero();
    }

    @Test
    void multirailIsCounted() throws Exception {
        try (var server = BlockingMultirailEndpoint.open(context);
                var client = BlockingMultirailEndpoint.open(context);
                Lease message = context.lease(100);
                Lease buffer = context.lease(100)) {
            BlockingChannel channel =
                    client.connect("127.0.0.1", server.listen(ANY_PORT).getPort());
            var received = server.accept(PATIENCE).orElseThrow().receiveAsync(buffer, PATIENCE);
            channel.send(message, PATIENCE);
            assertThat(received.get()).isEqualTo(100);
            assertThat(level("multirail.connections.udp")).isEqualTo(2);
        }
        assertThat(count("multirail.chunks.acknowledged")).isEqualTo(1);
    }

    @Test
    void remoteMemoryIsCounted() throws Exception {
        int port = Coordinator.listen(context, ANY_PORT).address().getPort();
        try (var node = MemoryNode.join(
                        context,
                        Deployment.builder("alone").clients(0).build(),
                        0,
                        Coordinator.at(context, "127.0.0.1", port));
                Lane lane = node.openLane(0)) {
            lane.awaitConnected(PATIENCE);
            assertThat(level("memory.connections.udp")).isOne();
            assertThat(lane.tryWrite(1, node.region(), 0, 64, GlobalAddress.of(0, 4096)))
                    .isTrue();
        }
        assertThat(count("memory.bytes.accepted")).isEqualTo(64);
        assertThat(level("memory.connections.udp")).isZero();
    }

    @Test
    void aClosedBinderLeavesNoMeterAndAddsNone() {
        try (Device device = Device.open("shm");
                var own = VerbenaMetrics.of("device", device.counters())) {
            own.bindTo(registry);
            metrics.close();
            BlockingEndpoint.open(context).close();
            assertThat(registry.getMeters())
                    .isNotEmpty()
                    .allMatch(meter -> meter.getId().getName().startsWith("verbena.device."));
        }
        assertThat(registry.getMeters()).isEmpty();
    }
}
