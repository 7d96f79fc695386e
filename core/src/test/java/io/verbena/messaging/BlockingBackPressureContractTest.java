package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A full inbox holds back messages, but never a reply, and no sender for ever. */
class BlockingBackPressureContractTest extends BlockingMessagingContract {
    private static final int SMALL_POOL = 4 << 20;

    @ParameterizedTest
    @ValueSource(ints = {100, LARGE})
    void twoEndpointsThatServeEachOthersRequestsDoNotDeadlock(int size) throws Exception {
        List<BlockingEndpoint> both = Stream.generate(() ->
                        blocking(Node.options().inboxDepth(2).maxInFlight(4).queueDepth(2)))
                .limit(2)
                .toList();
        List<BlockingPeer> peers = List.of(
                both.getFirst().connect(both.getLast().address()),
                both.getLast().connect(both.getFirst().address()));
        int callers = 12;
        List<Callable<Object>> work = new ArrayList<>();
        for (int end = 0; end < 2; end++) {
            BlockingEndpoint server = both.get(end);
            BlockingPeer peer = peers.get(end);
            for (int i = 0; i < callers; i++) {
                byte[] bytes = Node.bytes(i, size);
                work.add(() -> {
                    try (ReceivedMessage reply = peer.request(bytes, PATIENCE)) {
                        return assertThat(reply.toByteArray()).isEqualTo(bytes);
                    }
                });
            }
            work.add(() -> {
                // Each end answers only once its inbox is full and holds the other back.
                ProcessResources.await(
                        () -> peers.stream().allMatch(each -> each.counters().get("messages.received") >= 2));
                for (int i = 0; i < callers; i++) {
                    try (ReceivedMessage request = server.receive(PATIENCE).orElseThrow()) {
                        request.reply(request.toDraft(), PATIENCE);
                    }
                }
                return null;
            });
        }

        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<Object> done : threads.invokeAll(work)) done.get();
        }
    }

    @Test
    void aPolledPeersReplyPassesItsMessagesThatAreHeldBackButItsResultDoesNot() throws Exception {
        BlockingEndpoint full = blocking(Node.options().inboxDepth(1));
        var polled = new Node(bed, Node.options().maxInFlight(2).queueDepth(2));
        BlockingPeer toPolled = connect(full, polled);
        Peer toFull = polled.connected.getFirst();
        CompletableFuture<ReceivedMessage> reply = toPolled.requestAsync(new byte[1], PATIENCE);
        bed.until(() -> !polled.received.isEmpty());
        List<Long> handles = new ArrayList<>();
        for (int i = 0; i < 5; i++) handles.add(polled.send(() -> toFull.trySend(new byte[handles.size()])));
        assertThat(toFull.trySend(new byte[1])).isEqualTo(Peer.BACK_PRESSURED);

        handles.add(toFull.trySend(
                new Draft().replyTo(polled.received.getFirst().id()).add(new byte[LARGE])));

        pollUntilDone(reply);
        reply.get().close();
        assertThat(polled.results).hasSize(1);
        for (int i = 0; i < 5; i++) {
            CompletableFuture<Optional<ReceivedMessage>> next = full.receiveAsync(PATIENCE);
            pollUntilDone(next);
            assertThat(next.get().orElseThrow().size()).isEqualTo(i);
        }
        polled.awaitSuccesses(6);
        assertThat(polled.results).extracting(Node.Result::handle).isEqualTo(handles);
    }

    @Test
    void aReplyComesAfterEarlierMessagesThatAreNotHeldBack() throws Exception {
        BlockingEndpoint client = blocking(Node.options());
        BlockingEndpoint server = blocking(Node.options());
        CompletableFuture<ReceivedMessage> reply =
                client.connect(server.address()).requestAsync(new byte[1], PATIENCE);
        ReceivedMessage request = server.receive(PATIENCE).orElseThrow();

        var _ = request.sender().sendAsync(new byte[2 << 20], PATIENCE);
        request.reply(new byte[1], PATIENCE);

        reply.get().close();
        client.receive(Duration.ZERO).orElseThrow().close();
    }

    @Test
    void aReplyArrivesWhileRequestsFillThePoolAndALateOneTakesNoneOfIt() throws Exception {
        int size = 1 << 20;
        BlockingEndpoint server = blocking(Testbed.options().poolBytes(SMALL_POOL), Node.options());
        BlockingEndpoint client = blocking(Node.options());
        BlockingPeer toClient = server.connect(client.address());
        CompletableFuture<ReceivedMessage> late = toClient.requestAsync(new byte[1], PATIENCE);
        ReceivedMessage givenUp = client.receive(PATIENCE).orElseThrow();
        assertThat(late.cancel(false)).isTrue();
        givenUp.sender().send(new byte[size], PATIENCE);

        try (ReceivedMessage _ = server.receive(PATIENCE).orElseThrow()) {
            try (Lease _ = server.context().lease(size)) {
                givenUp.reply(new byte[size], PATIENCE);
            }
            CompletableFuture<ReceivedMessage> reply = toClient.requestAsync(new byte[1], PATIENCE);
            client.receive(PATIENCE).orElseThrow().reply(new byte[size], PATIENCE);
            reply.get().close();
        }
        assertThat(server.context().counters().get("pool.shortages")).isPositive();
    }

    @Test
    void aPausedPeerIsResumedAlthoughAnotherKeepsTheInboxMoreThanHalfFull() throws Exception {
        BlockingEndpoint server = blocking(Node.options().inboxDepth(8));
        BlockingPeer steady = blocking(Node.options()).connect(server.address());
        BlockingPeer paused = blocking(Node.options()).connect(server.address());
        for (int i = 0; i < 7; i++) steady.send(new byte[1], PATIENCE);
        paused.send(new byte[1], PATIENCE);
        CompletableFuture<Long> held = paused.sendAsync(new byte[1], PATIENCE);
        server.receive(PATIENCE).orElseThrow().close();
        server.receive(PATIENCE).orElseThrow().close();

        for (int i = 0; i < 2; i++) {
            steady.send(new byte[1], PATIENCE);
            server.receive(PATIENCE).orElseThrow().close();
        }

        assertThat(held).succeedsWithin(PATIENCE);
    }
}
