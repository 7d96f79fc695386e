package io.verbena.spark;

import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.jspecify.annotations.Nullable;

/**
 * The value for {@code spark.shuffle.manager}. It is Spark's own sort shuffle, except that blocks from other executors
 * are fetched over RDMA. It needs {@link VerbenaPlugin}.
 *
 * <p>It extends Spark's manager rather than wrap it, because Spark SQL copies every row for a manager of another type.
 */
public final class VerbenaShuffleManager extends SortShuffleManager {
    /** Null on the driver, and on an executor that does not use RDMA. */
    private volatile @Nullable ShuffleEndpoint shuffleEndpoint;

    /** Spark calls this. Throws {@link IllegalArgumentException} if the plug-in is not set. */
    public VerbenaShuffleManager(SparkConf conf) {
        super(conf);
        new ShuffleSettings(conf).checkInstalled();
    }

    void use(ShuffleEndpoint opened) {
        shuffleEndpoint = opened;
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(
            ShuffleHandle handle, long mapId, TaskContext task, ShuffleWriteMetricsReporter metrics) {
        ShuffleEndpoint current = shuffleEndpoint;
        if (current != null) current.connections.preconnectFor(handle.shuffleId());
        return super.getWriter(handle, mapId, task, metrics);
    }

    @Override
    @SuppressWarnings("unchecked") // As in Spark, the caller's key and value types are trusted.
    public <K, C> ShuffleReader<K, C> getReader(
            ShuffleHandle handle,
            int startMap,
            int endMap,
            int startPartition,
            int endPartition,
            TaskContext task,
            ShuffleReadMetricsReporter metrics) {
        ShuffleEndpoint current = shuffleEndpoint;
        if (current == null)
            return super.getReader(handle, startMap, endMap, startPartition, endPartition, task, metrics);
        return new RdmaShuffleReader<>(
                current,
                ((BaseShuffleHandle<K, Object, C>) handle).dependency(),
                new RdmaShuffleReader.ReadRange(startMap, endMap, startPartition, endPartition),
                task,
                metrics);
    }
}
