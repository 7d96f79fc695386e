package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** The caller may reuse a buffer as soon as its call has ended, in whichever way. */
class BlockingBufferContractTest extends BlockingMessagingContract {
    private enum Ending {
        TIMEOUT,
        INTERRUPT,
        CANCELLATION,
        ABORT
    }

    private static void sendAndEnd(BlockingPeer peer, Draft draft, Ending ending) {
        switch (ending) {
            case TIMEOUT -> assertThatThrownBy(() -> peer.send(draft, BRIEFLY)).hasMessageContaining("did not take");
            case INTERRUPT -> {
                Thread.currentThread().interrupt();
                assertThatThrownBy(() -> peer.send(draft, PATIENCE)).isInstanceOf(InterruptedException.class);
            }
            case CANCELLATION ->
                assertThat(peer.sendAsync(draft, PATIENCE).cancel(false)).isTrue();
            case ABORT -> {
                CompletableFuture<Long> sent = peer.sendAsync(draft, PATIENCE);
                peer.abort();
                assertThatThrownBy(sent::join).hasMessageContaining("closed the connection");
            }
        }
    }

    @Test
    void aLeaseThatIsRefilledAfterItsSendArrivesAsItWasSentOrNotAtAll() {
        BlockingEndpoint client = blocking(Node.options());
        var receiver = new Node(bed);
        BlockingPeer peer = connect(client, receiver);
        for (Ending ending : Ending.values()) {
            // The receiver is not polled meanwhile. All records of the smaller message are still written.
            for (int size : ending == Ending.ABORT ? List.of(10_000) : List.of(10_000, LARGE)) {
                try (Lease lease = client.context().lease(size)) {
                    sendAndEnd(peer, new Draft().add(lease), ending);
                    lease.segment().fill((byte) 7);

                    if (ending == Ending.ABORT) bed.until(() -> !receiver.disconnected.isEmpty());
                    else pollUntilDone(peer.sendAsync(new byte[1], PATIENCE));
                }
            }
        }

        assertThat(receiver.received)
                .allSatisfy(message -> assertThat(message.bytes()).containsOnly(0));
        assertThat(receiver.received)
                .filteredOn(message -> message.bytes().length == 1)
                .hasSize(6);
    }

    @Test
    void aReplyThatHasBegunToArriveStopsWhenItsRequestEnds() throws Exception {
        BlockingEndpoint client = blocking(Node.options());
        var server = new Node(bed);
        BlockingPeer peer = connect(client, server);
        byte[] answer = new byte[4 << 20];
        try (Lease buffer = client.context().lease(answer.length)) {
            MemorySegment bytes = buffer.segment().fill((byte) 7);
            CompletableFuture<ReceivedMessage> reply = peer.requestAsync(new Draft(), buffer, PATIENCE);
            bed.until(() -> !server.received.isEmpty());
            // The server is not polled meanwhile, so only the start of its reply leaves.
            server.connected
                    .getFirst()
                    .trySend(
                            new Draft().replyTo(server.received.getFirst().id()).add(answer));
            ProcessResources.await(() -> bytes.get(JAVA_BYTE, 0) == 0);

            assertThat(reply.cancel(false)).isTrue();
            bytes.fill((byte) 7);

            server.awaitSuccesses(1);
            assertThat(bytes.mismatch(Arena.ofAuto().allocate(answer.length).fill((byte) 7)))
                    .isEqualTo(-1);
        }
    }

    @Test
    void aRequestThatIsCancelledWhileItsReplyIsBeingReadWaitsForTheDevice() throws Exception {
        BlockingEndpoint client = blocking(Node.options());
        BlockingEndpoint server = blocking(Node.options());
        BlockingPeer peer = client.connect(server.address());
        int size = (kind == Testbed.Kind.RXE ? 1 : 8) << 20;
        MemorySegment sevens = Arena.ofAuto().allocate(size).fill((byte) 7);
        // On shm the server's device serves registered memory, so the READs outlast the poll that posts them.
        try (Lease buffer = client.context().lease(size);
                Lease answer = server.context().register(Arena.ofAuto().allocate(size))) {
            MemorySegment bytes = buffer.segment().fill((byte) 7);
            for (int round = 0; round < (kind == Testbed.Kind.RXE ? 2 : 10); round++) {
                CompletableFuture<ReceivedMessage> reply = peer.requestAsync(new Draft(), buffer, PATIENCE);
                UUID id;
                try (ReceivedMessage request = server.receive(PATIENCE).orElseThrow()) {
                    id = request.id();
                }
                CompletableFuture<Long> sent = server.peers()
                        .getFirst()
                        .sendAsync(new Draft().replyTo(id).add(answer), PATIENCE);
                while (bytes.get(JAVA_BYTE, 0) != 0 && !reply.isDone()) Thread.sleep(0, 1);

                if (!reply.cancel(false)) reply.get().close();
                bytes.fill((byte) 7);

                assertThat(sent).succeedsWithin(PATIENCE);
                assertThat(bytes.mismatch(sevens)).isEqualTo(-1);
            }
        }
    }

    @Test
    void aSendThatIsCancelledInTheQueueReleasesItsLease() {
        BlockingEndpoint client = blocking(Node.options().maxInFlight(1));
        BlockingPeer peer = connect(client, new Node(bed));
        var _ = peer.sendAsync(new byte[1], PATIENCE);

        try (Arena arena = Arena.ofShared();
                Lease own = client.context().register(arena.allocate(LARGE))) {
            assertThat(peer.sendAsync(new Draft().add(own), PATIENCE).cancel(false))
                    .isTrue();
        }
    }
}
