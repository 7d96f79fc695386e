package io.verbena.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.Aggregator;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Function1;
import scala.Function2;
import scala.Tuple2;
import scala.math.Ordering$;
import scala.reflect.ClassTag;

/** Jobs as people write them. Each gives a digest of its whole result, in order. */
record EverydayJobs(SparkSession spark) {
    private static final int MAPS = 6;

    private static Map<String, Long> digest(List<?> result) {
        return Map.of("digest", (long) result.hashCode(), "rows", (long) result.size());
    }

    private JavaPairRDD<Integer, Long> randomPairs(int perMap, int keys) {
        return JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(IntStream.range(0, MAPS).boxed().toList(), MAPS)
                .flatMapToPair(seed -> new SplittableRandom(seed)
                        .longs(perMap)
                        .mapToObj(value -> new Tuple2<>(Math.floorMod(value, keys), value))
                        .iterator());
    }

    Map<String, Long> sort() {
        return digest(randomPairs(5000, Integer.MAX_VALUE)
                .mapToPair(pair -> {
                    var payload = new byte[1000];
                    new SplittableRandom(pair._2()).nextBytes(payload);
                    return new Tuple2<>(pair._2(), payload);
                })
                .sortByKey(true, 4)
                .map(pair -> pair._1() + Arrays.hashCode(pair._2()))
                .collect());
    }

    /**
     * Covers each way in which a reader can combine: with or without the map side, sorted or not, and with no records
     * at all.
     */
    Map<String, Long> aggregation() {
        JavaPairRDD<Integer, Long> pairs = randomPairs(5000, 2000);
        return digest(List.of(
                Map.copyOf(pairs.reduceByKey(Long::sum, 3).collectAsMap()),
                Map.copyOf(pairs.groupByKey(3)
                        .mapValues(values -> {
                            long sum = 0;
                            for (long value : values) sum += value;
                            return sum;
                        })
                        .collectAsMap()),
                countedInOrder(pairs, true),
                countedInOrder(pairs, false),
                pairs.filter(_ -> false).groupByKey(3).count()));
    }

    /** Counting tells values from combined ones, which summing would not. */
    private static List<Tuple2<Integer, Long>> countedInOrder(JavaPairRDD<Integer, Long> pairs, boolean onMapSide) {
        ClassTag<Integer> keys = ClassTag.apply(Integer.class);
        ClassTag<Long> counts = ClassTag.apply(Long.class);
        var counter = new Aggregator<Integer, Long, Long>(
                (Function1<Long, Long> & Serializable) _ -> 1L,
                (Function2<Long, Long, Long> & Serializable) (count, _) -> count + 1,
                (Function2<Long, Long, Long> & Serializable) Long::sum);
        @SuppressWarnings({"unchecked", "rawtypes"}) // Java sees no covariance in Scala's types.
        ShuffledRDD<Integer, Long, Long> shuffled =
                new ShuffledRDD(pairs.rdd(), new HashPartitioner(3), keys, counts, counts);
        shuffled.setKeyOrdering(Ordering$.MODULE$.comparatorToOrdering(Comparator.<Integer>reverseOrder()));
        shuffled.setAggregator(counter);
        shuffled.setMapSideCombine(onMapSide);
        return JavaPairRDD.fromRDD(shuffled, keys, counts).collect();
    }

    /** Adaptive execution splits the large partition into ranges of map outputs. */
    Map<String, Long> skewedJoin() {
        return query("""
                SELECT /*+ MERGE(facts) */ sum(hash(noise, label)), count(*)
                FROM (SELECT if(id % 10 < 9, 7, id % 1000) AS key, xxhash64(id) AS noise FROM range(0, 400000, 1, 6)) facts
                JOIN (SELECT id AS key, hash(id) AS label FROM range(0, 1000, 1, 2)) USING (key)
                """, "skew=true");
    }

    /** Adaptive execution joins small partitions, most of them empty, into ranges. */
    Map<String, Long> adaptiveQuery(boolean fetchesRanges) {
        spark.conf().set("spark.sql.adaptive.fetchShuffleBlocksInBatch", fetchesRanges);
        return query("""
                SELECT id % 20 AS bucket, count(DISTINCT xxhash64(id) % 10000) FROM range(0, 200000, 1, 6)
                GROUP BY bucket ORDER BY bucket
                """, "AQEShuffleRead coalesced");
    }

    private Map<String, Long> query(String sql, String inPlan) {
        Dataset<Row> result = spark.sql(sql);
        List<String> rows = result.collectAsList().stream().map(Row::toString).toList();
        String plan = result.queryExecution().executedPlan().toString();
        if (!plan.contains(inPlan)) throw new AssertionError("No " + inPlan + " in " + plan);
        return digest(rows);
    }

    /** Writes a shuffle of many blocks of 4 KiB once, and reads it many times with next to no computing. */
    Map<String, Long> smallBlocks() {
        int maps = 200;
        int reducers = 32;
        int passes = 40;
        JavaPairRDD<Integer, byte[]> shuffled = JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(IntStream.range(0, maps).boxed().toList(), maps)
                .flatMapToPair(map -> {
                    var random = new SplittableRandom(map);
                    return IntStream.range(0, reducers)
                            .mapToObj(reducer -> {
                                byte[] block = new byte[4 << 10];
                                random.nextBytes(block);
                                return new Tuple2<>(reducer, block);
                            })
                            .iterator();
                })
                .partitionBy(new HashPartitioner(reducers));
        long rows = 0;
        for (int pass = 0; pass < passes; pass++) rows += shuffled.count();
        return Map.of("rows", rows);
    }

    /** Rows of 96 bytes that do not compress. */
    Map<String, Long> largeSort(long bytes) {
        long rows = bytes / 96;
        String[] columns = IntStream.range(0, 12)
                .mapToObj(column -> "xxhash64(id, %d) AS c%d".formatted(column, column))
                .toArray(String[]::new);
        spark.range(0, rows, 1, 16)
                .selectExpr(columns)
                .sort("c0")
                .write()
                .format("noop")
                .mode("overwrite")
                .save();
        return Map.of("rows", rows);
    }
}
