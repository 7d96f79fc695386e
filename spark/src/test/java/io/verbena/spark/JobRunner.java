package io.verbena.spark;

import static java.util.stream.Collectors.joining;

import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.sql.SparkSession;

/**
 * A Spark application that cannot see Verbena's classes. It runs the job that each line of its input names, and prints
 * the job's own figures, Spark's read metrics, and what the plug-in's metrics have gained.
 */
public final class JobRunner {
    private final SparkSession spark = SparkSession.builder().getOrCreate();
    private final ExecutorTasks executors = new ExecutorTasks(spark);

    private JobRunner() {}

    public static void main(String[] arguments) throws Exception {
        long startNanos = System.nanoTime();
        var application = new JobRunner();
        for (String job = IO.readln(); job != null; job = IO.readln()) {
            Map<String, Long> figures = application.measure(job.split(" ", -1));
            figures.put("wall_ms", (System.nanoTime() - startNanos) / 1_000_000);
            IO.println(figures.entrySet().stream().map(Object::toString).collect(joining(" ", "figures ", "")));
        }
        application.spark.stop();
    }

    private Map<String, Long> measure(String[] job) throws Exception {
        Map<String, Map<String, Long>> before = executors.metrics();
        var reads = new ReadMetrics();
        spark.sparkContext().addSparkListener(reads);
        Map<String, Long> figures = new TreeMap<>(run(job));
        spark.sparkContext().listenerBus().waitUntilEmpty();
        spark.sparkContext().removeSparkListener(reads);
        figures.putAll(reads.sums);
        figures.put("spark.minor_version", Long.parseLong(spark.version().split("\\.", -1)[1]));
        executors
                .metrics()
                .forEach((executor, metrics) -> metrics.forEach((name, value) -> {
                    long earlier = before.getOrDefault(executor, Map.of()).getOrDefault(name, 0L);
                    if (name.startsWith("pool.")) figures.merge(name, value, Math::max);
                    else figures.merge(name, value - earlier, Long::sum);
                }));
        return figures;
    }

    private Map<String, Long> run(String[] job) throws Exception {
        var everyday = new EverydayJobs(spark);
        return switch (job[0]) {
            case "sort" -> everyday.sort();
            case "aggregation" -> everyday.aggregation();
            case "skewed-join" -> everyday.skewedJoin();
            case "adaptive-query" -> everyday.adaptiveQuery(true);
            case "adaptive-query-unbatched" -> everyday.adaptiveQuery(false);
            case "large-sort" -> everyday.largeSort(Long.parseLong(job[1]));
            case "small-blocks" -> everyday.smallBlocks();
            case "copy" -> pinned().copy();
            case "huge-block" -> pinned().hugeBlock();
            case "slow-reader" -> pinned().slowReader();
            case "unregister" -> pinned().unregister();
            case "corrupt" -> pinned().corrupt();
            case "stall" -> pinned().stall();
            case "kill" -> pinned().kill();
            default -> throw new IllegalArgumentException("There is no job " + job[0]);
        };
    }

    private PinnedJobs pinned() throws InterruptedException {
        return new PinnedJobs(executors);
    }
}
