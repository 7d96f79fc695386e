package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.cli.support.TcpSetup;
import java.io.IOException;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import org.HdrHistogram.Histogram;

/**
 * The measuring end of one test. It works in rounds of an agreed number of operations, so that it neither reads the
 * clock nor uses the control connection during a round. A round counts only if the server found its data intact.
 */
final class PerfClient {
    static final String READY = "ready";
    static final String BACKGROUND_CPU = "background";
    static final String END = "end";

    /** Precedes a test whose window is not the default, so that the other tests still suit an older server. */
    static final String WINDOW = "window";

    private static final double ROUND_NANOS = 50e6;
    private static final double QUIET_SHARE = 0.1;
    private static final long PAUSE_NANOS = 30_000_000;
    /** Limits a pause in polling, so that no transport takes this end for dead. */
    private static final int MAX_PAUSES = 30;

    /** Rounds are short during warm-up, so that the loops are compiled as whole methods. */
    private static final double WARM_UP_ROUND_NANOS = 2e6;

    private static final double PERCENTILE_SHARE = 0.25;
    private static final int MAX_GROWTH = 8;

    private static final double LEAD_IN_SHARE = 0.1;
    private static final Duration KEEP_ALIVE_INTERVAL = Duration.ofSeconds(1);

    private final Workload workload;
    private final ControlConnection server;
    private final TestPlan plan;
    private final DoubleConsumer progress;
    private final double testNanos;
    private final double percentileNanos;
    private final double sliceNanos;
    private double measuredNanos;
    private double nanosPerOperation = ROUND_NANOS;
    private long lastRound = 1;

    private PerfClient(
            Workload workload,
            ControlConnection server,
            TestPlan plan,
            TestTimeBudget.TestTiming timing,
            DoubleConsumer progress) {
        this.workload = workload;
        this.server = server;
        this.plan = plan;
        this.progress = progress;
        testNanos = timing.seconds() * 1e9;
        percentileNanos = plan.test().measure() == TestPlan.Measure.LAT ? testNanos * PERCENTILE_SHARE : 0;
        sliceNanos = timing.sliceSeconds() * 1e9;
    }

    /** Connects to a server, prepares both ends for the plans, and has {@code tests} run them. */
    static void withServer(
            HostPort address,
            PerfSettings settings,
            List<TestPlan> plans,
            PrintWriter messages,
            BiConsumer<WorkloadFactory, ControlConnection> tests)
            throws IOException {
        var timeout = new PeerTimeout(settings.options().connectTimeout());
        try (var server = new ControlConnection(TcpSetup.connect(address, timeout), timeout)) {
            server.handshake(settings.secret(), true);
            server.sendText(settings.device());
            server.sendText(plans.stream()
                    .map(plan -> plan.test().toString())
                    .distinct()
                    .collect(Collectors.joining(" ")));
            Set<TestPlan.Layer> layers =
                    plans.stream().map(plan -> plan.test().layer()).collect(Collectors.toSet());
            try (var workloads = new WorkloadFactory(settings, layers, server, true, messages)) {
                server.receiveText();
                tests.accept(workloads, server);
                server.sendText(END);
            } catch (RuntimeException failure) {
                server.reportFailure(failure);
                throw failure;
            }
        }
    }

    /** Runs a test, and passes the fraction that is done to {@code progress}. */
    static TestResult measure(
            WorkloadFactory workloads,
            ControlConnection server,
            TestPlan plan,
            TestTimeBudget.TestTiming timing,
            DoubleConsumer progress) {
        try (Workload workload = open(workloads, server, plan)) {
            server.receiveText();
            TestResult result =
                    new PerfClient(workload, server, plan, timing, progress).measure(timing.maxWarmUpSeconds() * 1e9);
            server.sendText(END);
            return result;
        }
    }

    /** Warms a test up, and then measures it once for each line of the input. */
    static void measureOnInput(
            WorkloadFactory workloads,
            ControlConnection server,
            TestPlan plan,
            TestTimeBudget.TestTiming timing,
            InputLines input,
            Consumer<TestResult> results) {
        try (Workload workload = open(workloads, server, plan)) {
            server.receiveText();
            var client = new PerfClient(workload, server, plan, timing, _ -> {});
            client.measure(timing.maxWarmUpSeconds() * 1e9);
            // A round of one operation keeps the server and the transport from taking a waiting client for dead.
            while (input.awaitLine(KEEP_ALIVE_INTERVAL, () -> client.runRound(1, workload::runClient))) {
                client.runFor(LEAD_IN_SHARE * client.testNanos, WARM_UP_ROUND_NANOS, workload::runClient);
                results.accept(client.measure(0));
            }
            server.sendText(END);
        }
    }

