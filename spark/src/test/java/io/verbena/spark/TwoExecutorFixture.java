package io.verbena.spark;

import static io.verbena.spark.MapOutputs.EXECUTOR;
import static io.verbena.spark.ShuffleService.HOST;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.ContextOptions;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.apache.spark.SparkConf;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.network.shuffle.ExternalBlockStoreClient;
import org.apache.spark.storage.BlockId;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Two shuffle endpoints in one process, with Spark's own client and service as the fallback on the same files. */
abstract class TwoExecutorFixture {
    static final int MIB = 1 << 20;
    static final int CHUNK = ShuffleProtocol.MAX_CHUNK_BYTES;

    @TempDir
    Path folder;

    final Deque<AutoCloseable> opened = new ArrayDeque<>();
    final ExecutorDirectory.Registry register = new ExecutorDirectory.Registry();
    final ExecutorDirectory directory = new ExecutorDirectory(register::answer);
    final SparkConf conf = new SparkConf(false);
    final ByteArrayOutputStream log = new ByteArrayOutputStream();
    ShuffleService service;
    MapOutputs outputs;
    ExternalBlockStoreClient fallback;
    ShuffleEndpoint owner;
    ShuffleEndpoint reader;
    volatile boolean isTaskRunning = true;

    @BeforeEach
    void startSpark() throws IOException {
        service = closedLater(new ShuffleService());
        outputs = new MapOutputs(folder, service);
        fallback = closedLater(new ExternalBlockStoreClient(ShuffleService.CONF, null, false, 5000));
        fallback.init(MapOutputs.APPLICATION);

        PrintStream errors = System.err;
        System.setErr(new PrintStream(log, true, UTF_8));
        opened.push(() -> System.setErr(errors));
    }

    @AfterEach
    void closeAll() throws Exception {
        for (AutoCloseable resource : opened) resource.close();
    }

    <T extends AutoCloseable> T closedLater(T resource) {
        opened.push(resource);
        return resource;
    }

    static ContextOptions.Builder on(String device) {
        return ContextOptions.builder().device(device);
    }

    ShuffleEndpoint open(String executor, ContextOptions.Builder options, Function<BlockId, ManagedBuffer> blocks) {
        return closedLater(
                ShuffleEndpoint.open(executor, HOST, options.build(), new ShuffleSettings(conf), directory, blocks));
    }

    void openBoth(ContextOptions.Builder ofOwner, ContextOptions.Builder ofReader) {
        owner = open(EXECUTOR, ofOwner, outputs::find);
        reader = open("reader", ofReader, outputs::find);
    }

    FetchRecorder begin(DownloadFileManager files, String... names) {
        var deliveries = closedLater(new FetchRecorder());
        new RdmaBlockStoreClient(reader, fallback, () -> isTaskRunning)
                .fetchBlocks(HOST, service.port(), EXECUTOR, names, deliveries, files);
        return deliveries;
    }

    FetchRecorder fetchIntact(String... names) throws Exception {
        return checked(begin(null, names), names);
    }

    FetchRecorder checked(FetchRecorder deliveries, String... names) throws Exception {
        assertThat(deliveries.await(names.length).failures).isEmpty();
        for (String name : names) {
            try (InputStream bytes = deliveries.blocks.get(name).createInputStream()) {
                assertThat(bytes.readAllBytes()).as(name).isEqualTo(outputs.read(name));
            }
        }
        return deliveries;
    }

    long count(String name) {
        return reader.counters().get(name);
    }

    void awaitEmptyPools() throws InterruptedException {
        Polling.await(
                "all buffers are back",
                () -> count("fetches.active") == 0
                        && count("pool.leased_bytes") == 0
                        && owner.counters().get("pool.leased_bytes") == 0);
    }

    List<String> diversionsLogged() {
        return log.toString(UTF_8)
                .lines()
                .filter(line -> line.contains("Spark's own path"))
                .toList();
    }

    /** Opens an owner whose disk answers the given number of look-ups, and then hangs until the future is completed. */
    CompletableFuture<Void> openWithDiskThatHangsAfter(int lookUps) {
        var thaw = new CompletableFuture<Void>();
        var left = new AtomicInteger(lookUps);
        owner = open(EXECUTOR, on("shm"), id -> {
            if (left.getAndDecrement() <= 0) thaw.join();
            return outputs.find(id);
        });
        reader = open("reader", on("shm"), outputs::find);
        opened.push(() -> thaw.complete(null));
        return thaw;
    }
}
