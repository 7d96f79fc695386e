package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.verbena.base.RdmaException;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BlockingContractTest extends BlockingMessagingContract {
    private BlockingEndpoint server;
    private BlockingEndpoint client;
    private BlockingPeer peer;

    @BeforeEach
    void connect() throws InterruptedException {
        server = blocking(Node.options().inboxDepth(4));
        client = blocking(Node.options().maxInFlight(8).queueDepth(2));
        peer = client.connect(server.address());
    }

    private ReceivedMessage next() throws InterruptedException {
        return server.receive(PATIENCE).orElseThrow();
    }

    @Test
    void manyThreadsEachGetTheirOwnReplies() throws Exception {
        int callers = 40;
        int each = kind == Testbed.Kind.RXE ? 2 : 50;
        List<Callable<Object>> work = new ArrayList<>();
        for (int i = 0; i < 2; i++) work.add(() -> echo(callers * each / 2));
        for (int i = 0; i < callers; i++) {
            long seed = i;
            work.add(() -> {
                for (int call = 0; call < each; call++) {
                    byte[] bytes = Node.bytes(seed * each + call, call % 10 == 1 ? 50_000 : 50);
                    try (ReceivedMessage reply = call % 2 == 0
                            ? peer.request(bytes, PATIENCE)
                            : peer.requestAsync(bytes, PATIENCE).get()) {
                        assertThat(reply.toByteArray()).isEqualTo(bytes);
                    }
                }
                return null;
            });
        }
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<Object> done : threads.invokeAll(work)) done.get();
        }
    }

    private Object echo(int count) throws InterruptedException {
        for (int i = 0; i < count; i++) {
            try (ReceivedMessage request = next()) {
                request.reply(request.toDraft(), PATIENCE);
            }
        }
        return null;
    }

    @Test
    void aRequestTimesOutAndItsLateReplyIsDropped() throws Exception {
        RdmaException failure = catchThrowableOfType(RdmaException.class, () -> peer.request(new byte[1], BRIEFLY));
        assertThat(failure.kind()).isEqualTo(RdmaException.Kind.TIMED_OUT);

        next().reply(new byte[50_000], PATIENCE);
        assertThat(client.receive(Duration.ZERO)).isEmpty();
        assertThat(peer.state()).isEqualTo(ConnectionState.CONNECTED);
    }

    @Test
    void aReplyLandsInTheRequestsBufferAndTakesNothingElseOfThePool() throws Exception {
        for (int size : new int[] {0, 50, 50_000, 60_000}) {
            try (Lease buffer = client.context().lease(60_000)) {
                long leased = client.context().counters().get("pool.leased_bytes");
                var pending = peer.requestAsync(new Draft(), buffer, PATIENCE);
                byte[] answer = Node.bytes(size, size);
                next().reply(answer, PATIENCE);

                try (ReceivedMessage reply = pending.get()) {
                    assertThat(reply.toByteArray()).isEqualTo(answer);
                    assertThat(buffer.segment().asSlice(0, size).toArray(JAVA_BYTE))
                            .isEqualTo(answer);
                    assertThat(client.context().counters().get("pool.leased_bytes"))
                            .isEqualTo(leased);
                }
            }
        }
    }

    @Test
    void aReplyThatIsTooLargeOrTooLateLeavesTheRequestsBufferAlone() throws Exception {
        try (Lease buffer = client.context().lease(20_000)) {
            buffer.segment().fill((byte) 7);
            var pending = peer.requestAsync(new Draft(), buffer, PATIENCE);
            next().reply(new byte[20_001], PATIENCE);
            try (ReceivedMessage reply = pending.get()) {
                assertThat(reply.size()).isEqualTo(20_001);
            }

            pending = peer.requestAsync(new Draft(), buffer, PATIENCE);
            ReceivedMessage request = next();
            assertThat(pending.cancel(false)).isTrue();
            request.reply(new byte[20_000], PATIENCE);

            assertThat(buffer.segment().toArray(JAVA_BYTE)).containsOnly(7);
        }
    }

    @Test
    void aRequestRefusesABufferThatItsReplyCouldNotLandIn() {
        try (Lease foreign = server.context().lease(8);
                Lease readOnly =
                        client.context().register(Arena.ofAuto().allocate(8).asReadOnly())) {
            assertThatThrownBy(() ->
                            peer.requestAsync(new Draft(), foreign, PATIENCE).join())
                    .hasMessageContaining("another context");
            assertThatThrownBy(() ->
                            peer.requestAsync(new Draft(), readOnly, PATIENCE).join())
                    .hasMessageContaining("read-only");
        }
    }

    @Test
    void aFullInboxHoldsTheSenderBackAndLosesNothing() throws Exception {
        List<CompletableFuture<Long>> sends = new ArrayList<>();
        for (int i = 0; i < 4 + 8 + 2; i++) sends.add(peer.sendAsync(new byte[i], PATIENCE));
        assertThatThrownBy(peer.sendAsync(new byte[99], BRIEFLY)::join)
                .hasMessageContaining("did not take a message within 100 ms");

        for (int i = 0; i < sends.size(); i++) assertThat(next().size()).isEqualTo(i);
        assertThat(sends.stream().map(CompletableFuture::join)).doesNotHaveDuplicates();
        assertThat(server.receive(BRIEFLY)).isEmpty();
    }

    @Test
    void aSendThatTimesOutReleasesItsMemoryAndNeverArrives() throws Exception {
        for (int i = 0; i < 4; i++) peer.send(new byte[1], PATIENCE);
        assertThatThrownBy(() -> peer.send(new byte[8 << 20], BRIEFLY)).hasMessageContaining("did not take");
        CompletableFuture<Long> after = peer.sendAsync(new byte[2], PATIENCE);

        for (int size : new int[] {1, 1, 1, 1, 2}) assertThat(next().size()).isEqualTo(size);
        assertThat(after.get()).isPositive();
    }

    @Test
    void confinedMemoryCanBeSent() throws Exception {
        try (Arena arena = Arena.ofConfined()) {
            peer.send(new Draft().add(arena.allocateFrom(JAVA_BYTE, Node.bytes(1, 2_000_001))), PATIENCE);
        }
        try (ReceivedMessage message = next()) {
            assertThat(message.toByteArray()).isEqualTo(Node.bytes(1, 2_000_001));
        }
    }

    @Test
    void aCancelledOrInterruptedReceiveLosesNoMessage() throws Exception {
        Thread.currentThread().interrupt();
        assertThatThrownBy(this::next).isInstanceOf(InterruptedException.class);
        for (int i = 0; i < (kind == Testbed.Kind.RXE ? 10 : 300); i++) {
            CompletableFuture<Optional<ReceivedMessage>> racing = server.receiveAsync(PATIENCE);
            CompletableFuture<Long> sent = peer.sendAsync(new byte[i], PATIENCE);
            LockSupport.parkNanos(i * 500L);
            assertThat((racing.cancel(false) ? next() : racing.get().orElseThrow()).size())
                    .isEqualTo(i);
            sent.get();
        }
    }

    @Test
    void whatIsChainedToAFutureMayBlock() throws Exception {
        CompletableFuture<Long> chained = server.receiveAsync(PATIENCE)
                .thenApply(first -> first.orElseThrow().size()
                        + server.receiveAsync(PATIENCE).join().orElseThrow().size());
        peer.send(new byte[1], PATIENCE);
        peer.send(new byte[2], PATIENCE);

        assertThat(chained.get()).isEqualTo(3);
    }

    @Test
    void connectsAndDisconnectsAreReported() throws Exception {
        ProcessResources.await(() -> !server.peers().isEmpty());
        var arrival = new CompletableFuture<BlockingPeer>();
        server.onConnected(arrival::complete);
        BlockingEndpoint visitor = BlockingEndpoint.open(client.context());
        CompletableFuture<ReceivedMessage> unanswered =
                visitor.connect(server.address()).requestAsync(new byte[1], PATIENCE);
        assertThat(next().isRequest()).isTrue();
        arrival.get().close();

        assertThat(arrival.get().identity()).isEqualTo(visitor.address().identity());
        assertThat(arrival.get().ended().get().state()).isEqualTo(ConnectionState.CLOSED);
        assertThatThrownBy(unanswered::join).hasMessageContaining("closed before the reply");
    }

    @Test
    void closingDeliversWhatWasAcceptedAndWakesAReceiver() throws Exception {
        CompletableFuture<Optional<ReceivedMessage>> waiting = client.receiveAsync(PATIENCE);
        CompletableFuture<Long> sent = peer.sendAsync(new byte[3 << 20], PATIENCE);
        client.close();

        assertThat(sent.get()).isPositive();
        assertThatThrownBy(waiting::join).hasMessageContaining("closed");
        assertThatThrownBy(() -> peer.send(new byte[1], PATIENCE)).isInstanceOf(IllegalStateException.class);
        try (ReceivedMessage message = next()) {
            assertThat(message.size()).isEqualTo(3 << 20);
        }
    }

    @Test
    void aReceiveThatIsCancelledAsItsMessageComesKeepsTheOrder() throws Exception {
        for (int round = 0; round < (kind == Testbed.Kind.RXE ? 20 : 500); round++) {
            var first = server.receiveAsync(PATIENCE);
            var _ = peer.sendAsync(new byte[] {1}, PATIENCE);
            peer.send(new byte[] {2}, PATIENCE);
            assertThat((first.cancel(false) ? server.receive(PATIENCE) : first.get())
                            .orElseThrow()
                            .toByteArray())
                    .containsExactly(1);
            assertThat(server.receive(PATIENCE).orElseThrow().toByteArray()).containsExactly(2);
        }
    }

    @Test
    void callersThatEachLeaveOneMessageAreHeldBackToo() throws InterruptedException {
        BlockingEndpoint small = BlockingEndpoint.open(
                server.context(), Node.options().inboxDepth(1).maxPeers(3).build());
        for (int i = 0; i < 4; i++) {
            try (BlockingPeer visit = client.connect(small.address())) {
                visit.send(new byte[1], PATIENCE);
            }
        }
        CompletableFuture<Long> held = client.connect(small.address()).sendAsync(new byte[1], PATIENCE);
        assertThatThrownBy(() -> held.get(BRIEFLY.toMillis(), MILLISECONDS)).isInstanceOf(TimeoutException.class);

        for (int i = 0; i < 5; i++) small.receive(PATIENCE).orElseThrow().close();
        assertThat(held).succeedsWithin(PATIENCE);
    }

    @Test
    void aContextWaitsForAnEndpointThatIsStillClosing() throws InterruptedException {
        var sends = IntStream.range(0, 8)
                .mapToObj(_ -> peer.sendAsync(new byte[1], PATIENCE))
                .toList();
        Thread closing = Thread.ofPlatform().start(client::close);
        assertThat(closing.join(BRIEFLY)).isFalse();
        Thread second = Thread.ofPlatform().start(client.context()::close);
        assertThat(second.join(BRIEFLY)).isFalse();

        for (var send : sends) {
            server.receive(PATIENCE).orElseThrow().close();
            assertThat(send).succeedsWithin(PATIENCE);
        }
        assertThat(second.join(PATIENCE)).isTrue();
    }

    @Test
    void whatIsChainedToThePeersSendsRunsInTheirOrderAndMayWaitForALaterOne() throws Exception {
        BlockingPeer roomy = blocking(Node.options()).connect(server.address());
        for (int i = 0; i < 4; i++) roomy.send(new byte[1], PATIENCE);
        List<CompletableFuture<Long>> sends = Stream.generate(() -> roomy.sendAsync(new byte[1], PATIENCE))
                .limit(200)
                .toList();
        Queue<Integer> order = new ConcurrentLinkedQueue<>();
        List<CompletableFuture<Void>> chained = IntStream.range(0, sends.size())
                .mapToObj(i -> sends.get(i).thenRun(() -> {
                    order.add(i);
                    if (i == 100) sends.getLast().join();
                }))
                .toList();

        for (int i = 0; i < 4 + sends.size(); i++) next().close();

        assertThat(CompletableFuture.allOf(chained.toArray(CompletableFuture[]::new)))
                .succeedsWithin(PATIENCE);
        assertThat(order).hasSameSizeAs(sends);
        assertThat(List.copyOf(order)).isSorted();
    }
}
