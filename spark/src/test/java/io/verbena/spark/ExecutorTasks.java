package io.verbena.spark;

import static scala.jdk.javaapi.CollectionConverters.asJava;
import static scala.jdk.javaapi.CollectionConverters.asScala;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function0;
import org.apache.spark.metrics.source.Source;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.storage.BlockManagerId;
import scala.Tuple2;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/** Runs tasks on an executor of the job's choice. */
final class ExecutorTasks {
    final SparkContext spark;

    ExecutorTasks(SparkSession session) {
        spark = session.sparkContext();
    }

    /** Waits for both executors, one of which may be a replacement. Local mode has none. */
    List<String> ids() throws InterruptedException {
        if (spark.isLocal()) return List.of();
        Polling.await(
                "there are two executors",
                () -> spark.getExecutorIds().size() == 2
                        && spark.getExecutorMemoryStatus().size() >= 3);
        return asJava(spark.getExecutorIds()).stream().sorted().toList();
    }

    /** Returns an RDD of one-element partitions, all of which prefer the given executor. */
    JavaRDD<String> tasksOn(String executor, int count) {
        String host = asJava(spark.env().blockManager().master().getMemoryStatus()).keySet().stream()
                .filter(manager -> manager.executorId().equals(executor))
                .map(BlockManagerId::host)
                .findFirst()
                .orElse("127.0.0.1");
        Seq<String> place =
                asScala(List.of("executor_" + host + "_" + executor)).toSeq();
        ClassTag<String> tag = ClassTag.apply(String.class);
        var partitions = Collections.nCopies(count, new Tuple2<>(executor, place));
        return JavaRDD.fromRDD(spark.makeRDD(asScala(partitions).toSeq(), tag), tag);
    }

    <T> T call(String executor, Function0<T> task) {
        return tasksOn(executor, 1)
                .map(wanted -> {
                    if (!wanted.equals(SparkEnv.get().executorId())) throw new AssertionError("Not on " + wanted);
                    return task.call();
                })
                .collect()
                .getFirst();
    }

    Map<String, Map<String, Long>> metrics() throws InterruptedException {
        Map<String, Map<String, Long>> metrics = new HashMap<>();
        for (String executor : ids()) metrics.put(executor, call(executor, ExecutorTasks::metricsHere));
        return metrics;
    }

    /** Returns the plug-in's metrics from Spark's metrics system. */
    static Map<String, Long> metricsHere() {
        Map<String, Long> metrics = new HashMap<>();
        for (Source source :
                asJava(SparkEnv.get().metricsSystem().getSourcesByName("plugin.io.verbena.spark.VerbenaPlugin"))) {
            source.metricRegistry().getGauges().forEach((name, gauge) -> metrics.put(name, (Long) gauge.getValue()));
        }
        return metrics;
    }
}
