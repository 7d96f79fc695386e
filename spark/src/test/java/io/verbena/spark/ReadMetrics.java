package io.verbena.spark;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.FetchFailed;
import org.apache.spark.executor.ShuffleReadMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/** Sums up the events from which Spark's UI takes its figures. */
final class ReadMetrics extends SparkListener {
    final Map<String, Long> sums = new ConcurrentHashMap<>();

    private void add(String name, long amount) {
        sums.merge("spark." + name, amount, Long::sum);
    }

    @Override
    public void onStageSubmitted(SparkListenerStageSubmitted event) {
        add("stage_retries", event.stageInfo().attemptNumber() > 0 ? 1 : 0);
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
        add("fetch_failures", event.reason() instanceof FetchFailed ? 1 : 0);
        add("disk_issues", event.reason().toString().contains("DISK_ISSUE") ? 1 : 0);
        if (event.taskMetrics() == null) return;
        ShuffleReadMetrics read = event.taskMetrics().shuffleReadMetrics();
        add("records", read.recordsRead());
        add("blocks", read.totalBlocksFetched());
        add("remote_blocks", read.remoteBlocksFetched());
        add("remote_bytes", read.remoteBytesRead());
        add("remote_bytes_to_disk", read.remoteBytesReadToDisk());
        add("fetch_wait_ms", read.fetchWaitTime());
    }
}
