package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

@ParameterizedClass
@MethodSource("io.verbena.transport.Testbed$Kind#threaded")
@Tag("race")
class BlockingChannelContractTest {
    private static final Duration PATIENCE = Testbed.PATIENCE;

    @Parameter
    Testbed.Kind kind;

    private Testbed bed;
    private BlockingMultirailEndpoint server;
    private BlockingMultirailEndpoint client;
    private BlockingChannel there;
    private BlockingChannel back;
    private int port;

    @BeforeEach
    void connect() throws InterruptedException {
        bed = new Testbed(kind);
        server = BlockingMultirailEndpoint.open(
                bed.newContext(), End.options().queueDepth(2).build());
        client = BlockingMultirailEndpoint.open(bed.newContext(), End.options().build());
        port = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .getPort();
        assertThat(server.accept(Duration.ofMillis(10))).isEmpty();
        there = client.connect("127.0.0.1", port);
        back = server.accept(PATIENCE).orElseThrow();
    }

    @AfterEach
    void close() {
        bed.close();
    }

    @Test
    void closingDeliversWhatWasSent() throws InterruptedException {
        Lease message = client.context().lease(500_000);
        message.segment().copyFrom(MemorySegment.ofArray(End.bytes(1, 500_000)));
        Lease buffer = server.context().lease(600_000);
        CompletableFuture<Long> sent = there.sendAsync(message, PATIENCE);
        Thread closing = Thread.startVirtualThread(client::close);

        assertThat(back.receive(buffer, PATIENCE)).isEqualTo(sent.join()).isEqualTo(500_000);
        assertThat(buffer.segment().asSlice(0, 500_000).mismatch(message.segment()))
                .isEqualTo(-1);
        assertThat(closing.join(PATIENCE)).isTrue();
        assertThatThrownBy(() -> back.receive(buffer, PATIENCE))
                .isInstanceOf(RdmaException.class)
                .hasMessageContaining("closed");
    }

    @Test
    void aMessageThatIsTooLargeLeavesTheChannelOpenAndATimeoutDoesNot() {
        CompletableFuture<Long> small = back.receiveAsync(server.context().lease(1), PATIENCE);
        assertThatThrownBy(() -> there.send(client.context().lease(2), PATIENCE))
                .hasMessageContaining("its buffer has 1");
        assertThatThrownBy(small::join).hasMessageContaining("its buffer has 1");
        assertThat(back.state()).isEqualTo(ConnectionState.CONNECTED);

        assertThatThrownBy(() -> back.receive(server.context().lease(100_000), Duration.ofMillis(50)))
                .hasMessageContaining("did not end within 50 ms");
        assertThatThrownBy(() -> there.send(client.context().lease(100_000), PATIENCE))
                .hasMessageContaining("aborted");
    }

    @Test
    void moreThanTheQueueHoldsIsRefusedAndCancellingAborts() {
        List<CompletableFuture<Long>> receives = Stream.generate(
                        () -> back.receiveAsync(server.context().lease(8), PATIENCE))
                .limit(3)
                .toList();
        assertThatThrownBy(receives.getLast()::join).hasMessageContaining("queueDepth");

        receives.getFirst().cancel(false);
        assertThatThrownBy(receives.get(1)::join).hasMessageContaining("closed");
    }

    @Test
    void whatIsChainedToAFutureThatWasGivenUpFindsTheBufferRevoked() {
        CompletableFuture<Long> receive = back.receiveAsync(server.context().lease(100_000), PATIENCE);
        CompletableFuture<ConnectionState> seen = receive.handle((_, _) -> back.state());
        var _ = receive.orTimeout(20, MILLISECONDS);
        assertThat(seen.join()).isEqualTo(ConnectionState.CLOSED);
    }

    @Test
    void aFutureTellsOfAConnectAndOfAnEndAtEitherSide() throws Exception {
        BlockingChannel second = client.connectAsync("127.0.0.1", port).join();
        CompletableFuture<BlockingChannel> ended =
                server.accept(PATIENCE).orElseThrow().ended();
        assertThat(ended).isNotDone();

        second.abort();

        assertThat(ended.get(PATIENCE.toMillis(), MILLISECONDS).state()).isEqualTo(ConnectionState.FAILED);
        assertThat(second.ended()).succeedsWithin(PATIENCE);
        assertThat(back.ended()).isNotDone();
    }

    @Test
    void aConnectThatIsRefusedFailsItsFuture() {
        try (var full = BlockingMultirailEndpoint.open(
                client.context(), End.options().maxChannels(1).build())) {
            CompletableFuture<BlockingChannel> first = full.connectAsync("127.0.0.1", port);

            assertThatThrownBy(full.connectAsync("127.0.0.1", port)::join).hasMessageContaining("maxChannels");
            assertThat(first.join().state()).isEqualTo(ConnectionState.CONNECTED);
        }
    }
}
