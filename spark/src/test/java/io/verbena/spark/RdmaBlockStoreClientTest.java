package io.verbena.spark;

import static io.verbena.spark.MapOutputs.EXECUTOR;
import static io.verbena.spark.ShuffleService.HOST;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.verbena.transport.Secret;
import java.io.InputStream;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.shuffle.DownloadFile;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.network.shuffle.SimpleDownloadFile;
import org.apache.spark.network.util.TransportConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Fetching blocks, and falling back to Spark's own path. */
class RdmaBlockStoreClientTest extends TwoExecutorFixture {
    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp", "tcp"})
    void blocksOfAnySizeArriveWhole(String device) throws Exception {
        openBoth(on(device), on(device));
        int[] sizes = {0, 1, (64 << 10) - 1, 0, 0, CHUNK, 0, CHUNK - 1, 2, 5 * CHUNK + 3, 8192, 0};

        fetchIntact(outputs.write(0, sizes)).close();

        assertThat(count("bytes.fetched")).isEqualTo(IntStream.of(sizes).sum());
        assertThat(count("blocks.diverted")).isZero();
        assertThat(log.toString(UTF_8)).contains("Executor owner, path: " + device);
        awaitEmptyPools();
    }

    @Test
    void aBlockStaysWhereItLandedUntilItIsReleased() throws Exception {
        openBoth(on("shm"), on("shm"));

        FetchRecorder held = fetchIntact(outputs.write(0, 4 * MIB));

        assertThat(count("bytes.on_heap")).isLessThan(MIB / 8);
        assertThat(count("pool.leased_bytes")).isGreaterThan(4 * MIB - MIB / 8);
        held.close();
        awaitEmptyPools();
    }

    @Test
    void aRangeOfPartitionsIsOneBlock() throws Exception {
        openBoth(on("shm"), on("shm"));
        outputs.write(0, 10, 0, 20, MIB, 40);
        outputs.write(1, 0, 0, 5);

        fetchIntact("shuffle_0_0_1_4", "shuffle_0_1_0_2");

        assertThat(count("blocks.fetched")).isEqualTo(2);
        assertThat(count("bytes.fetched")).isEqualTo(20 + MIB);
    }

    @Test
    void smallBlocksShareRequests() throws Exception {
        openBoth(on("shm"), on("shm"));

        fetchIntact(outputs.write(0, IntStream.range(0, 1000).map(i -> i % 50).toArray()));

        assertThat(count("blocks.fetched")).isEqualTo(1000);
        assertThat(count("requests.sent")).isEqualTo(3);
    }

    @Test
    void chunksAreAskedForBeforeTheEarlierOnesHaveCome() throws Exception {
        CompletableFuture<Void> thaw = openWithDiskThatHangsAfter(1);
        String[] names = outputs.write(0, 10 * MIB);

        FetchRecorder deliveries = begin(null, names);
        Polling.await("four chunks are in flight", () -> count("requests.sent") == 1 + 4);
        thaw.complete(null);

        checked(deliveries, names);
    }

    @Test
    void aTaskThatEndsStopsItsFetchAndLeavesNothing() throws Exception {
        CompletableFuture<Void> thaw = openWithDiskThatHangsAfter(1);

        FetchRecorder deliveries = begin(null, outputs.write(0, 20 * MIB));
        Polling.await("four chunks are in flight", () -> count("requests.sent") == 1 + 4);
        isTaskRunning = false;
        thaw.complete(null);

        awaitEmptyPools();
        assertThat(count("requests.sent")).isLessThanOrEqualTo(1 + 4 + 1);
        assertThat(deliveries.blocks).isEmpty();
        assertThat(count("blocks.diverted")).isZero();
    }

