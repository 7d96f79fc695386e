package io.verbena.spark;

import static io.verbena.spark.SparkCluster.MANAGER;
import static io.verbena.spark.SparkCluster.PLUGIN;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Real jobs on executor processes. A cluster is slow to start, so each runs many. */
@Tag("long")
@Timeout(value = 5, unit = MINUTES)
class ClusterTest {
    static final List<String> JOBS = List.of("sort", "aggregation", "skewed-join", "adaptive-query");

    private static final long MIB = 1 << 20;
    private static final String LOCAL = "spark.master=local[2]";

    /** Each job's figures without Verbena. */
    private static final Map<String, Map<String, Long>> SPARKS_OWN = new HashMap<>();

    private static Stream<String> linesWith(String words, List<String> log) {
        return log.stream().filter(line -> line.contains(words));
    }

    @BeforeAll
    @Timeout(value = 5, unit = MINUTES)
    static void runSparksOwnShuffle() throws Exception {
        try (SparkCluster cluster = SparkCluster.small(LOCAL)) {
            for (String job : JOBS) SPARKS_OWN.put(job, cluster.run(job));
        }
    }

    /** What holds on any device. The faults come last, since they leave an executor unreachable for a while. */
    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    @TestMethodOrder(MethodOrderer.OrderAnnotation.class)
    abstract static class OnADevice {
        static final int LATE = Order.DEFAULT + 1;

        SparkCluster cluster;
        private final String device;
        private final long capBytes;
        private final List<String> settings;

        OnADevice(String device, long capBytes, String... settings) {
            this.device = device;
            this.capBytes = capBytes;
            this.settings = List.of(settings);
        }

        @BeforeAll
        void startCluster() throws IOException {
            cluster = SparkCluster.small(
                    Stream.concat(Stream.of(MANAGER, PLUGIN, "spark.verbena.memory=" + capBytes), settings.stream())
                            .toArray(String[]::new));
        }

        @AfterAll
        void stopCluster() throws IOException {
            cluster.close();
        }

        Map<String, Long> runOverRdma(String job) throws Exception {
            return cluster.runOverRdma(job, capBytes);
        }

        @ParameterizedTest
        @FieldSource("io.verbena.spark.ClusterTest#JOBS")
        void aJobGivesWhatSparksOwnShuffleGives(String job) throws Exception {
            Map<String, Long> expected = SPARKS_OWN.get(job);

            assertThat(runOverRdma(job))
                    .containsEntry("digest", expected.get("digest"))
                    .containsEntry("rows", expected.get("rows"))
                    .containsEntry("spark.records", expected.get("spark.records"));
        }

        @Test
        void eachExecutorLogsItsPath() throws Exception {
            runOverRdma("sort");

            assertThat(cluster.executorLogs())
                    .hasSize(2)
                    .allSatisfy(log ->
                            assertThat(linesWith(", path: " + device, log)).hasSize(1));
        }

        @Test
        void fetchesRunAheadOfTheReaderAsFarAsSparksLimitAndNoFurther() throws Exception {
            Map<String, Long> figures = runOverRdma("slow-reader");

            assertThat(figures).containsEntry("intact", (long) PinnedJobs.BLOCKS);
            assertThat(figures.get("blocks_ahead")).as("blocks of 1 MiB").isBetween(2L, 4L);
        }

        @Test
        void anUnregisteredShuffleLeavesNoFileAndNoBuffer() throws Exception {
            Map<String, Long> figures = cluster.run("unregister");

            assertThat(figures.get("bytes.fetched")).isPositive();
            assertThat(figures.get("files_before")).isGreaterThan(PinnedJobs.BLOCKS);
            assertThat(figures).containsEntry("files_after", 0L).containsEntry("pool.leased_bytes", 0L);
        }

        @Test
        @Order(LATE + 1)
        void anExecutorKilledInMidFetchCostsAStageAndNotTheResult() throws Exception {
            assertRetried(cluster.run("kill"));

            assertThat(cluster.executorLogs()).as("with the replacement").hasSize(3);
            runOverRdma("copy");
        }

        static void assertRetried(Map<String, Long> figures) {
            assertThat(figures.get("blocks.fetched")).isPositive();
            assertThat(figures.get("blocks.diverted")).isPositive();
            assertThat(figures.get("spark.fetch_failures")).isPositive();
            assertThat(figures.get("spark.stage_retries")).isPositive();
            assertThat(figures).containsEntry("intact", (long) PinnedJobs.BLOCKS);
        }
    }

    @Nested
    class OnShmByDefault extends OnADevice {
        OnShmByDefault() {
            super("shm", 64 * MIB);
        }

        @Test
        void aRangeOfPartitionsIsFetchedAsOneBlock() throws Exception {
            Map<String, Long> inRanges = runOverRdma("adaptive-query");
            Map<String, Long> oneByOne = runOverRdma("adaptive-query-unbatched");

            assertThat(inRanges.get("digest")).isEqualTo(oneByOne.get("digest"));
            assertThat(inRanges.get("blocks.fetched")).isLessThan(oneByOne.get("blocks.fetched") / 5);
        }

