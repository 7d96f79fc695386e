package io.verbena.spark;

import java.io.InputStream;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.internal.config.package$;
import org.apache.spark.io.CompressionCodec$;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.checksum.RowBasedChecksum;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockFetcherIterator;
import org.apache.spark.util.CompletionIterator;
import org.apache.spark.util.SystemClock;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.runtime.BoxedUnit;

/**
 * Combines Spark's own fetcher, serializer, aggregator and sorter with a {@link RdmaBlockStoreClient}, because Spark's
 * reader cannot be given another client. Spark's fetcher still enforces the in-flight limits and records the metrics.
 */
final class RdmaShuffleReader<K, C> implements ShuffleReader<K, C> {
    private static final package$ KEYS = package$.MODULE$;

    /** The map outputs and partitions to read. Both ranges exclude their ends. */
    record ReadRange(int startMap, int endMap, int startPartition, int endPartition) {}

    private final SparkEnv spark = SparkEnv.get();
    private final SparkConf conf = spark.conf();
    private final ShuffleEndpoint shuffleEndpoint;
    private final ShuffleDependency<K, Object, C> shuffle;
    private final ReadRange range;
    private final TaskContext task;
    private final ShuffleReadMetricsReporter metrics;

    RdmaShuffleReader(
            ShuffleEndpoint shuffleEndpoint,
            ShuffleDependency<K, Object, C> shuffle,
            ReadRange range,
            TaskContext task,
            ShuffleReadMetricsReporter metrics) {
        this.shuffleEndpoint = shuffleEndpoint;
        this.shuffle = shuffle;
        this.range = range;
        this.task = task;
        this.metrics = metrics;
    }

    @Override
    public Iterator<Product2<K, C>> read() {
        Iterator<Product2<K, Object>> records = new InterruptibleIterator<>(task, records());
        if (shuffle.keyOrdering().isDefined()) return new InterruptibleIterator<>(task, sorted(records));
        if (shuffle.aggregator().isDefined()) return new InterruptibleIterator<>(task, combined(records));
        return cast(records);
    }

    private Iterator<Tuple2<BlockId, InputStream>> blocks() {
        var client = new RdmaBlockStoreClient(
                shuffleEndpoint, spark.blockManager().blockStoreClient(), () -> !task.isCompleted());
        return new ShuffleBlockFetcherIterator(
                        task,
                        client,
                        spark.blockManager(),
                        spark.mapOutputTracker(),
                        spark.mapOutputTracker()
                                .getMapSizesByExecutorId(
                                        shuffle.shuffleId(),
                                        range.startMap,
                                        range.endMap,
                                        range.startPartition,
                                        range.endPartition),
                        spark.serializerManager()::wrapStream,
                        (long) conf.get(KEYS.REDUCER_MAX_SIZE_IN_FLIGHT()) << 20, // The setting is in MiB.
                        (int) conf.get(KEYS.REDUCER_MAX_REQS_IN_FLIGHT()),
                        (int) conf.get(KEYS.REDUCER_MAX_BLOCKS_IN_FLIGHT_PER_ADDRESS()),
                        (long) conf.get(KEYS.MAX_REMOTE_BLOCK_SIZE_FETCH_TO_MEM()),
                        (int) conf.get(KEYS.SHUFFLE_MAX_ATTEMPTS_ON_NETTY_OOM()),
                        (boolean) conf.get(KEYS.SHUFFLE_DETECT_CORRUPT()),
                        (boolean) conf.get(KEYS.SHUFFLE_DETECT_CORRUPT_MEMORY()),
                        (boolean) conf.get(KEYS.SHUFFLE_CHECKSUM_ENABLED()),
                        conf.get(KEYS.SHUFFLE_CHECKSUM_ALGORITHM()),
                        metrics,
                        canReadAdjacentBlocksAsOne(),
                        new SystemClock())
                .toCompletionIterator();
    }

    /** Adjacent blocks can be read as one only if their concatenated streams form a valid stream. */
    private boolean canReadAdjacentBlocksAsOne() {
        CompressionCodec$ codecs = CompressionCodec$.MODULE$;
        return SortShuffleManager.canUseBatchFetch(range.startPartition, range.endPartition, task)
                && shuffle.serializer().supportsRelocationOfSerializedObjects()
                && !(boolean) conf.get(KEYS.IO_ENCRYPTION_ENABLED())
                && !(boolean) conf.get(KEYS.SHUFFLE_USE_OLD_FETCH_PROTOCOL())
                && (!(boolean) conf.get(KEYS.SHUFFLE_COMPRESS())
                        || codecs.supportsConcatenationOfSerializedStreams(codecs.createCodec(conf)));
    }

    private Iterator<Product2<K, Object>> records() {
        SerializerInstance serializer = shuffle.serializer().newInstance();
        Iterator<Tuple2<Object, Object>> counted = blocks().flatMap(
                        block -> serializer.deserializeStream(block._2()).asKeyValueIterator())
                .map(record -> {
                    metrics.incRecordsRead(1);
                    return record;
                });
        return cast(CompletionIterator.apply(counted, () -> {
            task.taskMetrics().mergeShuffleReadMetrics();
            return BoxedUnit.UNIT;
        }));
    }

    private Iterator<Product2<K, C>> combined(Iterator<Product2<K, Object>> records) {
        Aggregator<K, Object, C> aggregator = shuffle.aggregator().get();
        return cast(
                shuffle.mapSideCombine()
                        ? aggregator.combineCombinersByKey(RdmaShuffleReader.<Product2<K, C>>cast(records), task)
                        : aggregator.combineValuesByKey(records, task));
    }

    /** The sorter combines as it goes, so that the records are spilled at most once. */
    private Iterator<Product2<K, C>> sorted(Iterator<Product2<K, Object>> records) {
        Option<Aggregator<K, Object, C>> aggregator =
                shuffle.mapSideCombine() ? shuffle.aggregator().map(this::ofCombiners) : shuffle.aggregator();
        return new ExternalSorter<>(
                        task,
                        aggregator,
                        Option.empty(),
                        shuffle.keyOrdering(),
                        shuffle.serializer(),
                        new RowBasedChecksum[0])
                .insertAllAndUpdateMetrics(records);
    }

    /** Returns an aggregator for values that the map side has already combined. */
    @SuppressWarnings("unchecked")
    private Aggregator<K, Object, C> ofCombiners(Aggregator<K, Object, C> ofValues) {
        var merge = ofValues.mergeCombiners();
        return new Aggregator<>(first -> (C) first, (sum, next) -> merge.apply(sum, (C) next), merge);
    }

    /** Java sees neither that Scala's iterators are covariant, nor which types a shuffle's records have. */
    @SuppressWarnings("unchecked")
    private static <T> Iterator<T> cast(Iterator<?> records) {
        return (Iterator<T>) records;
    }
}
