package io.verbena.spark;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SourceTree;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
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

    /** Whether {@code bench/two-hosts} has started this process. The second executor then runs on its far host. */
    private static final boolean HAS_FAR_HOST = System.getenv("FAR_HOST") != null;

    private static final String NEAR_ADDRESS = HAS_FAR_HOST ? "10.9.0.1" : "127.0.0.1";

    /** Stands in for {@code java}, with which Spark's workers start the executors. */
    private static final String JAVA_ON_TWO_HOSTS = """
            #!/usr/bin/env bash
            [[ " $* " == *" --executor-id 1 "* ]] || exec '%1$s' "$@"
            words=()
            for word in "$@"; do [[ $word == 10.9.0.1 ]] && words+=(10.9.0.2) || words+=("$word"); done
            SPARK_LOCAL_IP=10.9.0.2 SPARK_LOCAL_HOSTNAME=10.9.0.2 exec nsenter "--net=$FAR_HOST" '%1$s' "${words[@]}"
            """.formatted(ChildProcess.javaExecutable());

    private static final List<String> TWO_EXECUTORS = List.of(
            "spark.master=local-cluster[2,1,1024]",
            "spark.ui.enabled=false",
            "spark.driver.host=" + NEAR_ADDRESS,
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
        this(CLASSES.resolveSibling("spark.classpath"), settings);
    }

    private SparkCluster(Path classPath, List<String> settings) throws IOException {
        home = Files.createTempDirectory("verbena-spark");
        Path jars = Files.createDirectory(home.resolve("jars"));
        Files.createDirectory(home.resolve("work"));
        for (String jar : Files.readString(classPath).split(File.pathSeparator, -1)) {
            Files.createSymbolicLink(jars.resolve(Path.of(jar).getFileName()), Path.of(jar));
        }

        List<String> command = new ArrayList<>(List.of(ChildProcess.javaExecutable(), "-Djava.io.tmpdir=" + home));
        command.addAll(DRIVER_OPTIONS);
        command.addAll(List.of("-cp", CLASSES + File.pathSeparator + jars.resolve("*")));
        command.addAll(List.of("org.apache.spark.deploy.SparkSubmit", "--class", JobRunner.class.getName()));
        command.addAll(
                List.of("--jars", CLASSES.resolveSibling("verbena-spark.jar").toString()));
        Stream.concat(TWO_EXECUTORS.stream(), settings.stream())
                .forEach(setting -> command.addAll(List.of("--conf", setting)));
        command.add("spark-internal");

        var builder = new ProcessBuilder(command).directory(home.toFile());
        builder.environment()
                .putAll(Map.of(
                        "JAVA_HOME",
                        HAS_FAR_HOST ? newJavaHomeOnTwoHosts() : System.getProperty("java.home"),
                        "SPARK_HOME",
                        home.toString(),
                        "SPARK_SCALA_VERSION",
                        "2.13",
                        "SPARK_LOCAL_IP",
                        NEAR_ADDRESS,
                        "SPARK_LOCAL_HOSTNAME",
                        NEAR_ADDRESS));
        driver = ChildProcess.start(builder);
    }

    private String newJavaHomeOnTwoHosts() throws IOException {
        Path java = Files.writeString(Files.createDirectory(home.resolve("bin")).resolve("java"), JAVA_ON_TWO_HOSTS);
        Files.setPosixFilePermissions(java, PosixFilePermissions.fromString("rwx------"));
        return home.toString();
    }

    /** Like {@link #small}, on the oldest release of Spark that the plug-in supports. */
    static SparkCluster smallAndOldest(String... settings) throws IOException {
        return new SparkCluster(
                SourceTree.ROOT.resolve("spark/oldest/target/spark.classpath"),
                Stream.concat(SMALL_AND_QUICK.stream(), Stream.of(settings)).toList());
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
