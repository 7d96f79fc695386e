package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** How a client connects, reconnects and repeats. */
class RequestClientContractTest extends BlockingMessagingContract {
    private final ReservedPort port = new ReservedPort();
    private final List<UUID> handled = new CopyOnWriteArrayList<>();

    @AfterEach
    void releasePort() {
        port.close();
    }

    private RequestServer serveEcho() {
        return serve(Node.options(), port.number(), request -> {
            handled.add(request.id());
            return request.toByteArray();
        });
    }

    /** Returns an endpoint on the port that receives only when the test does. */
    private BlockingEndpoint listen(ContextOptions.Builder context, EndpointOptions.Builder options) {
        BlockingEndpoint endpoint = blocking(context, options);
        endpoint.listen(port.address());
        return endpoint;
    }

    @Test
    void requestsWaitForTheServerAndArriveAsTheyWereWhenTheirCallsReturned() throws Exception {
        BlockingEndpoint endpoint = blocking(Node.options());
        RequestClient client = RequestClient.open(endpoint, HOST, port.number());
        byte[] small = bytes("small");
        CompletableFuture<ReceivedMessage> first = client.requestAsync(small, PATIENCE);
        Arrays.fill(small, (byte) 0);
        CompletableFuture<ReceivedMessage> second;
        try (Lease large = endpoint.context().lease(LARGE)) {
            large.segment().copyFrom(MemorySegment.ofArray(Node.bytes(1, LARGE)));
            second = client.requestAsync(new Draft().add(large), PATIENCE);
        }
        RdmaException unreachable = failureOf(client.requestAsync(bytes("impatient"), BRIEFLY));
        assertThat(client.peer()).isEmpty();
        serveEcho();

        assertThat(unreachable.kind()).isEqualTo(RdmaException.Kind.UNAVAILABLE);
        assertThat(unreachable.getMessage()).contains(HOST + ":" + port.number(), "was not delivered");
        assertThat(textOf(first.get())).isEqualTo("small");
        try (ReceivedMessage reply = second.get()) {
            assertThat(reply.toByteArray()).isEqualTo(Node.bytes(1, LARGE));
        }
        assertThat(handled).hasSize(2);
        assertThat(endpoint.counters().snapshot())
                .containsEntry("requests.sent", 3L)
                .containsEntry("requests.failed", 1L)
                .containsEntry("requests.timed_out", 1L);
    }

    @Test
    void onlyAnIdempotentRequestThatMayHaveBeenDeliveredIsRepeated() throws Exception {
        // With this timeout, only the end of the connection's socket can tell the client in time.
        BlockingEndpoint endpoint = blocking(Testbed.options().peerTimeout(Duration.ofMinutes(10)), Node.options());
        RequestClient client = RequestClient.open(endpoint, HOST, port.number());
        BlockingEndpoint doomed = listen(Testbed.options(), Node.options());
        CompletableFuture<ReceivedMessage> once = client.requestAsync(bytes("once"), PATIENCE);
        CompletableFuture<ReceivedMessage> repeated = client.idempotent().requestAsync(bytes("repeated"), PATIENCE);
        doomed.receive(PATIENCE).orElseThrow().close();
        UUID repeatedId = doomed.receive(PATIENCE).orElseThrow().id();
        doomed.abort();

        assertThat(failureOf(once).kind()).isEqualTo(RdmaException.Kind.DISCONNECTED);
        serveEcho();
        assertThat(textOf(repeated.get())).isEqualTo("repeated");
        assertThat(handled).containsExactly(repeatedId);
        assertThat(textOf(client.request(bytes("later"), PATIENCE))).isEqualTo("later");
        assertThat(client.counters().snapshot())
                .containsEntry("requests.sent", 3L)
                .containsEntry("requests.failed", 1L);
    }

    @Test
    void gracefulRestartsUnderLoadFailNoRequestAndRepeatNone() throws Exception {
        RequestClient client = clientOf(port.number());
        var isOver = new AtomicBoolean();
        var answered = new AtomicInteger();
        Callable<Void> caller = () -> {
            for (int i = 0; !isOver.get(); i++) {
                client.request(new byte[i % 7 == 0 ? LARGE : 100], PATIENCE).close();
                answered.incrementAndGet();
            }
            return null;
        };
        try (ExecutorService threads = Executors.newFixedThreadPool(4)) {
            List<Future<Void>> callers =
                    Stream.generate(() -> threads.submit(caller)).limit(4).toList();
            for (int restarts = 0; restarts <= 5; restarts++) {
                int before = answered.get();
                RequestServer server = serveEcho();
                eventually(
                        () -> answered.get() > before + 20 || callers.stream().anyMatch(Future::isDone));
                if (restarts < 5) server.close();
            }
            isOver.set(true);
            for (Future<Void> each : callers) each.get();
        }

        assertThat(handled).hasSize(answered.get()).doesNotHaveDuplicates();
    }

    @Test
    void aRepeatThatFindsNoServerNeverClaimsThatNothingWasDelivered() throws Exception {
        BlockingEndpoint doomed = listen(Testbed.options(), Node.options());
        RequestClient client = clientOf(port.number()).idempotent();
        CompletableFuture<ReceivedMessage> reply = client.requestAsync(bytes("repeated"), PATIENCE);
        doomed.receive(PATIENCE).orElseThrow().close();
        doomed.abort();
        listen(Testbed.options().secret(Secret.of("a secret of the next server")), Node.options());

        assertThat(failureOf(reply).kind()).isEqualTo(RdmaException.Kind.DISCONNECTED);
        assertThat(failureOf(reply).getMessage()).contains("it needs a secret");
        assertThat(failureOf(client.requestAsync(bytes("new"), PATIENCE)).kind())
                .isEqualTo(RdmaException.Kind.REFUSED);
    }

