package io.verbena.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.base.RdmaException;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a request server does with its handler's results, and how it closes. */
class RequestServerContractTest extends BlockingMessagingContract {
    private final CountDownLatch release = new CountDownLatch(1);
    private final List<String> handled = new CopyOnWriteArrayList<>();

    private byte[] echoWhenReleased(ReceivedMessage request) throws InterruptedException {
        handled.add(new String(request.toByteArray(), UTF_8));
        release.await();
        return request.toByteArray();
    }

    private RequestClient clientOf(RequestServer server) {
        return clientOf(server.address().getPort());
    }

    private static List<CompletableFuture<ReceivedMessage>> numbered(RequestClient client, int count) {
        return IntStream.range(0, count)
                .mapToObj(i -> client.requestAsync(bytes("" + i), PATIENCE))
                .toList();
    }

    private static void assertNumbered(List<CompletableFuture<ReceivedMessage>> replies) {
        for (int i = 0; i < replies.size(); i++)
            assertThat(textOf(replies.get(i).join())).isEqualTo("" + i);
    }

    @Test
    void manyCallersGetTheirOwnRepliesOfEverySize() throws Exception {
        RequestServer server = serve(Node.options(), 0, ReceivedMessage::toByteArray);
        RequestClient client = clientOf(server);
        List<Callable<Void>> callers = IntStream.range(0, 16)
                .<Callable<Void>>mapToObj(caller -> () -> {
                    for (int i = 0; i < 20; i++) {
                        byte[] sent = Node.bytes(100L * caller + i, i == caller ? LARGE : i * 500);
                        try (ReceivedMessage reply = client.request(sent, PATIENCE)) {
                            assertThat(Arrays.mismatch(reply.toByteArray(), sent))
                                    .isEqualTo(-1);
                        }
                    }
                    return null;
                })
                .toList();
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<Void> caller : threads.invokeAll(callers)) caller.get();
        }

        assertThat(client.counters().snapshot())
                .containsEntry("requests.sent", 320L)
                .containsEntry("requests.failed", 0L);
        assertThat(server.counters().get("peers.opened")).isOne();
    }

    @Test
    void whateverGoesWrongInAHandlerFailsItsRequestAtOnce() throws Exception {
        RequestServer server =
                serve(Node.options().maxHandlers(1), 0, request -> switch (new String(request.toByteArray(), UTF_8)) {
                    case "exception" -> throw new IOException("the disk is full");
                    case "error" -> throw new StackOverflowError();
                    case "long" -> throw new IOException("x".repeat(300));
                    case "null" -> null;
                    case "small" -> new byte[200];
                    case "large" -> new byte[LARGE];
                    default -> {
                        Thread.currentThread().interrupt();
                        yield bytes(Thread.currentThread().isVirtual() ? "virtual" : "platform");
                    }
                });
        // The limit lets an error through, and no reply of more bytes.
        RequestClient client = RequestClient.open(
                blocking(Node.options().maxMessageBytes(199)),
                HOST,
                server.address().getPort());

        Map.of(
                        "exception",
                        "IOException: the disk is full",
                        "error",
                        "StackOverflowError",
                        "long",
                        "with an error",
                        "null",
                        "returned null",
                        "small",
                        "maxMessageBytes",
                        "large",
                        "maxMessageBytes")
                .forEach((request, reason) -> {
                    RdmaException failure = failureOf(client.requestAsync(bytes(request), PATIENCE));
                    assertThat(failure.kind()).isEqualTo(RdmaException.Kind.SERVER_ERROR);
                    assertThat(failure.getMessage()).contains(reason);
                });
        assertThat(textOf(client.request(bytes("thread"), PATIENCE))).isEqualTo("virtual");
        assertThat(server.counters().get("handlers.failed")).isEqualTo(4);
    }

    @Test
    void atMostTheBoundOfHandlersRunAndACancelledRequestIsSkipped() throws Exception {
        RequestServer server = serve(Node.options().maxHandlers(3), 0, this::echoWhenReleased);
        RequestClient client = clientOf(server);
        List<CompletableFuture<ReceivedMessage>> replies = numbered(client, 10);
        CompletableFuture<ReceivedMessage> unwanted = client.requestAsync(bytes("unwanted"), PATIENCE);
        eventually(() -> server.counters().get("inbox.depth") == 8 && handled.size() == 3);
        assertThat(server.counters().get("handlers.running")).isEqualTo(3);
        BlockingPeer peer = client.peer().orElseThrow();
        eventually(() -> peer.counters().get("messages.succeeded") == 11);
        long frames = peer.counters().get("frames.sent");
        unwanted.cancel(false);
        eventually(() -> peer.counters().get("frames.sent") > frames);
        // This message follows the notice, and is handled although it is no request.
        peer.send(bytes("one-way"), PATIENCE);
        release.countDown();

        assertNumbered(replies);
        server.close();
        assertThat(handled).hasSize(11).contains("one-way").doesNotContain("unwanted");
        assertThat(server.counters().get("handlers.skipped")).isOne();
    }

    @ParameterizedTest
    @ValueSource(ints = {4000, LARGE})
    void aCallerThatTakesNoRepliesHoldsUpOnlyItselfAndLosesNone(int replyBytes) throws Exception {
        int requests = replyBytes == LARGE ? 100 : 800;
        var answered = new AtomicInteger();
        RequestServer server = serve(Node.options().maxHandlers(2).closeTimeout(BRIEFLY), 0, request -> {
            release.await();
            answered.incrementAndGet();
            return request.size() == 0 ? new byte[replyBytes] : bytes("other");
        });
        Node slow = new Node(bed);
        Set<UUID> replies = new HashSet<>();
        slow.onMessage = reply -> assertThat(reply.size() == replyBytes && replies.add(reply.id()))
                .isTrue();
        Peer peer = slow.endpoint.connect(server.endpoint().address());
        peer.pause();
        for (int i = 0; i < requests; i++) slow.send(() -> peer.trySend(new Draft().request(UUID.randomUUID())));
        slow.awaitSuccesses(requests);
        release.countDown();
        assertThat(textOf(clientOf(server).request(bytes("other"), PATIENCE))).isEqualTo("other");
        // A reply that waits longer than closeTimeout must not be dropped.
        bed.pass(BRIEFLY.multipliedBy(2));
        assertThat(answered.get()).isLessThan(requests);
        peer.resume();
        bed.until(() -> replies.size() == requests);

        slow.endpoint.close();
        assertThat(server.shutdown(PATIENCE)).isTrue();
    }

    @Test
    void closingAnswersWhatHasArrivedWhileNewRequestsGoToTheNextServer() throws Exception {
        try (var port = new ReservedPort()) {
            RequestServer old = serve(Node.options().maxHandlers(2), port.number(), this::echoWhenReleased);
            RequestClient client = clientOf(old);
            List<CompletableFuture<ReceivedMessage>> replies = numbered(client, 10);
            eventually(() -> old.counters().get("inbox.depth") == 8);
            Thread closer = Thread.ofPlatform().start(old::close);
            eventually(() -> closer.getState() == Thread.State.TIMED_WAITING);
            serve(Node.options(), port.number(), _ -> bytes("next"));

            assertThat(textOf(client.request(bytes("new"), PATIENCE))).isEqualTo("next");
            assertThat(old.ended()).isNotDone();
            release.countDown();
            assertNumbered(replies);
            closer.join();
            assertThat(old.ended()).isCompleted();
            assertThat(handled).hasSize(10);
        }
    }

    @Test
    void closingTheContextDrainsToo() throws Exception {
        RequestServer server = serve(Node.options().maxHandlers(1), 0, this::echoWhenReleased);
        List<CompletableFuture<ReceivedMessage>> replies = numbered(clientOf(server), 3);
        eventually(() -> server.counters().get("inbox.depth") == 2);
        Thread closer = Thread.ofPlatform().start(server.endpoint().context()::close);
        eventually(() -> closer.getState() == Thread.State.TIMED_WAITING);
        release.countDown();

        assertNumbered(replies);
        closer.join();
    }

    @Test
    void aHandlerThatOutlastsTheShutdownIsInterruptedAndItsCallerIsTold() throws Exception {
        var interrupted = new CompletableFuture<Throwable>();
        RequestServer server = serve(Node.options(), 0, request -> {
            interrupted.complete(catchThrowable(() -> echoWhenReleased(request)));
            return null;
        });
        CompletableFuture<ReceivedMessage> reply = clientOf(server).requestAsync(bytes("stuck"), PATIENCE);
        eventually(() -> !handled.isEmpty());

        assertThat(server.shutdown(BRIEFLY)).isFalse();
        assertThat(failureOf(reply).kind()).isEqualTo(RdmaException.Kind.DISCONNECTED);
        assertThat(interrupted.get()).isInstanceOf(InterruptedException.class);
    }

    @Test
    void aShutdownDoesNotWaitPastItsTimeoutForAPeerThatTakesNothing() throws Exception {
        Duration never = Duration.ofMinutes(10);
        RequestServer server = RequestServer.start(
                context(Testbed.options().peerTimeout(never)),
                Node.options().closeTimeout(never).build(),
                new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
                this::echoWhenReleased);
        Node idle = new Node(bed);
        idle.endpoint.connect(server.endpoint().address());
        bed.until(() -> !idle.connected.isEmpty());
        eventually(() -> server.endpoint().peers().size() == 1);

        assertThat(server.shutdown(BRIEFLY)).isTrue();
        idle.endpoint.abort();
    }

    @Test
    void theHandlersEndWithTheirEndpoint() throws Exception {
        RequestServer server = serve(Node.options(), 0, this::echoWhenReleased);
        var _ = clientOf(server).requestAsync(bytes("stuck"), PATIENCE);
        eventually(() -> !handled.isEmpty());
        server.endpoint().abort();

        server.ended().get();
        eventually(() -> server.counters().get("handlers.running") == 0);
    }

    @Test
    void aRequestIsServedWhileAHandlerThatWasAlwaysQuickBlocks() throws Exception {
        RequestServer server =
                serve(Node.options(), 0, request -> request.size() == 0 ? new byte[1] : echoWhenReleased(request));
        RequestClient client = clientOf(server);
        for (int i = 0; i < 2000; i++) client.request(new byte[0], PATIENCE).close();
        List<CompletableFuture<ReceivedMessage>> blocked = numbered(client, 1);
        eventually(() -> !handled.isEmpty());

        client.request(new byte[0], PATIENCE).close();
        release.countDown();
        assertNumbered(blocked);
    }

    @Test
    void aHandlerMayCloseItsOwnServer() throws Exception {
        var self = new CompletableFuture<RequestServer>();
        self.complete(serve(Node.options(), 0, _ -> {
            assertThatThrownBy(() -> self.get().shutdown(PATIENCE)).hasMessageContaining("Call close()");
            self.get().close();
            return bytes("bye");
        }));

        assertThat(textOf(clientOf(self.get()).request(bytes("stop"), PATIENCE)))
                .isEqualTo("bye");
        assertThat(self.get().ended().get()).isSameAs(self.get());
    }

    @Test
    void aThreadThatAHandlerLetsACancellationInterruptServesNoLaterRequest() throws Exception {
        List<Thread> threads = new CopyOnWriteArrayList<>();
        RequestServer server = serve(Node.options().maxHandlers(1), 0, request -> {
            threads.add(Thread.currentThread());
            var _ = request.cancelled().thenRun(Thread.currentThread()::interrupt);
            if (request.size() == 0) release.await();
            return bytes("done");
        });
        RequestClient client = clientOf(server);
        CompletableFuture<ReceivedMessage> slow = client.requestAsync(new byte[0], PATIENCE);
        eventually(() -> !threads.isEmpty());
        slow.cancel(false);

        assertThat(textOf(client.request(bytes("quick"), PATIENCE))).isEqualTo("done");
        assertThat(threads).hasSize(2).doesNotHaveDuplicates();
    }
}
