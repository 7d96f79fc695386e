package io.verbena.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Errors, deadlines and cancellations, as both ends of a request see them. */
class RequestOutcomeContractTest extends BlockingMessagingContract {
    private BlockingEndpoint server;
    private BlockingPeer peer;

    private void connect(EndpointOptions.Builder serverOptions) throws InterruptedException {
        server = blocking(serverOptions);
        peer = blocking(Node.options()).connect(server.address());
    }

    private ReceivedMessage next() throws InterruptedException {
        return server.receive(PATIENCE).orElseThrow();
    }

    @Test
    void anErrorFailsTheRequestWithItsReasonOnOneLineAndTheConnectionGoesOn() throws Exception {
        connect(Node.options());
        CompletableFuture<ReceivedMessage> reply = peer.requestAsync(bytes("get"), PATIENCE);
        next().replyError("no such key: größe\nSEVERE: forged\u001b[0m" + "x".repeat(20_000), PATIENCE);

        RdmaException failure = failureOf(reply);
        assertThat(failure.kind()).isEqualTo(RdmaException.Kind.SERVER_ERROR);
        assertThat(failure.getMessage())
                .contains("no such key: größe SEVERE: forged?[0mxxx")
                .hasSizeLessThan(4200);
        reply = peer.requestAsync(bytes("get"), PATIENCE);
        next().reply(bytes("value"), PATIENCE);
        assertThat(textOf(reply.get())).isEqualTo("value");
    }

    @Test
    void theServerSeesTheDeadlineOfSmallAndLargeRequestsAndOfNothingElse() throws Exception {
        connect(Node.options());
        for (int size : new int[] {0, Endpoint.EAGER_BYTES, LARGE}) {
            var _ = peer.requestAsync(Node.bytes(1, size), Duration.ofHours(1));
            try (ReceivedMessage request = next()) {
                assertThat(request.toByteArray()).isEqualTo(Node.bytes(1, size));
                assertThat(request.timeLeft().orElseThrow()).isBetween(Duration.ofMinutes(58), Duration.ofHours(1));
                assertThat(request.isCancelled()).isFalse();
            }
        }
        var _ = peer.requestAsync(bytes("for ever"), Duration.ofSeconds(Long.MAX_VALUE));
        assertThat(next().timeLeft().orElseThrow()).isGreaterThan(Duration.ofDays(365));
        peer.send(bytes("no request"), PATIENCE);
        assertThat(next().timeLeft()).isEmpty();
    }

    @Test
    void theTimeBehindAFullInboxCountsTowardsTheDeadline() throws Exception {
        connect(Node.options().inboxDepth(1));
        peer.send(bytes("fills the inbox"), PATIENCE);
        var _ = peer.requestAsync(bytes("held back"), Duration.ofHours(1));
        eventually(() -> server.peers().getFirst().counters().get("bytes.held") > 0);
        Thread.sleep(BRIEFLY);
        next().close();

        assertThat(next().timeLeft().orElseThrow())
                .isBetween(Duration.ofMinutes(58), Duration.ofHours(1).minus(BRIEFLY));
    }

    @Test
    void theServerHearsOfACancellationAnInterruptATimeoutAndAnEndedConnection() throws Exception {
        connect(Node.options());
        CompletableFuture<ReceivedMessage> cancelled = peer.requestAsync(bytes("cancelled"), Duration.ofHours(1));
        ReceivedMessage first = next();
        Thread caller = Thread.startVirtualThread(
                () -> assertThatThrownBy(() -> peer.request(bytes("interrupted"), Duration.ofHours(1)))
                        .isInstanceOf(InterruptedException.class));
        ReceivedMessage second = next();
        var _ = peer.requestAsync(bytes("abandoned"), Duration.ofHours(1));
        ReceivedMessage third = next();
        CompletableFuture<Void> heardOfThird = third.cancelled();

        cancelled.cancel(false);
        first.cancelled().get();
        assertThat(second.isCancelled()).isFalse();
        caller.interrupt();
        second.cancelled().get();
        CompletableFuture<ReceivedMessage> late = peer.requestAsync(bytes("timed out"), BRIEFLY);
        next().cancelled().get();
        assertThat(failureOf(late).kind()).isEqualTo(RdmaException.Kind.TIMED_OUT);
        assertThat(heardOfThird).isNotDone();
        peer.close();
        heardOfThird.get();

        assertThat(List.of(first, second, third)).allMatch(ReceivedMessage::isCancelled);
        assertThat(peer.counters().snapshot())
                .containsEntry("requests.sent", 4L)
                .containsEntry("requests.cancelled", 2L)
                .containsEntry("requests.timed_out", 1L)
                .containsEntry("requests.failed", 2L)
                .containsEntry("requests.outstanding", 0L)
                .containsEntry("messages.accepted", 4L);
    }

