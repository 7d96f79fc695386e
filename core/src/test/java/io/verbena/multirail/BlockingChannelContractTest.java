package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.LongStream;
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
                bed.newContext(),
                RecordingEndpoint.options().maxChannels(8).queueDepth(2).build());
        client = BlockingMultirailEndpoint.open(
                bed.newContext(), RecordingEndpoint.options().build());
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
        message.segment().copyFrom(MemorySegment.ofArray(RecordingEndpoint.bytes(1, 500_000)));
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
    void aMessageThatIsTooLargeLeavesTheChannelOpen() {
        CompletableFuture<Long> small = back.receiveAsync(server.context().lease(1), PATIENCE);
        assertThatThrownBy(() -> there.send(client.context().lease(2), PATIENCE))
                .hasMessageContaining("its buffer has 1");
        assertThatThrownBy(small::join).hasMessageContaining("its buffer has 1");
        assertThat(back.state()).isEqualTo(ConnectionState.CONNECTED);
    }

    private Lease message(long seed, int size) {
        Lease message = client.context().lease(size);
        message.segment().copyFrom(MemorySegment.ofArray(RecordingEndpoint.bytes(seed, size)));
        return message;
    }

    private static void assertHolds(Lease buffer, long size, long seed) {
        assertThat(buffer.segment()
                        .asSlice(0, size)
                        .mismatch(MemorySegment.ofArray(RecordingEndpoint.bytes(seed, size))))
                .as("the first wrong byte of message %d", seed)
                .isEqualTo(-1);
    }

    private void transferInto(Lease buffer, long seed) throws InterruptedException {
        CompletableFuture<Long> sent = there.sendAsync(message(seed, (int) buffer.size()), PATIENCE);
        assertThat(back.receive(buffer, PATIENCE)).isEqualTo(sent.join()).isEqualTo(buffer.size());
        assertHolds(buffer, buffer.size(), seed);
    }

    @Test
    void aReceiveThatIsGivenUpLeavesItsBufferAloneAndTheChannelUsable() throws InterruptedException {
        Lease first = server.context().lease(100_000);
        Lease second = server.context().lease(100_000);
        assertThatThrownBy(() -> back.receive(first, Duration.ofMillis(50)))
                .hasMessageContaining("did not end within 50 ms");
        transferInto(second, 1);

        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> back.receive(first, PATIENCE)).isInstanceOf(InterruptedException.class);
        transferInto(second, 2);

        assertThat(back.receiveAsync(first, PATIENCE).cancel(false)).isTrue();
        transferInto(second, 3);

        assertThat(first.segment().mismatch(MemorySegment.ofArray(new byte[100_000])))
                .isEqualTo(-1);
        transferInto(first, 4);
    }

    @Test
    void aSendThatIsGivenUpBeforeItLeavesNeverArrivesAndTheChannelGoesOn() throws InterruptedException {
        Lease unsent = message(1, 100_000);
        assertThatThrownBy(() -> there.send(unsent, Duration.ofMillis(50))).hasMessageContaining("was not sent");
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> there.send(unsent, PATIENCE)).isInstanceOf(InterruptedException.class);
        CompletableFuture<Long> cancelled = there.sendAsync(unsent, PATIENCE);
        CompletableFuture<Long> behind = there.sendAsync(message(2, 50_000), PATIENCE);
        assertThat(cancelled.cancel(false)).isTrue();

        Lease buffer = server.context().lease(100_000);
        assertThat(back.receive(buffer, PATIENCE)).isEqualTo(behind.join()).isEqualTo(50_000);
        assertHolds(buffer, 50_000, 2);
    }

    @Test
    void aLoopOfReceivesTooShortForAnyMessageGetsEachWholeAndOnce() throws InterruptedException {
        int size = 400_000;
        List<CompletableFuture<Long>> sends = LongStream.range(0, 6)
                .mapToObj(seed -> there.sendAsync(message(seed, size), PATIENCE))
                .toList();
        Lease buffer = server.context().lease(size);
        for (int seed = 0; seed < sends.size(); ) {
            assertThat(sends).noneMatch(CompletableFuture::isCompletedExceptionally);
            try {
                assertHolds(buffer, back.receive(buffer, Duration.ZERO), seed++);
            } catch (RdmaException failure) {
                assertThat(failure.kind()).isEqualTo(RdmaException.Kind.TIMED_OUT);
            }
        }
        assertThat(sends).allMatch(sent -> sent.join() == size);
    }

    @Test
    void moreThanTheQueueHoldsIsRefusedAndCancellingMovesTheOthersUp() throws InterruptedException {
        List<CompletableFuture<Long>> receives = Stream.generate(
                        () -> back.receiveAsync(server.context().lease(8), PATIENCE))
                .limit(3)
                .toList();
        assertThatThrownBy(receives.getLast()::join).hasMessageContaining("queueDepth");

        receives.getFirst().cancel(false);
        there.send(message(1, 5), PATIENCE);
        assertThat(receives.get(1).join()).isEqualTo(5);
    }

    @Test
    void whatIsChainedToAFutureThatWasGivenUpFindsTheBufferTakenBack() {
        Lease buffer = server.context().lease(100_000);
        CompletableFuture<Long> receive = back.receiveAsync(buffer, PATIENCE);
        buffer.close();
        CompletableFuture<Long> leased =
                receive.handle((_, _) -> server.context().counters().get("pool.leased_bytes"));
        var _ = receive.orTimeout(20, MILLISECONDS);
        assertThat(leased.join()).isZero();
    }

    @Test
    void futuresCompleteInOrderAndTheEndComesLast() {
        Queue<Integer> early = new ConcurrentLinkedQueue<>();
        List<CompletableFuture<Long>> receives = Stream.generate(
                        () -> there.receiveAsync(client.context().lease(8), PATIENCE))
                .limit(64)
                .toList();
        List<CompletableFuture<?>> checks = new ArrayList<>();
        for (int i = 1; i < receives.size(); i++) {
            int index = i;
            checks.add(receives.get(i).handle((_, _) -> receives.get(index - 1).isDone() || early.add(index)));
        }
        checks.add(there.ended().thenApply(_ -> receives.getLast().isDone() || early.add(-1)));
        there.abort();

        checks.forEach(CompletableFuture::join);
        assertThat(early).isEmpty();
    }

    @Test
    void everyCloseThatCannotDeliverSaysSoAndAnAbortDoesNot() throws InterruptedException {
        MultirailOptions impatient =
                RecordingEndpoint.options().closeTimeout(Duration.ofMillis(10)).build();
        Context context = bed.newContext();
        Lease message = context.lease(8);
        var endpoint = BlockingMultirailEndpoint.open(context, impatient);
        var aborted = BlockingMultirailEndpoint.open(context, impatient);
        BlockingChannel channel = endpoint.connect("127.0.0.1", port);
        List<CompletableFuture<Long>> sends = Stream.of(
                        channel, endpoint.connect("127.0.0.1", port), aborted.connect("127.0.0.1", port))
                .map(each -> each.sendAsync(message, PATIENCE))
                .toList();

        aborted.abort();
        assertThatThrownBy(channel::close).hasMessageContainingAll("1 sends", "closeTimeout");
        assertThatThrownBy(endpoint::close).hasMessageContainingAll("1 sends", "closeTimeout");
        channel.close();
        for (CompletableFuture<Long> send : sends) assertThat(send).failsWithin(PATIENCE);

        var _ = BlockingMultirailEndpoint.open(context, impatient)
                .connect("127.0.0.1", port)
                .sendAsync(message, PATIENCE);
        assertThatThrownBy(context::close).hasMessageContaining("1 sends");
    }

    @Test
    void anErrorOnTheEndpointsThreadFailsItsCallsAndItsPeers() {
        CompletableFuture<Long> here = there.receiveAsync(client.context().lease(100_000), PATIENCE);
        CompletableFuture<Long> atPeer = back.receiveAsync(server.context().lease(100_000), PATIENCE);
        MultirailState shared = there.rails().getFirst().channel.shared;
        shared.loop
                .newSignal(() -> {
                    throw new OutOfMemoryError("thrown by the test");
                })
                .run();

        assertThatThrownBy(here::join).hasMessageContaining("thrown by the test");
        assertThatThrownBy(atPeer::join).hasCauseInstanceOf(RdmaException.class);
        assertThat(List.of(there.state(), back.state())).containsOnly(ConnectionState.FAILED);
        assertThatThrownBy(() -> client.connect("127.0.0.1", port)).hasMessageContaining("has broken");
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
                client.context(), RecordingEndpoint.options().maxChannels(1).build())) {
            CompletableFuture<BlockingChannel> first = full.connectAsync("127.0.0.1", port);

            assertThatThrownBy(full.connectAsync("127.0.0.1", port)::join).hasMessageContaining("maxChannels");
            assertThat(first.join().state()).isEqualTo(ConnectionState.CONNECTED);
        }
    }
}
