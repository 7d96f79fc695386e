package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.verbena.base.RdmaException;
import io.verbena.testing.ThreadStacks;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Testbed;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A message that an endpoint has acknowledged can be received, however the endpoint ends. */
class BlockingCloseContractTest extends BlockingMessagingContract {
    private BlockingEndpoint server;
    private BlockingPeer peer;

    @BeforeEach
    void connect() throws InterruptedException {
        server = blocking(Node.options());
        peer = blocking(Testbed.options().peerTimeout(Testbed.SHORT_TIMEOUT), Node.options())
                .connect(server.address());
        peer.send(Node.bytes(1, 10), PATIENCE);
        peer.send(Node.bytes(2, LARGE), PATIENCE);
    }

    private void assertBothCanBeReceivedAndThen(RdmaException.Kind end) throws Exception {
        assertThat(server.receive(PATIENCE).orElseThrow().toByteArray()).isEqualTo(Node.bytes(1, 10));
        try (ReceivedMessage large = server.receiveAsync(PATIENCE).get().orElseThrow()) {
            assertThat(large.toByteArray()).isEqualTo(Node.bytes(2, LARGE));
        }
        assertThat(catchThrowableOfType(RdmaException.class, () -> server.receive(PATIENCE))
                        .kind())
                .isEqualTo(end);
        assertThat(server.receiveAsync(PATIENCE)).isCompletedExceptionally();
    }

    @Test
    void afterTheContextHasClosedAndFreedItsPool() throws Exception {
        server.context().close();

        assertThat(server.context().counters().get("pool.leased_bytes")).isZero();
        assertBothCanBeReceivedAndThen(RdmaException.Kind.DISCONNECTED);
    }

    @Test
    void afterAnAbort() throws Exception {
        server.abort();

        assertBothCanBeReceivedAndThen(RdmaException.Kind.DISCONNECTED);
    }

    @Test
    void afterAnErrorThatAlsoFailsThePeer() throws Exception {
        CompletableFuture<ReceivedMessage> unanswered =
                server.peers().getFirst().requestAsync(new byte[1], PATIENCE);

        server.endpoint
                .shared
                .loop
                .newSignal(() -> {
                    throw new OutOfMemoryError("for a moment");
                })
                .run();

        assertThatThrownBy(unanswered::join).hasMessageContainingAll("has broken", "for a moment");
        assertThat(peer.ended().get().state()).isEqualTo(ConnectionState.FAILED);
        assertBothCanBeReceivedAndThen(RdmaException.Kind.FAILED);
    }

    @Test
    void aShutdownRefusesNewMessagesAndWaitsUntilTheOthersAreFinished() throws Exception {
        CompletableFuture<ReceivedMessage> reply = peer.requestAsync(new byte[1], PATIENCE);
        peer.send(new byte[0], PATIENCE);
        var shutdown = new FutureTask<>(() -> server.shutdown(PATIENCE));
        Thread hook = Thread.ofPlatform().start(shutdown);
        ThreadStacks.awaitInside(hook, "awaitFinished");

        RdmaException refusal = catchThrowableOfType(RdmaException.class, () -> peer.send(new byte[1], PATIENCE));
        assertThat(refusal.kind()).isEqualTo(RdmaException.Kind.REFUSED);
        List<ReceivedMessage> all = new ArrayList<>();
        for (int i = 0; i < 4; i++) all.add(server.receive(PATIENCE).orElseThrow());
        ReceivedMessage request = all.remove(2);
        all.forEach(ReceivedMessage::close);
        assertThat(hook.join(BRIEFLY)).isFalse();
        request.reply(new byte[5], PATIENCE);

        assertThat(shutdown.get()).isTrue();
        assertThat(reply.get().size()).isEqualTo(5);
        assertThat(peer.ended().get().state()).isEqualTo(ConnectionState.CLOSED);
    }

    @Test
    void aShutdownSaysIfMessagesWereLeft() throws Exception {
        assertThat(server.shutdown(BRIEFLY)).isFalse();

        assertBothCanBeReceivedAndThen(RdmaException.Kind.DISCONNECTED);
    }
}