    @Test
    void whatAStalledOwnerHasNotSentGoesBySparksPathUntilItRecovers() throws Exception {
        conf.set("spark.network.timeout", "2s");
        CompletableFuture<Void> thaw = openWithDiskThatHangsAfter(2);
        String[] names = outputs.write(0, 100, 3 * MIB);

        fetchIntact(names).close();
        assertThat(count("blocks.fetched")).isOne();
        assertThat(count("blocks.diverted")).isOne();
        assertThat(diversionsLogged()).singleElement().asString().contains("executor owner", "did not reply within 2");

        thaw.complete(null);
        Polling.await(
                "the route is back",
                () -> reader.connections.to(EXECUTOR).peer().isPresent());
        fetchIntact(names).close();
        assertThat(count("blocks.fetched")).isEqualTo(3);
        awaitEmptyPools();
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp", "tcp"})
    void tasksThatHoldMoreThanTheCapNeitherExceedItNorWait(String device) throws Exception {
        openBoth(on(device).poolBytes(4 * MIB), on(device).poolBytes(4 * MIB));
        List<String[]> orders = List.of(outputs.write(0, 7 * MIB, 9), outputs.write(1, MIB, 3 * MIB, MIB / 3));

        List<FetchRecorder> begun =
                orders.stream().map(names -> begin(null, names)).toList();
        for (int i = 0; i < orders.size(); i++) checked(begun.get(i), orders.get(i));

        assertThat(count("blocks.diverted")).isZero();
        assertThat(count("bytes.on_heap")).isGreaterThan(7 * MIB);
        assertThat(count("pool.peak_bytes")).isBetween(1L, 4L * MIB);
        assertThat(owner.counters().get("pool.peak_bytes")).isBetween(1L, 4L * MIB);
    }

    @Test
    void anOwnerWhoseTasksHoldItsWholePoolStillServes() throws Exception {
        openBoth(on("shm").poolBytes(4 * MIB), on("shm"));
        closedLater(owner.context.lease(7 * MIB / 4));

        fetchIntact(outputs.write(0, 40 * MIB));

        assertThat(owner.counters().get("pool.shortages")).isGreaterThan(40);
        assertThat(count("blocks.diverted")).isZero();
    }

    @Test
    void whatSparkWantsOnDiskHoldsNoBuffer() throws Exception {
        openBoth(on("shm"), on("shm"));
        String[] names = outputs.write(0, 3 * MIB, 0, 7);
        var files = new Downloads();

        FetchRecorder deliveries = checked(begin(files, names), names);

        assertThat(deliveries.blocks.values()).hasOnlyElementsOfType(FileSegmentManagedBuffer.class);
        assertThat(files.toClean).hasSize(3);
        assertThat(count("blocks.fetched")).isEqualTo(3);
        awaitEmptyPools();
    }

    @Test
    void aReleasedBlockCannotBeReadAsAnothersBytes() throws Exception {
        openBoth(on("shm"), on("shm"));
        String[] names = outputs.write(0, MIB);
        FetchRecorder deliveries = fetchIntact(names);
        InputStream bytes = deliveries.blocks.get(names[0]).createInputStream();

        deliveries.close();
        awaitEmptyPools();

        assertThatIOException().isThrownBy(bytes::read).withMessageContaining("released");
    }

    @Test
    void aLostFileFailsAsInSparkAndKeepsTheConnection() throws Exception {
        openBoth(on("shm"), on("shm"));
        String[] lost = outputs.write(0, MIB);
        Files.delete(outputs.dataFile(0));

        assertThat(begin(null, lost).await(1).failures).containsOnlyKeys(lost);
        assertThat(diversionsLogged()).singleElement().asString().contains("NoSuchFileException");

        fetchIntact(outputs.write(1, MIB));
        assertThat(count("blocks.fetched")).isOne();
    }

    @Test
    void aFileThatIsShorterThanItsIndexIsNotPaddedWithWhatTheBufferHeld() throws Exception {
        openBoth(on("shm"), on("shm"));
        fetchIntact(outputs.write(0, 50_000)).close();
        String[] names = outputs.write(1, 50_000);
        Files.write(outputs.dataFile(1), new byte[100]);
        var fetch = new BlockBatchFetcher(
                reader,
                reader.connections.to(EXECUTOR).peer().orElseThrow(),
                List.of(ShuffleBlock.named(names[0])),
                new BlockAssembler.InMemory(),
                _ -> {});

        assertThatIOException().isThrownBy(() -> fetch.run(() -> true)).withMessageContaining("shorter than its index");
        assertThat(owner.counters().get("bytes.served")).isEqualTo(50_000);
    }

    @Test
    void anUnforeseenFailureCostsNeitherTheFetchNorTheConnection() throws Exception {
        openBoth(on("shm"), on("shm"));
        String[] names = outputs.write(0, MIB);
        var failsOnce = new Downloads() {
            private final AtomicInteger calls = new AtomicInteger();

            @Override
            public DownloadFile createTempFile(TransportConf transport) {
                if (calls.getAndIncrement() == 0) throw new UnsupportedOperationException("no folder");
                return super.createTempFile(transport);
            }
        };

        checked(begin(failsOnce, names), names);

        assertThat(diversionsLogged()).singleElement().asString().contains("no folder");
        fetchIntact(outputs.write(1, MIB));
        assertThat(count("blocks.diverted")).isOne();
    }

    private void assertDivertedWithOneLine(String reason) throws Exception {
        fetchIntact(outputs.write(0, 100, MIB));
        fetchIntact(outputs.write(1, 100));

        assertThat(count("blocks.diverted")).isEqualTo(3);
        assertThat(count("requests.sent")).isZero();
        assertThat(diversionsLogged()).singleElement().asString().contains(reason);
    }

    @Test
    void anExecutorWithNoDeviceInCommonIsReachedBySparksPath() throws Exception {
        openBoth(on("shm"), on("udp").connectTimeout(Duration.ofSeconds(2)));
        assertDivertedWithOneLine("executor owner");
    }

    @Test
    void anotherSecretGetsNothingOverRdma() throws Exception {
        openBoth(on("shm").secret(Secret.of("one")), on("shm").secret(Secret.of("another")));
        assertDivertedWithOneLine("secret");
    }

    @Test
    void anExecutorThatTheDriverHasForgottenIsNotDialled() throws Exception {
        openBoth(on("shm"), on("shm"));
        register.forget(EXECUTOR);
        assertDivertedWithOneLine("has no RDMA endpoint");
    }

    @Test
    void anExecutorWhoseOwnEndpointHasEndedGoesOnBySparksPath() throws Exception {
        openBoth(on("shm"), on("shm"));
        assertThat(reader.connections.to(EXECUTOR).peer()).isPresent();
        reader.close();
        assertDivertedWithOneLine("closed");
    }

    @Test
    void aStrangerAtADeadExecutorsPortIsNotAskedForBlocks() throws Exception {
        openBoth(on("shm"), on("shm"));
        open("stranger", on("shm"), outputs::find);
        int reused = directory.find("stranger").orElseThrow().port();
        directory.publish(
                EXECUTOR,
                new ExecutorDirectory.ExecutorAddress(
                        HOST, reused, directory.find(EXECUTOR).orElseThrow().identity()));

        assertDivertedWithOneLine("another endpoint has its port");
    }

    @Test
    void writingAShuffleConnectsAheadOfItsReaders() throws Exception {
        openBoth(on("auto"), on("auto"));

        reader.connections.preconnectFor(0);

        Polling.await("it has connected", () -> log.toString(UTF_8).contains("Executor owner, path: shm"));
    }

    private class Downloads implements DownloadFileManager {
        final List<DownloadFile> toClean = new CopyOnWriteArrayList<>();

        @Override
        public DownloadFile createTempFile(TransportConf transport) {
            return new SimpleDownloadFile(
                    folder.resolve("download" + toClean.size()).toFile(), transport);
        }

        @Override
        public boolean registerTempFileToClean(DownloadFile file) {
            return toClean.add(file);
        }
    }
}
