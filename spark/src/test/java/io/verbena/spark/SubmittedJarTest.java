package io.verbena.spark;

import static io.verbena.spark.SparkCluster.MANAGER;
import static io.verbena.spark.SparkCluster.PLUGIN;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ManualPages;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The few jobs on executor processes that every change must pass. {@link ClusterTest} has the others. */
@Tag("system")
@Timeout(value = 5, unit = MINUTES)
class SubmittedJarTest {
    private static final long DEFAULT_CAP_BYTES = 1 << 30;

    @Test
    void withTheJarAndTwoSettingsEveryBlockOfAShuffleArrivesIntactOverRdma() throws Exception {
        List<String> settings = ManualPages.find("--conf (\\S+)", ManualPages.page("guide/spark"));
        assertThat(settings).containsExactly(MANAGER, PLUGIN);
        try (SparkCluster cluster = SparkCluster.small(MANAGER, PLUGIN)) {
            assertThat(cluster.runOverRdma("copy", DEFAULT_CAP_BYTES))
                    .containsEntry("intact", (long) PinnedJobs.BLOCKS);
            assertThat(cluster.executorLogs())
                    .hasSize(2)
                    .allMatch(log -> log.stream().anyMatch(line -> line.contains(", path: shm")));
        }
    }

    /** The sort links the reader's sorter, and the aggregation its combiner. */
    @Test
    void theSameJarRunsOnTheOldestSparkAndOnTcpInTheNamedNetwork() throws Exception {
        try (SparkCluster cluster = SparkCluster.smallAndOldest(
                MANAGER, PLUGIN, "spark.verbena.device=tcp", "spark.verbena.network=127.0.0.0/8")) {
            assertThat(cluster.runOverRdma("copy", DEFAULT_CAP_BYTES))
                    .containsEntry("intact", (long) PinnedJobs.BLOCKS)
                    .containsEntry("spark.minor_version", 2L);
            for (String job : List.of("sort", "aggregation")) cluster.runOverRdma(job, DEFAULT_CAP_BYTES);
            assertThat(cluster.executorLogs())
                    .hasSize(2)
                    .allMatch(log -> log.stream().anyMatch(line -> line.contains(", path: tcp")));
        }
    }
}
