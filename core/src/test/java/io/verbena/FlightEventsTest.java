package io.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.Peer;
import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.sim.Simulation;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.StreamChannel;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FlightEventsTest {
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    @TempDir
    Path folder;

    private final Recording recording = new Recording();

    @BeforeEach
    void startRecording() {
        recording.start();
    }

    @AfterEach
    void closeRecording() {
        recording.close();
    }

    private List<String> recorded(String event, String field) throws IOException {
        Path file = folder.resolve(event + field);
        recording.dump(file);
        return RecordingFile.readAllEvents(file).stream()
                .filter(each -> each.getEventType().getName().equals("io.verbena." + event))
                .map(each -> each.getString(field))
                .toList();
    }

    private static void until(Poller poller, IntSupplier poll, BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) {
            if (poll.getAsInt() == 0) poller.await(Duration.ofSeconds(1));
        }
    }

    @Test
    void aStreamTellsOfItsFallbackAndItsPeersAbort() throws IOException {
        try (Context plain = Context.open(
                        ContextOptions.builder(Map.of()).device("tcp").build());
                Context auto = Context.open(ContextOptions.builder(Map.of()).build())) {
            var listener = BlockingStreamEndpoint.open(
                            plain,
                            StreamOptions.builder()
                                    .plainTcpDelay(Testbed.PATIENCE)
                                    .build())
                    .listen(ANY_PORT);
            StreamChannel client = BlockingStreamEndpoint.open(auto)
                    .connect("127.0.0.1", listener.address().getPort());
            listener.accept().abort();
            assertThatThrownBy(() -> client.inputStream().read()).isInstanceOf(IOException.class);
            assertThat(recorded("Connect", "device")).containsExactly("tcp", "tcp");
            assertThat(recorded("Fallback", "reasons")).anyMatch(reasons -> reasons.startsWith("shm"));
            assertThat(recorded("Failure", "peer"))
                    .containsExactly("127.0.0.1:" + listener.address().getPort());
        }
    }

    @Test
    void aCutLinkShowsAsTimeoutsAndThenFailures() throws Exception {
        try (Simulation network = Simulation.withSeed(1)) {
            Device near = network.newDevice();
            Device far = network.newDevice();
            Context sending = network.newContext(near);
            Context receiving = network.newContext(far);
            Endpoint client = Endpoint.open(sending, _ -> {});
            Endpoint server = Endpoint.open(receiving, _ -> {});
            var reported = new AtomicBoolean();
            MultirailEndpoint sender = MultirailEndpoint.open(sending, new ChannelHandler() {
                @Override
                public void onReceived(Channel channel, long id, long size) {}

                @Override
                public void onSendFailed(Channel channel, long id, RdmaException failure) {
                    reported.set(true);
                }
            });
            Lease buffer = receiving.lease(1 << 20);
            MultirailEndpoint receiver = MultirailEndpoint.open(receiving, new ChannelHandler() {
                @Override
                public void onConnected(Channel channel) {
                    channel.tryReceive(0, buffer);
                }

                @Override
                public void onReceived(Channel channel, long id, long size) {}

                @Override
                public void onReceiveFailed(Channel channel, long id, RdmaException failure) {}
            });
            Poller poller = network.newPoller();
            List.of(client, server).forEach(endpoint -> endpoint.join(poller));
            List.of(sender, receiver).forEach(endpoint -> endpoint.join(poller));
            IntSupplier poll = () -> client.poll() + server.poll() + sender.poll() + receiver.poll();

            Peer peer = client.connect(server.address());
            Channel channel = sender.connect(far.name(), receiver.listen(7000).getPort());
            channel.trySend(0, sending.lease(1 << 20));
            until(
                    poller,
                    poll,
                    () -> peer.state() == ConnectionState.CONNECTED
                            && channel.counters().get("chunks.sent") > 0);
            network.cut(near, far);
            until(poller, poll, () -> reported.get() && peer.state() == ConnectionState.FAILED);
        }
        assertThat(recorded("Connect", "transport")).contains("messaging", "multirail");
        assertThat(recorded("RetransmissionTimeout", "layer")).contains("udp", "multirail");
        assertThat(recorded("Failure", "transport")).contains("messaging", "multirail");
    }

    @Test
    void aLaneTellsOfItsBreak() throws Exception {
        try (Context context = Context.open(ContextOptions.builder(Map.of()).build())) {
            int port = Coordinator.listen(context, ANY_PORT).address().getPort();
            Lane lane = MemoryNode.join(
                            context,
                            Deployment.builder("alone").clients(0).build(),
                            0,
                            Coordinator.at(context, "127.0.0.1", port))
                    .openLane(0);
            lane.awaitConnected(PATIENCE);
            lane.abort(0);
            var isBroken = new AtomicBoolean();
            var handler = new LaneHandler() {
                @Override
                public void onBroken(int node, RdmaException cause) {
                    isBroken.set(true);
                }
            };
            while (!isBroken.get()) lane.await(handler, 1, PATIENCE);
        }
        assertThat(recorded("Connect", "peer")).contains("alone", "node 0");
        assertThat(recorded("Failure", "cause")).singleElement().asString().contains("aborted");
    }
}