    @Test
    void anErrorOrARefusalForSizeIsNeverRepeated() throws Exception {
        serve(Node.options().maxMessageBytes(100), port.number(), request -> {
            handled.add(request.id());
            request.replyError("no", PATIENCE);
            return null;
        });
        RequestClient client = clientOf(port.number()).idempotent();

        assertThat(failureOf(client.requestAsync(new byte[1], PATIENCE)).kind())
                .isEqualTo(RdmaException.Kind.SERVER_ERROR);
        assertThat(failureOf(client.requestAsync(new byte[101], PATIENCE)).kind())
                .isEqualTo(RdmaException.Kind.REFUSED);
        assertThat(handled).hasSize(1);
    }

    @Test
    void aFullServerIsTriedAgainWithBackOffUntilItHasRoom() throws Exception {
        RequestServer server = serve(Node.options().maxPeers(1), port.number(), ReceivedMessage::toByteArray);
        RequestClient first = clientOf(port.number());
        first.request(bytes("first"), PATIENCE).close();
        RequestClient second = clientOf(port.number());
        long start = System.nanoTime();
        CompletableFuture<ReceivedMessage> reply = second.requestAsync(bytes("second"), PATIENCE);
        eventually(() -> server.counters().get("handshakes.refused") >= 5);
        // The four pauses last at least half of 10, 20, 40 and 80 ms.
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(75));
        first.close();

        assertThat(textOf(reply.get())).isEqualTo("second");
    }

    @Test
    void pastTheQueuesDepthAnAsyncCallBlocksUntilThereIsAConnection() throws Exception {
        RequestClient client = RequestClient.open(blocking(Node.options().queueDepth(2)), HOST, port.number());
        List<CompletableFuture<ReceivedMessage>> replies = new CopyOnWriteArrayList<>();
        Thread caller = Thread.ofPlatform().start(() -> {
            for (int i = 0; i < 50; i++) replies.add(client.requestAsync(bytes("x".repeat(4000)), PATIENCE));
        });
        eventually(
                () -> client.counters().get("requests.outstanding") == 3 && caller.getState() == Thread.State.WAITING);
        assertThat(replies).hasSize(2);
        serveEcho();
        caller.join();

        assertThat(replies)
                .hasSize(50)
                .allSatisfy(reply -> assertThat(textOf(reply.get())).hasSize(4000));
    }

    @Test
    void aBlockedAsyncCallReturnsWhenAnEarlierOneLeavesTheQueue() throws Exception {
        RequestClient client = RequestClient.open(blocking(Node.options().queueDepth(1)), HOST, port.number());
        CompletableFuture<ReceivedMessage> first = client.requestAsync(bytes("first"), PATIENCE);
        var second = new CompletableFuture<CompletableFuture<ReceivedMessage>>();
        Thread.ofPlatform().start(() -> second.complete(client.requestAsync(bytes("second"), Duration.ofHours(1))));
        eventually(() -> client.counters().get("requests.outstanding") == 2);
        first.cancel(false);

        assertThat(second.get()).isNotDone();
    }

    @Test
    void requestsThatWereStillQueuedWhenTheServerDiedGoToTheNextOne() throws Exception {
        BlockingEndpoint doomed = listen(Testbed.options(), Node.options().inboxDepth(1));
        RequestClient client = clientOf(port.number());
        List<CompletableFuture<ReceivedMessage>> replies = Stream.generate(
                        () -> client.requestAsync(new byte[8000], PATIENCE))
                .limit(100)
                .toList();
        eventually(() -> doomed.counters().get("inbox.depth") == 1);
        doomed.abort();
        serveEcho();

        assertThat(failureOf(replies.getFirst()).kind()).isEqualTo(RdmaException.Kind.DISCONNECTED);
        // At most a window of 32 requests can have left behind the first.
        assertThat(replies.subList(34, 100))
                .allSatisfy(reply -> assertThat(textOf(reply.get())).hasSize(8000));
        assertThat(handled)
                .doesNotContain(doomed.receive(PATIENCE).orElseThrow().id());
    }

    @Test
    void closingFailsWhatWaitsAndLeavesOtherClientsOfTheEndpointAlone() throws Exception {
        BlockingEndpoint endpoint = blocking(Node.options());
        RequestClient early = RequestClient.open(endpoint, HOST, port.number());
        CompletableFuture<ReceivedMessage> waiting = early.requestAsync(bytes("never"), PATIENCE);
        early.close();
        RequestServer server = serveEcho();
        RequestClient staying = RequestClient.open(endpoint, HOST, port.number());
        staying.request(bytes("before"), PATIENCE).close();
        try (RequestClient leaving = RequestClient.open(endpoint, HOST, port.number())) {
            leaving.request(bytes("leaving"), PATIENCE).close();
        }
        eventually(() -> server.counters().get("peers.current") == 1);

        assertThat(failureOf(waiting).getMessage()).contains("closed");
        assertThatThrownBy(() -> early.request(bytes("late"), PATIENCE)).isInstanceOf(IllegalStateException.class);
        assertThat(textOf(staying.request(bytes("after"), PATIENCE))).isEqualTo("after");
        assertThat(handled).hasSize(3);
        assertThat(endpoint.counters().get("peers.current")).isOne();
    }

    @Test
    void closingTheEndpointFailsWhatWaitsForAConnection() {
        BlockingEndpoint endpoint = blocking(Node.options());
        CompletableFuture<ReceivedMessage> waiting =
                RequestClient.open(endpoint, HOST, port.number()).requestAsync(bytes("never"), PATIENCE);
        endpoint.close();

        assertThat(failureOf(waiting).kind()).isEqualTo(RdmaException.Kind.DISCONNECTED);
    }
}