    private static Workload open(WorkloadFactory workloads, ControlConnection server, TestPlan plan) {
        if (plan.windowBytes() != TestPlan.MAX_WINDOW_BYTES) {
            server.sendText(WINDOW);
            server.sendText(Long.toString(plan.windowBytes()));
        }
        server.sendText(plan.test().toString());
        server.sendText(Long.toString(plan.size()));
        server.sendText(Boolean.toString(plan.verify()));
        return workloads.open(plan);
    }

    private TestResult measure(double warmUpNanos) {
        var latencies = new Histogram(3);
        boolean isWarmedUp = warmUp(warmUpNanos, workload::runClient);
        double mean = runFor(testNanos, ROUND_NANOS, workload::runClient);
        if (percentileNanos > 0) {
            LongConsumer timed = operations -> timeEach(workload, operations, latencies);
            warmUp(warmUpNanos * PERCENTILE_SHARE, timed);
            latencies.reset();
            runFor(percentileNanos, ROUND_NANOS, timed);
        }
        return new TestResult(plan, workload.device(), mean, latencies, isWarmedUp);
    }

    /** Runs until the JIT compilers at both ends are idle. Returns false if the time limit came first. */
    private boolean warmUp(double limitNanos, LongConsumer round) {
        long start = System.nanoTime();
        double quietNanos = Math.max(QUIET_SHARE * sliceNanos, PAUSE_NANOS / 2.0);
        while (System.nanoTime() - start < limitNanos) {
            long before = backgroundNanos();
            runFor(Math.min(sliceNanos, limitNanos), WARM_UP_ROUND_NANOS, round);
            // Two polling threads may starve the compilers, so their remaining work shows only during a pause.
            for (int pauses = 0; pauses < MAX_PAUSES && areCompilersBusyDuringPause(); pauses++) {
                if (System.nanoTime() - start >= limitNanos) return false;
            }
            if (backgroundNanos() - before <= quietNanos) return true;
        }
        return false;
    }

    private boolean areCompilersBusyDuringPause() {
        long before = backgroundNanos();
        LockSupport.parkNanos(PAUSE_NANOS);
        return backgroundNanos() - before > PAUSE_NANOS / 2;
    }

    private long backgroundNanos() {
        server.sendText(BACKGROUND_CPU);
        return Long.parseLong(server.receiveText()) + BackgroundCpuTime.cpuNanos();
    }

    private static void timeEach(Workload workload, long operations, Histogram latencies) {
        for (long i = 0; i < operations; i++) {
            long start = System.nanoTime();
            workload.runClient(1);
            latencies.recordValue(System.nanoTime() - start);
        }
    }

    /** Returns the mean nanoseconds of an operation. */
    private double runFor(double nanos, double roundNanos, LongConsumer round) {
        long start = System.nanoTime();
        long operations = 0;
        long elapsed = 0;
        do {
            long fitting = (long) (Math.min(roundNanos, nanos) / nanosPerOperation);
            long count = Math.clamp(fitting, 1, Math.min(MAX_GROWTH * lastRound, workload.maxOperationsPerRound()));
            long took = runRound(count, round);
            elapsed += took;
            operations += count;
            if (roundNanos == ROUND_NANOS) measuredNanos += (double) took;
            progress.accept(Math.min(1, measuredNanos / (testNanos + percentileNanos)));
        } while (System.nanoTime() - start < nanos);
        return (double) elapsed / operations;
    }

    private long runRound(long count, LongConsumer round) {
        server.sendText(Long.toString(count));
        server.receiveText();
        long start = System.nanoTime();
        long elapsed;
        try {
            round.accept(count);
            elapsed = Math.max(1, System.nanoTime() - start);
            workload.endRound();
        } catch (CommandFailure failure) {
            throw server.withPeerFailure(failure);
        }
        server.receiveText();
        nanosPerOperation = (double) elapsed / count;
        lastRound = count;
        return elapsed;
    }
}
