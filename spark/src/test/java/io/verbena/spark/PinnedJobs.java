package io.verbena.spark;

import static scala.jdk.javaapi.CollectionConverters.asJava;

import java.io.File;
import java.io.RandomAccessFile;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.FetchFailed;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import scala.Tuple2;

/**
 * Jobs in which one executor owns all blocks of a shuffle and the other reads them, so that a fault hits a fetch for
 * certain. Each gives the number of {@code intact} records, of 1 MiB each.
 */
final class PinnedJobs {
    static final int BLOCKS = 24;
    static final int RECORDS_IN_HUGE_BLOCK = 2050;

    private static final int MIB = 1 << 20;
    private static final byte[] NOISE = noise();

    /** Runs in the reader's first attempt, after the given number of records. */
    private interface Step extends Serializable {
        void after(int records) throws Exception;
    }

    private final ExecutorTasks executors;
    private final String owner;
    private final String reader;

    PinnedJobs(ExecutorTasks executors) throws InterruptedException {
        List<String> ids = executors.ids();
        this.executors = executors;
        this.owner = ids.getFirst();
        this.reader = ids.getLast();
    }

    private static byte[] noise() {
        var bytes = new byte[MIB + RECORDS_IN_HUGE_BLOCK];
        new SplittableRandom(0).nextBytes(bytes);
        return bytes;
    }

    /** The value does not compress, and differs throughout from the value of any other key. */
    private static byte[] payload(int key) {
        return Arrays.copyOfRange(NOISE, key, key + MIB);
    }

    private JavaPairRDD<Integer, byte[]> shuffle(int blocks, int recordsEach) {
        return executors
                .tasksOn(owner, blocks)
                .flatMapToPair(_ -> IntStream.range(0, recordsEach)
                        .map(record -> TaskContext.getPartitionId() * recordsEach + record)
                        .mapToObj(key -> new Tuple2<>(key, payload(key)))
                        .iterator())
                .partitionBy(new HashPartitioner(1));
    }

    private static int idOf(JavaPairRDD<?, ?> shuffle) {
        return ((ShuffleDependency<?, ?, ?>) shuffle.rdd().dependencies().head()).shuffleId();
    }

    private Map<String, Long> read(JavaPairRDD<Integer, byte[]> shuffle, Step step) {
        List<Integer> intact = shuffle.zipPartitions(executors.tasksOn(reader, 1), (records, _) -> {
                    var keys = IntStream.builder();
                    for (int count = 1; records.hasNext(); count++) {
                        Tuple2<Integer, byte[]> record = records.next();
                        if (Arrays.equals(record._2(), payload(record._1()))) keys.add(record._1());
                        if (TaskContext.get().stageAttemptNumber() == 0) step.after(count);
                    }
                    return keys.build().iterator();
                })
                .collect();
        if (intact.stream().distinct().count() != intact.size()) throw new AssertionError("Duplicates: " + intact);
        return Map.of("intact", (long) intact.size());
    }

    private Map<String, Long> read(JavaPairRDD<Integer, byte[]> shuffle) {
        return read(shuffle, _ -> {});
    }

    Map<String, Long> copy() {
        return read(shuffle(BLOCKS, 1));
    }

    Map<String, Long> hugeBlock() {
        return read(shuffle(1, RECORDS_IN_HUGE_BLOCK));
    }

    /** After each record, lets the fetches run as far as they can, and measures how many blocks they are ahead. */
    Map<String, Long> slowReader() {
        long before = executors.call(reader, () -> metric("blocks.fetched"));
        var lead = executors.spark.<Long>collectionAccumulator();
        long intact = read(shuffle(BLOCKS, 1), records -> {
                    Polling.await("the fetches rest", () -> metric("fetches.active") == 0);
                    lead.add(metric("blocks.fetched") - before - records);
                })
                .get("intact");
        return Map.of("intact", intact, "blocks_ahead", lead.value().stream().reduce(0L, Math::max));
    }

    private static long metric(String name) {
        return ExecutorTasks.metricsHere().get(name);
    }

    private static List<File> filesOf(int shuffle) {
        return asJava(SparkEnv.get().blockManager().diskBlockManager().getAllFiles()).stream()
                .filter(file -> file.getName().startsWith("shuffle_" + shuffle + "_"))
                .toList();
    }

    /** The reader stops halfway, with blocks fetched and in flight that it will never read. */
    Map<String, Long> unregister() throws InterruptedException {
        JavaPairRDD<Integer, byte[]> shuffle = shuffle(BLOCKS, 1);
        int id = idOf(shuffle);
        shuffle.zipPartitions(
                        executors.tasksOn(reader, 1),
                        (records, _) -> List.of(records.next()._1()).iterator())
                .collect();
        long files = executors.call(owner, () -> filesOf(id).size());
        executors.spark.cleaner().get().doCleanupShuffle(id, true);
        for (String executor : executors.ids()) {
            executors.call(executor, () -> {
                Polling.await("the pool is empty", () -> metric("fetches.active") + metric("pool.leased_bytes") == 0);
                return true;
            });
        }
        return Map.of("files_before", files, "files_after", executors.call(owner, () ->
                (long) filesOf(id).size()));
    }

    Map<String, Long> corrupt() {
        JavaPairRDD<Integer, byte[]> shuffle = shuffle(BLOCKS, 1);
        int id = idOf(shuffle);
        read(shuffle);
        executors.call(owner, () -> {
            File data = filesOf(id).stream()
                    .filter(file -> file.getName().endsWith(".data"))
                    .findFirst()
                    .orElseThrow();
            try (var file = new RandomAccessFile(data, "rw")) {
                file.seek(MIB / 2);
                file.writeLong(0);
            }
            return true;
        });
        return read(shuffle);
    }

    /** The owner stops once the reader has its first record, and goes on when Spark has declared the fetch failed. */
    Map<String, Long> stall() {
        ExecutorProcess victim = ExecutorProcess.of(executors, owner);
        var reviver = new SparkListener() {
            @Override
            public void onTaskEnd(SparkListenerTaskEnd event) {
                if (event.reason() instanceof FetchFailed) victim.resume();
            }
        };
        executors.spark.addSparkListener(reviver);
        Map<String, Long> result = read(shuffle(BLOCKS, 1), records -> {
            if (records == 1) victim.stop();
        });
        executors.spark.removeSparkListener(reviver);
        return result;
    }

    /** The owner is stopped first, so that it is killed while the reader waits for a reply. */
    Map<String, Long> kill() {
        ExecutorProcess victim = ExecutorProcess.of(executors, owner);
        return read(shuffle(BLOCKS, 1), records -> {
            if (records != 1) return;
            victim.stop();
            Thread task = Thread.currentThread();
            Thread.ofPlatform().start(() -> killWhenAwaited(victim, task));
        });
    }

    private static void killWhenAwaited(ExecutorProcess victim, Thread task) {
        try {
            Polling.await(
                    "the reader waits", () -> task.getState() == Thread.State.WAITING && metric("fetches.active") > 0);
            victim.kill();
        } catch (InterruptedException failure) {
            throw new AssertionError(failure);
        }
    }
}