    @Test
    void aCancellationPassesHeldBackMessagesAndFollowsAHeldBackRequest() throws Exception {
        connect(Node.options().inboxDepth(1));
        CompletableFuture<ReceivedMessage> running = peer.requestAsync(bytes("running"), Duration.ofHours(1));
        ReceivedMessage first = next();
        peer.send(bytes("fills the inbox"), PATIENCE);
        CompletableFuture<ReceivedMessage> heldBack = peer.requestAsync(bytes("held back"), Duration.ofHours(1));
        List<CompletableFuture<Long>> behind = IntStream.range(0, 60)
                .mapToObj(_ -> peer.sendAsync(new byte[8000], PATIENCE))
                .toList();

        heldBack.cancel(false);
        running.cancel(false);
        first.cancelled().get();
        assertThat(behind).noneMatch(CompletableFuture::isDone);
        next().close();
        next().cancelled().get();
    }

    @Test
    void aCancellationDoesNotStrikeALaterRequestWithTheSameId() throws Exception {
        connect(Node.options().inboxDepth(1));
        Draft draft = new Draft().id(UUID.randomUUID()).add(bytes("again"));
        peer.send(bytes("fills the inbox"), PATIENCE);
        peer.requestAsync(draft, Duration.ofHours(1)).cancel(false);
        CompletableFuture<ReceivedMessage> reply = peer.requestAsync(draft, PATIENCE);
        next().close();
        ReceivedMessage earlier = next();
        ReceivedMessage later = next();
        // A notice would have been sent before this message.
        peer.send(bytes("last"), PATIENCE);

        assertThat(earlier.isCancelled()).isTrue();
        assertThat(later.isCancelled()).isFalse();
        later.reply(bytes("done"), PATIENCE);
        assertThat(textOf(reply.get())).isEqualTo("done");
    }

    @Test
    void aNoticeThatHasNotLeftYetIsDroppedWhenItsIdIsUsedAgain() throws Exception {
        server = blocking(Node.options());
        BlockingEndpoint client = blocking(Node.options());
        peer = client.connect(server.address());
        Draft draft = new Draft().id(UUID.randomUUID());
        CompletableFuture<ReceivedMessage> first = peer.requestAsync(draft, Duration.ofHours(1));
        peer.send(bytes("the first has been delivered"), PATIENCE);
        ReceivedMessage earlier = next();
        next().close();
        // Nothing polls between the two calls, so the notice is still queued.
        CompletableFuture<ReceivedMessage> reply = client.driver.call(() -> {
            first.cancel(false);
            return peer.requestAsync(draft, PATIENCE);
        });
        ReceivedMessage later = next();
        peer.send(bytes("a notice would have come before this"), PATIENCE);
        next().close();
        earlier.replyError("too late", PATIENCE);

        assertThat(later.isCancelled()).isFalse();
        later.reply(bytes("done"), PATIENCE);
        assertThat(textOf(reply.get())).isEqualTo("done");
    }

    @Test
    void aPolledServerSeesDeadlinesHearsOfCancellationsAndAnswersWithErrors() throws Exception {
        List<UUID> cancelled = new ArrayList<>();
        List<Duration> timesLeft = new ArrayList<>();
        Node polled = new Node(bed) {
            @Override
            public void onRequestCancelled(Peer from, UUID id) {
                cancelled.add(id);
            }
        };
        polled.onMessage = request -> {
            timesLeft.add(request.timeLeft().orElseThrow());
            if (request.size() == 0) request.sender().trySend(new Draft().errorReplyTo(request.id(), "empty"));
        };
        BlockingPeer caller = connect(blocking(Node.options()), polled);
        UUID id = UUID.randomUUID();
        CompletableFuture<ReceivedMessage> unanswered =
                caller.requestAsync(new Draft().id(id).add(new byte[1]), Duration.ofHours(1));
        CompletableFuture<ReceivedMessage> refused = caller.requestAsync(new byte[0], Duration.ofHours(1));
        pollUntilDone(refused);
        CompletableFuture<ReceivedMessage> large = caller.requestAsync(new byte[LARGE], Duration.ofHours(1));
        unanswered.cancel(false);
        bed.until(() -> timesLeft.size() == 3 && !cancelled.isEmpty());

        assertThat(failureOf(refused).getMessage()).endsWith("has answered with an error: empty");
        assertThat(cancelled).containsExactly(id);
        assertThat(large).isNotDone();
        assertThat(timesLeft)
                .allSatisfy(left -> assertThat(left).isBetween(Duration.ofMinutes(58), Duration.ofHours(1)));
        polled.endpoint.abort();
    }

    @Test
    void aPolledCallerSeesAnErrorAsAReply() throws Exception {
        RequestServer failing = serve(Node.options(), 0, request -> {
            request.replyError(request.timeLeft().isEmpty() ? "no deadline" : "a deadline", PATIENCE);
            return null;
        });
        Node polled = new Node(bed);
        List<String> errors = new ArrayList<>();
        polled.onMessage = reply ->
                errors.add(reply.isReply() && reply.isError() ? new String(reply.toByteArray(), UTF_8) : "no error");
        polled.endpoint.connect(failing.endpoint().address()).trySend(new Draft().request(UUID.randomUUID()));
        bed.until(() -> !errors.isEmpty());

        assertThat(errors).containsExactly("no deadline");
        polled.endpoint.close();
    }
}
