package io.verbena.spark;

import static io.verbena.spark.SparkCluster.MANAGER;
import static io.verbena.spark.SparkCluster.PLUGIN;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The one job on executor processes that every change must pass. {@link ClusterTest} has the others. */
@Tag("system")
@Timeout(value = 5, unit = MINUTES)
class OneJobTest {
    private static final long DEFAULT_CAP_BYTES = 1 << 30;

    @Test
    void withTheJarAndTwoSettingsEveryBlockOfAShuffleArrivesIntactOverRdma() throws Exception {
        try (SparkCluster cluster = SparkCluster.small(MANAGER, PLUGIN)) {
            assertThat(cluster.runOverRdma("copy", DEFAULT_CAP_BYTES))
                    .containsEntry("intact", (long) PinnedJobs.BLOCKS);
            assertThat(cluster.executorLogs())
                    .hasSize(2)
                    .allMatch(log -> log.stream().anyMatch(line -> line.contains(", path: shm")));
        }
    }
}
