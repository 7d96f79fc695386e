package io.verbena.cli.perf;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PathFlags;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.internal.util.ByteSizes;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/**
 * Runs the four transports on one device for {@code doctor --full}, as tests of {@code perf} that check every byte. After
 * a failure the remaining tests get a new server and a new context.
 */
public final class TransportChecks {
    /** A remote memory region has two windows, and must leave room for the queues within 8 MiB of locked memory. */
    private static final long WINDOW_BYTES = 1 << 20;

    private static final long SMALL = 8;

    /** It is longer than any MTU, and no multiple of a word. */
    private static final long ODD = 4099;

    private static final long LARGE = WINDOW_BYTES / 2;
    private static final int TIMEOUTS_PER_TEST = 6;
    private static final List<TestPlan> PLANS = List.of(
            plan("msg-lat", SMALL),
            plan("msg-rate", ODD),
            plan("msg-bw", LARGE),
            plan("get-lat", SMALL),
            plan("put-rate", ODD),
            plan("get-bw", LARGE),
            plan("put-bw", LARGE),
            plan("fetch-add-lat", SMALL),
            plan("multirail-lat", SMALL),
            plan("multirail-rate", ODD),
            plan("multirail-bw", LARGE),
            plan("stream-lat", SMALL),
            plan("stream-rate", ODD),
            plan("stream-bw", LARGE));

    private final ContextOptions options;
    private final TestTimeBudget.TestTiming timing;
    private final Duration deadline;
    private final Consumer<CheckResult> onResult;
    private final Deque<TestPlan> remaining = new ArrayDeque<>(PLANS);
    private final boolean hasAtomics;

    /** Starts a {@link PerfServerThread} on the other host. */
    @FunctionalInterface
    public interface RemoteServers {
        HostPort start() throws IOException;
    }

    /** The options name the device, and {@code seconds} is how long each test is measured. */
    public TransportChecks(ContextOptions options, boolean hasAtomics, double seconds, Consumer<CheckResult> onResult) {
        this.options = options;
        this.hasAtomics = hasAtomics;
        this.timing = new TestTimeBudget(false, PLANS.size(), seconds, seconds / 2).timing(0, 0);
        this.deadline = deadlineFor(options, seconds);
        this.onResult = onResult;
    }

    private static TestPlan plan(String test, long size) {
        return new TestPlan(TestPlan.TestName.parse(test), size, true, WINDOW_BYTES);
    }

    /** Returns how long one test may take. A test has timeouts of its own, so this ends only a call that hangs. */
    public static Duration deadlineFor(ContextOptions options, double seconds) {
        return options.connectTimeout().multipliedBy(TIMEOUTS_PER_TEST).plusMillis(Math.round(3000 * seconds));
    }

    /** Runs against a peer process, which has a limit of locked memory of its own. */
    public void runOnThisHost() throws IOException, InterruptedException {
        // The peer process inherits the environment but not --secret-file.
        ContextOptions local = options.toBuilder()
                .secret(ContextOptions.defaults().secret().orElse(null))
                .build();
        while (!remaining.isEmpty()) {
            try (var peer = new LocalServerProcess(List.of("-d=" + DeviceChoice.forRemoteEnd(options.device())))) {
                runUntilFailure(
                        peer.address(options.connectTimeout()),
                        local,
                        text -> text
                                + peer.firstWarning()
                                        .map(line -> " The peer printed: " + line)
                                        .orElse(""));
            }
        }
    }

    public void runAgainst(RemoteServers servers) throws IOException, InterruptedException {
        while (!remaining.isEmpty()) runUntilFailure(servers.start(), options, UnaryOperator.identity());
    }

    /** The tests run on a thread of their own, because they pin that thread, and because a driver may hang it. */
    private void runUntilFailure(HostPort server, ContextOptions context, UnaryOperator<String> explain)
            throws InterruptedException {
        List<TestPlan> plans = List.copyOf(remaining);
        BlockingQueue<CheckResult> results = new LinkedBlockingQueue<>();
        Thread client = Thread.ofPlatform()
                .daemon()
                .name("verbena-perf-client")
                .start(() -> runClient(server, context, plans, results));
        for (TestPlan plan : plans) {
            CheckResult result = results.poll(deadline.toMillis(), MILLISECONDS);
            if (result == null) {
                client.interrupt();
                result = resultOf(
                        plan,
                        Severity.FAIL,
                        "It has not ended after %s. See `dmesg`. %s"
                                .formatted(new PeerTimeout(deadline), PeerTimeout.REMEDY));
            }
            remaining.removeFirst();
            boolean hasFailed = result.severity() == Severity.FAIL;
            onResult.accept(hasFailed ? resultOf(plan, Severity.FAIL, explain.apply(result.text())) : result);
            if (hasFailed) return;
        }
    }

    /** The last result is held back until the context has closed, so that it includes a failure to close. */
    private void runClient(
            HostPort server, ContextOptions context, List<TestPlan> plans, BlockingQueue<CheckResult> results) {
        Deque<TestPlan> unreported = new ArrayDeque<>(plans);
        Deque<CheckResult> last = new ArrayDeque<>();
        try {
            var settings = new PerfSettings(context, new PathFlags());
            PerfClient.withServer(server, settings, plans, new PrintWriter(Writer.nullWriter()), (workloads, peer) -> {
                while (unreported.size() > 1) {
                    results.add(measure(workloads, peer, unreported.getFirst()));
                    unreported.removeFirst();
                }
                last.add(measure(workloads, peer, unreported.getFirst()));
            });
            results.addAll(last);
        } catch (IOException | RuntimeException | Error failure) {
            results.add(resultOf(unreported.getFirst(), Severity.FAIL, CommandFailure.describe(failure)));
        }
    }

    private CheckResult measure(WorkloadFactory workloads, ControlConnection server, TestPlan plan) {
        if (plan.test().layer() == TestPlan.Layer.FETCH_ADD && !hasAtomics)
            return resultOf(plan, Severity.LACK, "needs atomics at both ends");
        TestResult result = PerfClient.measure(workloads, server, plan, timing, _ -> {});
        if (!DeviceChoice.forRemoteEnd(result.device()).equals(DeviceChoice.forRemoteEnd(options.device())))
            throw new CommandFailure(
                    "It ran on %s in place of %s. Please report it.".formatted(result.device(), options.device()));
        return resultOf(plan, Severity.OK, "on %s, %s".formatted(result.device(), result.summary()));
    }

    private static CheckResult resultOf(TestPlan plan, Severity severity, String text) {
        String transport = switch (plan.test().layer()) {
            case MSG -> "messaging";
            case MULTIRAIL -> "multirail";
            case STREAM -> "streams";
            default -> "remote memory";
        };
        return new CheckResult(
                severity, "%s, %s %s".formatted(transport, plan.test(), ByteSizes.format(plan.size())), text);
    }
}
