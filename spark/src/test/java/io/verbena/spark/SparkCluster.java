package io.verbena.spark;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A {@link JobRunner} submitted to two executor processes on loopback. Spark has only its own jars, and gets Verbena as
 * a user would supply it: as one jar, by {@code --jars}.
 */
final class SparkCluster implements AutoCloseable {
    static final String MANAGER = "spark.shuffle.manager=io.verbena.spark.VerbenaShuffleManager";
    static final String PLUGIN = "spark.plugins=io.verbena.spark.VerbenaPlugin";

    private static final Path CLASSES = Path.of(URI.create(SparkCluster.class
            .getProtectionDomain()
            .getCodeSource()
            .getLocation()
            .toString()));

    private static final List<String> ON_LOOPBACK = List.of(
            "spark.master=local-cluster[2,1,1024]",
            "spark.ui.enabled=false",
            "spark.driver.host=127.0.0.1",
            // Otherwise executors on one host read each other's files, and nothing is fetched.
            "spark.shuffle.readHostLocalDisk=false",
            // A task runs where its job puts it.
            "spark.locality.wait=1h",
            "spark.shuffle.reduceLocality.enabled=false",
            "spark.executor.extraClassPath=" + CLASSES);

    private static final List<String> SMALL_AND_QUICK = List.of(
            "spark.executor.extraJavaOptions=-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
            "spark.reducer.maxSizeInFlight=4m",
            "spark.shuffle.io.maxRetries=0",
            "spark.shuffle.io.connectionTimeout=5s",
            "spark.sql.shuffle.partitions=40",
            "spark.sql.adaptive.advisoryPartitionSizeInBytes=512k",
            "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes=512k");

    /** What Spark's launch script gives a driver, as far as these jobs need it. */
    private static final List<String> DRIVER_OPTIONS = List.of(
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "--enable-native-access=ALL-UNNAMED",
            "--sun-misc-unsafe-memory-access=allow",
            "-Dio.netty.tryReflectionSetAccessible=true",
            "--add-opens=java.base/java.lang=ALL-UNNAMED",
            "--add-opens=java.base/java.lang.invoke=ALL-UNNAMED",
            "--add-opens=java.base/java.nio=ALL-UNNAMED",
            "--add-opens=java.base/java.util=ALL-UNNAMED",
            "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
            "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED");

    final ChildProcess driver;
    private final Path home;

    /** Each setting is {@code key=value}, and a later one wins. */
    SparkCluster(List<String> settings) throws IOException {
        home = Files.createTempDirectory("verbena-spark");
        Path jars = Files.createDirectory(home.resolve("jars"));
        Files.createDirectory(home.resolve("work"));
        for (String jar :
                Files.readString(CLASSES.resolveSibling("spark.classpath")).split(File.pathSeparator, -1)) {
            Files.createSymbolicLink(jars.resolve(Path.of(jar).getFileName()), Path.of(jar));
        }

        List<String> command = new ArrayList<>(List.of(ChildProcess.javaExecutable(), "-Djava.io.tmpdir=" + home));
        command.addAll(DRIVER_OPTIONS);
        command.addAll(List.of("-cp", CLASSES + File.pathSeparator + jars.resolve("*")));
        command.addAll(List.of("org.apache.spark.deploy.SparkSubmit", "--class", JobRunner.class.getName()));
        command.addAll(
                List.of("--jars", CLASSES.resolveSibling("verbena-spark.jar").toString()));
        Stream.concat(ON_LOOPBACK.stream(), settings.stream())
                .forEach(setting -> command.addAll(List.of("--conf", setting)));
        command.add("spark-internal");

        var builder = new ProcessBuilder(command).directory(home.toFile());
        builder.environment()
                .putAll(Map.of(
                        "JAVA_HOME", System.getProperty("java.home"),
                        "SPARK_HOME", home.toString(),
                        "SPARK_SCALA_VERSION", "2.13",
                        "SPARK_LOCAL_IP", "127.0.0.1",
                        "SPARK_LOCAL_HOSTNAME", "127.0.0.1"));
        driver = ChildProcess.start(builder);
    }

    /** Starts a cluster whose jobs are small and whose timeouts are short. */
    static SparkCluster small(String... settings) throws IOException {
        return new SparkCluster(
                Stream.concat(SMALL_AND_QUICK.stream(), Stream.of(settings)).toList());
    }

    /**
     * Runs a job, and checks that all of its remote bytes went over RDMA, within the pool's cap, and match what Spark
     * reports.
     */
    Map<String, Long> runOverRdma(String job, long capBytes) throws IOException, InterruptedException {
        Map<String, Long> figures = run(job);
        long remoteBytes = figures.get("spark.remote_bytes");
        assertThat(remoteBytes).isPositive();
        assertThat(figures)
                .containsEntry("bytes.fetched", remoteBytes)
                .containsEntry("bytes.served", remoteBytes)
                .containsEntry("blocks.fetched", figures.get("spark.remote_blocks"))
                .containsEntry("blocks.diverted", 0L)
                .containsEntry("spark.fetch_failures", 0L);
        assertThat(figures.get("bytes.received")).isGreaterThan(remoteBytes);
        assertThat(figures.get("pool.peak_bytes")).isBetween(1L, capBytes);
        return figures;
    }

    /** Runs one of the application's jobs, and returns its figures. */
    Map<String, Long> run(String job) throws IOException, InterruptedException {
        driver.println(job);
        Map<String, Long> figures = new LinkedHashMap<>();
        try {
            for (String figure : driver.awaitOutput("figures ").split(" ", -1)) {
                String[] parts = figure.split("=", 2);
                figures.put(parts[0], Long.parseLong(parts[1]));
            }
        } catch (AssertionError failure) {
            throw new AssertionError(failure.getMessage() + "\n-- executors:\n" + executorLogs(), failure);
        }
        return figures;
    }

    /** Returns the log lines of every executor, including those that have died. */
    List<List<String>> executorLogs() throws IOException {
        List<List<String>> logs = new ArrayList<>();
        try (Stream<Path> files = Files.find(home.resolve("work"), 3, (file, _) -> file.endsWith("stderr"))) {
            for (Path file : files.sorted().toList()) logs.add(Files.readAllLines(file));
        }
        return logs;
    }

    @Override
    public void close() throws IOException {
        // Kill the driver first, because its workers would replace an executor that died before it.
        List<ProcessHandle> executors = driver.handle().descendants().toList();
        driver.handle().destroyForcibly();
        executors.forEach(ProcessHandle::destroyForcibly);
        driver.close();
        executors.forEach(executor -> executor.onExit().orTimeout(1, MINUTES).join());
        try (Stream<Path> files = Files.walk(home)) {
            for (Path file : files.sorted(Comparator.reverseOrder()).toList()) Files.delete(file);
        }
    }
}
