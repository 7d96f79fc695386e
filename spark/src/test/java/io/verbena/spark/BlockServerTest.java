package io.verbena.spark;

import static io.verbena.spark.MapOutputs.EXECUTOR;
import static io.verbena.spark.ShuffleService.HOST;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.Draft;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.PendingPeer;
import io.verbena.transport.Context;
import java.io.File;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.junit.jupiter.api.Test;

/** The server under slow readers and failures. */
class BlockServerTest extends TwoExecutorFixture {
    /** Returns an endpoint that has asked repeatedly for the start of a block, and that nobody polls. */
    private Endpoint askWithoutPolling(String block, int bytes, int times) throws Exception {
        byte[] request = new ShuffleProtocol.BlockRequest(List.of(ShuffleBlock.named(block)), 0, bytes).toBytes();
        Context context = Context.open(on("shm").build());
        opened.push(context::abort);
        Endpoint slow = Endpoint.open(context, _ -> {});
        PendingPeer connecting =
                slow.connect(HOST, directory.find(EXECUTOR).orElseThrow().port());
        while (!connecting.isDone()) slow.await(Duration.ofMillis(10));
        for (int i = 0; i < times; i++) {
            assertThat(connecting
                            .peer()
                            .trySend(new Draft().request(new UUID(1, i)).add(request)))
                    .isNotNegative();
        }
        connecting.peer().flush();
        return slow;
    }

    @Test
    void aReaderThatTakesNoRepliesHoldsUpNoOtherReader() throws Exception {
        openBoth(on("shm").poolBytes(4 * MIB), on("shm"));
        closedLater(owner.context.lease(7 * MIB / 4));
        String[] names = outputs.write(0, 3 * MIB);
        askWithoutPolling(names[0], 64 << 10, 60);
        Polling.await(
                "its replies have found the pool full", () -> owner.counters().get("pool.shortages") >= 60);

        fetchIntact(names);

        assertThat(count("blocks.diverted")).isZero();
    }

    /** The endpoint copies small replies, and pushes back long before it has taken all of these. */
    @Test
    void aReaderWhoseRepliesArePushedBackHoldsUpNoOtherReader() throws Exception {
        openBoth(on("shm").poolBytes(4 * MIB).peerTimeout(Duration.ofMinutes(5)), on("shm"));
        String[] names = outputs.write(0, 3 * MIB);
        askWithoutPolling(names[0], 8000, 100);
        Polling.await("its replies have been read", () -> owner.counters().get("bytes.served") == 100 * 8000);

        fetchIntact(names);

        assertThat(count("blocks.diverted")).isZero();
    }

    /** Spark ends an executor in which any thread dies of an error. */
    @Test
    void anErrorInAReplyThatHadToWaitCostsNoThread() throws Exception {
        String[] names = outputs.write(0, MIB);
        var opens = new AtomicInteger();
        var file = new File(outputs.dataFile(0).toString()) {
            @Override
            public Path toPath() {
                if (opens.incrementAndGet() > HeapReplyLimiter.MAX_REPLIES_PER_READER)
                    throw new OutOfMemoryError("passing");
                return super.toPath();
            }
        };
        owner = open(
                EXECUTOR,
                on("shm").poolBytes(4 * MIB),
                _ -> new FileSegmentManagedBuffer(ShuffleService.CONF, file, 0, MIB));
        closedLater(owner.context.lease(7 * MIB / 4));
        Endpoint slow = askWithoutPolling(names[0], 64 << 10, 20 + BlockServer.THREADS);
        Polling.await("replies wait", () -> owner.counters().get("pool.shortages") >= 20 + BlockServer.THREADS);

        Polling.await("the error is logged", () -> {
            slow.poll();
            return log.toString(UTF_8).contains("has failed, and goes on");
        });
    }

    @Test
    void repliesThatWaitForRoomOnTheHeapAreAllSent() throws Exception {
        openBoth(on("shm").poolBytes(4 * MIB), on("shm"));
        closedLater(owner.context.lease(7 * MIB / 4));
        String[] names = outputs.write(0, 5 * MIB);

        List<FetchRecorder> begun =
                IntStream.range(0, 6).mapToObj(_ -> begin(null, names)).toList();

        for (FetchRecorder deliveries : begun) checked(deliveries, names);
        assertThat(count("blocks.diverted")).isZero();
    }

    @Test
    void anErrorCostsTheServerNoThreadAndItsReaderLearnsOfIt() throws Exception {
        var errorsLeft = new AtomicInteger(BlockServer.THREADS + 1);
        owner = open(EXECUTOR, on("shm"), id -> {
            if (errorsLeft.getAndDecrement() > 0) throw new OutOfMemoryError("passing");
            return outputs.find(id);
        });
        reader = open("reader", on("shm"), outputs::find);
        String[] names = outputs.write(0, MIB);
        byte[] request = new ShuffleProtocol.BlockRequest(List.of(ShuffleBlock.named(names[0])), 0, 1).toBytes();
        BlockingEndpoint asker = closedLater(BlockingEndpoint.open(reader.context));

        while (errorsLeft.get() > 0) {
            BlockingPeer peer =
                    asker.connect(HOST, directory.find(EXECUTOR).orElseThrow().port());
            assertThatThrownBy(() -> peer.request(request, Duration.ofMinutes(1)))
                    .isInstanceOfSatisfying(
                            RdmaException.class,
                            failure -> assertThat(failure.kind()).isEqualTo(RdmaException.Kind.DISCONNECTED));
        }

        fetchIntact(names);
        assertThat(count("blocks.fetched")).isOne();
        Polling.await("the error is logged", () -> log.toString(UTF_8).contains("has failed, and goes on"));
    }

    @Test
    void aServerWhoseEndpointEndsSaysSo() throws Exception {
        openBoth(on("shm"), on("shm"));

        owner.context.abort();

        Polling.await("it is logged", () -> log.toString(UTF_8).contains("endpoint has ended"));
        fetchIntact(outputs.write(0, MIB));
        assertThat(count("blocks.diverted")).isOne();
    }
}