        @Test
        void aBlockAbove2GibArrivesThroughASmallPool() throws Exception {
            Map<String, Long> figures = runOverRdma("huge-block");

            assertThat(figures)
                    .containsEntry("intact", (long) PinnedJobs.RECORDS_IN_HUGE_BLOCK)
                    .containsEntry("blocks.fetched", 1L);
            assertThat(figures.get("spark.remote_bytes_to_disk")).isGreaterThan(2048 * MIB);
            assertThat(figures.get("bytes.on_heap")).isLessThan(MIB);
        }

        @Test
        void sparksChecksumsStillBlameACorruptFileOnItsDisk() throws Exception {
            assertThat(cluster.run("corrupt"))
                    .containsEntry("spark.disk_issues", 1L)
                    .containsEntry("blocks.diverted", 0L)
                    .containsEntry("intact", (long) PinnedJobs.BLOCKS);
        }

        @Test
        @Order(LATE)
        void aStalledExecutorCostsAStageAndNotTheResult() throws Exception {
            assertRetried(cluster.run("stall"));

            assertThat(cluster.executorLogs()).as("with no replacement").hasSize(2);
        }
    }

    @Nested
    class OnUdpWithEncryptionAndLittleMemory extends OnADevice {
        private static final String SECRET = "known to the application";

        OnUdpWithEncryptionAndLittleMemory() {
            super(
                    "udp",
                    8 * MIB,
                    "spark.verbena.device=udp",
                    "spark.authenticate=true",
                    "spark.authenticate.secret=" + SECRET,
                    "spark.network.crypto.enabled=true",
                    "spark.io.encryption.enabled=true");
        }

        @Test
        void onlySparksSecretOpensAnExecutorsEndpoint() throws Exception {
            runOverRdma("copy");
            int port = Pattern.compile("Serving the shuffle at 127.0.0.1:(\\d+)")
                    .matcher(cluster.executorLogs().toString())
                    .results()
                    .mapToInt(found -> Integer.parseInt(found.group(1)))
                    .findFirst()
                    .orElseThrow();

            assertThatThrownBy(() -> connect(port, null))
                    .isInstanceOf(RdmaException.class)
                    .hasMessageContaining("secret");
            connect(port, Secret.of(SECRET));
        }

        private static void connect(int port, Secret secret) throws InterruptedException {
            try (Context context = Context.open(
                    ContextOptions.builder().device("udp").secret(secret).build())) {
                BlockingEndpoint.open(context).connect("127.0.0.1", port);
            }
        }
    }

    @Nested
    class BySparksOwnPath {
        private static void assertStaysOut(String reason, String... settings) throws Exception {
            try (SparkCluster cluster =
                    SparkCluster.small(Stream.concat(Stream.of(MANAGER, PLUGIN), Stream.of(settings))
                            .toArray(String[]::new))) {
                assertThat(cluster.run("copy"))
                        .containsEntry("intact", (long) PinnedJobs.BLOCKS)
                        .containsEntry("spark.remote_blocks", (long) PinnedJobs.BLOCKS)
                        .doesNotContainKey("bytes.fetched");
                assertThat(cluster.executorLogs())
                        .hasSize(2)
                        .allSatisfy(log -> assertThat(linesWith(" VerbenaPlugin: ", log))
                                .singleElement()
                                .asString()
                                .contains("goes by Spark's own path", reason));
            }
        }

        @Test
        void goesWhatWouldTravelInTheClear() throws Exception {
            assertStaysOut(
                    "in the clear",
                    "spark.authenticate=true",
                    "spark.authenticate.secret=any",
                    "spark.network.crypto.enabled=true");
        }

        @Test
        void goesWhatAnExternalServiceHas() throws Exception {
            try (var service = new ShuffleService()) {
                assertStaysOut(
                        "an external service",
                        "spark.shuffle.service.enabled=true",
                        "spark.shuffle.service.port=" + service.port());
            }
        }

        @Test
        void goesEverythingIfTheDeviceIsMissing() throws Exception {
            assertStaysOut("mlx9_9", "spark.verbena.device=mlx9_9");
        }

        @Test
        void goesALocalJob() throws Exception {
            try (SparkCluster local = SparkCluster.small(LOCAL, MANAGER, PLUGIN)) {
                assertThat(local.run("sort"))
                        .containsEntry("digest", SPARKS_OWN.get("sort").get("digest"));
                assertThat(linesWith("in local mode", local.driver.errors())).hasSize(1);
            }
        }
    }

    @Test
    void anApplicationWithOnlyOneOfTheTwoSettingsIsToldTheOther() throws Exception {
        for (List<String> givenAndMissing : List.of(List.of(MANAGER, PLUGIN), List.of(PLUGIN, MANAGER))) {
            try (SparkCluster local = SparkCluster.small(LOCAL, givenAndMissing.getFirst())) {
                assertThat(local.driver.awaitExit()).isNotZero();
                assertThat(linesWith("Set " + givenAndMissing.getLast(), local.driver.errors()))
                        .isNotEmpty();
            }
        }
    }
}
