package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.verbena.testing.ThreadStacks;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Receiving into the caller's buffer, and sharing the messages among many receivers. */
class BlockingReceiveContractTest extends BlockingMessagingContract {
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private BlockingEndpoint client;
    private BlockingEndpoint server;
    private BlockingPeer peer;

    @BeforeEach
    void connect() throws InterruptedException {
        client = blocking(Node.options());
        server = blocking(Node.options());
        peer = client.connect(server.address());
    }

    @AfterEach
    void stopThreads() {
        threads.shutdownNow();
        threads.close();
    }

    private static <T> Future<T> parked(Callable<T> call) {
        var task = new FutureTask<>(call);
        ThreadStacks.awaitInside(Thread.ofPlatform().daemon().start(task), "park");
        return task;
    }

    private void sendFromLease(byte[] bytes) throws InterruptedException {
        try (Lease lease = client.context().lease(bytes.length)) {
            lease.segment().copyFrom(MemorySegment.ofArray(bytes));
            peer.send(new Draft().add(lease), PATIENCE);
        }
    }

    @Test
    void aMessageLandsInTheBufferWhetherItComesBeforeOrAfterTheCall() throws Exception {
        try (Lease whole = server.context().lease(LARGE + 16);
                Lease buffer = whole.slice(8, LARGE)) {
            whole.segment().fill((byte) 9);
            for (int size : List.of(0, 5, 9000, LARGE, LARGE)) {
                for (boolean isWaiting : List.of(false, true)) {
                    byte[] bytes = Node.bytes(size + (isWaiting ? 1 : 0), size);
                    Callable<ReceivedMessage> receive =
                            () -> server.receive(buffer, PATIENCE).orElseThrow();
                    Future<ReceivedMessage> waiting = isWaiting ? parked(receive) : null;
                    sendFromLease(bytes);

                    try (ReceivedMessage message = isWaiting ? waiting.get() : receive.call()) {
                        assertThat(message.segment()).isEqualTo(buffer.segment().asSlice(0, size));
                        assertThat(message.segment().toArray(JAVA_BYTE)).isEqualTo(bytes);
                        assertThat(message.toByteArray()).isEqualTo(bytes);
                    }
                }
            }
            assertThat(whole.segment().asSlice(0, 8).toArray(JAVA_BYTE)).containsOnly(9);
            assertThat(whole.segment().asSlice(LARGE + 8).toArray(JAVA_BYTE)).containsOnly(9);
        }
    }

    @Test
    void onlyOnSharedMemoryDoesAWaitingReceiverTakeNothingOfThePool() throws Exception {
        try (Lease source = client.context().lease(LARGE);
                Lease buffer = server.context().lease(LARGE)) {
            // The first message makes the server map the client's memory.
            peer.send(new Draft().add(source, 0, 9000), PATIENCE);
            server.receive(PATIENCE).orElseThrow().close();
            Thread.sleep(BRIEFLY);
            long mapped = server.context().counters().get("pool.mapped_bytes");
            Future<ReceivedMessage> waiting =
                    parked(() -> server.receive(buffer, PATIENCE).orElseThrow());

            peer.send(new Draft().add(source), PATIENCE);

            waiting.get().close();
            assertThat(server.context().counters().get("pool.mapped_bytes") - mapped >= LARGE)
                    .as("the message has passed through the pool")
                    .isEqualTo(kind != Testbed.Kind.SHM);
        }
    }

    @Test
    void aMessageThatDoesNotFitComesLikeAnyOtherAndABadBufferIsRefused() throws Exception {
        try (Lease buffer = server.context().lease(100);
                Lease foreign = client.context().lease(100)) {
            sendFromLease(Node.bytes(1, LARGE));
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> server.receive(foreign, PATIENCE))
                    .withMessageContaining("another context");

            try (ReceivedMessage message = server.receive(buffer, PATIENCE).orElseThrow()) {
                assertThat(message.toByteArray()).isEqualTo(Node.bytes(1, LARGE));
            }
        }
    }

    @Test
    void receivesThatKeepTimingOutLoseAndReorderNothing() throws Exception {
        Future<?> sending = threads.submit(() -> {
            for (int i = 0; i < 200; i++) sendFromLease(Node.bytes(i, i % 3 == 0 ? 10 : 50_000));
            return null;
        });

        try (Lease buffer = server.context().lease(50_000)) {
            for (int i = 0; i < 200; ) {
                buffer.segment().fill((byte) 0);
                try (ReceivedMessage message =
                        server.receive(buffer, Duration.ofNanos(1000L * i)).orElse(null)) {
                    if (message != null)
                        assertThat(message.toByteArray()).isEqualTo(Node.bytes(i, i++ % 3 == 0 ? 10 : 50_000));
                }
            }
        }
        sending.get();
    }

    @Test
    void aReplyLandsInTheBufferOfABlockingRequest() throws Exception {
        var _ = threads.submit(() -> echoForEver(_ -> {}));
        try (Lease buffer = client.context().lease(LARGE)) {
            peer.request(new Draft().add(Node.bytes(1, LARGE)), buffer, PATIENCE)
                    .close();

            assertThat(buffer.segment().toArray(JAVA_BYTE)).isEqualTo(Node.bytes(1, LARGE));
        }
    }

    private interface Work {
        void doFor(ReceivedMessage request) throws InterruptedException;
    }

    private Void echoForEver(Work work) throws InterruptedException {
        while (true) {
            try (ReceivedMessage request = server.receive(PATIENCE).orElseThrow()) {
                work.doFor(request);
                request.reply(request.toByteArray(), PATIENCE);
            }
        }
    }

    @Test
    void manyCallersAndReceiversEachGetTheirOwnAnswers() throws Exception {
        List<Future<?>> callers = new ArrayList<>();
        for (int caller = 0; caller < 24; caller++) {
            int id = caller;
            var _ = threads.submit(() -> echoForEver(_ -> {}));
            callers.add(threads.submit(() -> {
                for (int call = 0; call < 100; call++) {
                    byte[] question =
                            ByteBuffer.allocate(8).putInt(id).putInt(call).array();
                    assertThat(peer.request(question, PATIENCE).toByteArray()).isEqualTo(question);
                }
                return null;
            }));
        }

        for (Future<?> caller : callers) caller.get();
    }

    /** After a run of quick requests, messages are left queued for the running receiver, which then never returns. */
    @Test
    void parkedReceiversTakeOverFromOneThatHasStoppedComingBack() throws Exception {
        var allBusy = new CountDownLatch(4);
        for (int i = 0; i < 4; i++) {
            var _ = threads.submit(() -> echoForEver(request -> {
                if (request.size() == 0) return;
                allBusy.countDown();
                allBusy.await();
            }));
        }
        long start = System.nanoTime();
        for (int call = 0; call < 5000 && System.nanoTime() - start < TimeUnit.SECONDS.toNanos(2); call++)
            peer.request(new byte[0], PATIENCE).close();

        for (int i = 0; i < 4; i++) {
            var _ = peer.requestAsync(new byte[1], PATIENCE);
        }

        assertThat(allBusy.await(30, TimeUnit.SECONDS))
                .as("each receiver has a request")
                .isTrue();
    }
}
