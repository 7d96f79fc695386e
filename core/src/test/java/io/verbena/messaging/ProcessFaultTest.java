package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Real processes that are stopped, killed and restarted under traffic. */
@ParameterizedClass
@ValueSource(strings = {"shm", "udp", "tcp"})
class ProcessFaultTest {
    private static final Duration PATIENCE = Testbed.PATIENCE;

    private final String device;
    private final ReservedPort port = new ReservedPort();
    private ChildProcess child;
    private Context context;
    private BlockingEndpoint endpoint;

    ProcessFaultTest(String device) {
        this.device = device;
    }

    private BlockingPeer start(ContextOptions.Builder options) throws InterruptedException {
        if (context == null) {
            context = Context.open(options.device(device).build());
            endpoint = BlockingEndpoint.open(context);
        }
        child = ChildProcess.java(EchoProcess.class, device, "" + port.number());
        child.awaitOutput("port ");
        return endpoint.connect("127.0.0.1", port.number());
    }

    @AfterEach
    void everyBufferComesBack() {
        try (port;
                ChildProcess _ = child) {
            context.close();
        }
        assertThat(context.counters().get("pool.leased_bytes")).isZero();
    }

    private static byte[] bytesOf(int number) {
        return Node.bytes(number, number % 5 == 0 ? 700_000 : 4000);
    }

    private static List<CompletableFuture<ReceivedMessage>> requests(BlockingPeer peer) {
        return IntStream.range(0, 50)
                .mapToObj(i -> peer.requestAsync(bytesOf(i), PATIENCE))
                .toList();
    }

    private static void assertEchoed(List<CompletableFuture<ReceivedMessage>> replies) {
        for (int i = 0; i < replies.size(); i++) {
            try (ReceivedMessage reply = replies.get(i).join()) {
                assertThat(reply.toByteArray()).isEqualTo(bytesOf(i));
            }
        }
    }

    private static void assertLost(List<CompletableFuture<ReceivedMessage>> replies) {
        assertThat(replies).allSatisfy(reply -> assertThatThrownBy(reply::join).hasMessageContaining("Lost endpoint"));
    }

    @Test
    void aPauseOfThreeSecondsLosesNothing() throws Exception {
        BlockingPeer peer = start(Testbed.options());
        List<CompletableFuture<ReceivedMessage>> before = requests(peer);
        child.pause();
        List<CompletableFuture<ReceivedMessage>> during = requests(peer);
        Thread.sleep(3000);
        assertThat(during).noneMatch(CompletableFuture::isDone);
        child.resume();

        assertEchoed(before);
        assertEchoed(during);
    }

    @Test
    void aKilledPeerFailsWhatIsPendingAndItsSuccessorConnects() throws Exception {
        BlockingPeer peer = start(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT));
        assertEchoed(requests(peer));
        child.pause();
        List<CompletableFuture<ReceivedMessage>> pending = requests(peer);
        child.kill();

        assertLost(pending);
        assertThat(peer.ended().get().state()).isEqualTo(ConnectionState.FAILED);
        assertEchoed(requests(start(Testbed.options())));
    }

    @Test
    void aClientRecoversFromAKilledServerWithoutWaitingForThePeerTimeout() throws Exception {
        start(Testbed.options().peerTimeout(Duration.ofMinutes(10))).close();
        RequestClient client = RequestClient.open(endpoint, "127.0.0.1", port.number());
        client.request(bytesOf(1), PATIENCE).close();
        child.pause();
        CompletableFuture<ReceivedMessage> once = client.requestAsync(bytesOf(1), PATIENCE);
        List<CompletableFuture<ReceivedMessage>> repeated = IntStream.range(0, 50)
                .mapToObj(i -> client.idempotent().requestAsync(bytesOf(i), PATIENCE))
                .toList();
        child.kill();

        assertLost(List.of(once));
        start(Testbed.options()).close();
        assertEchoed(repeated);
    }

    @Test
    void afterALongPauseThePeerIsGivenUpAndCanBeConnectedAgain() throws Exception {
        BlockingPeer peer = start(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT));
        child.pause();
        assertLost(requests(peer));
        child.resume();

        assertEchoed(requests(endpoint.connect("127.0.0.1", port.number())));
    }
}
