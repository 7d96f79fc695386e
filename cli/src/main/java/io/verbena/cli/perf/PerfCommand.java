package io.verbena.cli.perf;

import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PathFlags;
import io.verbena.cli.support.SecretFlag;
import io.verbena.cli.support.SizeConverter;
import io.verbena.cli.support.StatusLine;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code verbena perf}: parses the arguments, and runs the chosen tests as the client or the server. */
@Command(
        name = "perf",
        description = "Measures latency, message rate and bandwidth between two processes.",
        footer = {
            "",
            "With neither --listen nor --connect, it starts its own peer process.",
            "Latency is half a round trip; for read, atomic, get and fetch-add, the whole operation."
        },
        sortOptions = false)
public final class PerfCommand implements Callable<Integer> {
    /**
     * The default tests. Each test costs a second or two of JIT compiling, so the verbs and each transport get at most
     * two. The bandwidth tests come last because they suffer least if a slow machine leaves no time to warm up.
     */
    private static final List<String> OVERVIEW = List.of(
            "send-lat",
            "msg-lat",
            "get-lat",
            "stream-lat",
            "write-bw",
            "msg-bw",
            "put-bw",
            "stream-bw",
            "multirail-bw");

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Parameters(
            paramLabel = "TEST",
            description =
                    "LAYER-MEASURE: send, write, read, atomic, msg, get, put, fetch-add, multirail or stream, and lat, rate or bw. Default: an overview of the verbs and the transports, in 20 s.")
    List<String> tests = List.of();

    @Option(
            names = {"-d", "--device"},
            paramLabel = "DEVICE",
            description =
                    "Default: auto, which is shm on one host, and else an active NIC, or tcp. The verbs take udp in place of tcp.")
    @Nullable
    String device;

    @Mixin
    PathFlags path = new PathFlags();

    @Mixin
    SecretFlag secret = new SecretFlag();

    @Option(
            names = {"-s", "--size"},
            paramLabel = "SIZE",
            split = ",",
            converter = SizeConverter.class,
            description =
                    "Such as 4096, 4k or 1MiB; with several, each test runs at each. Default: 8, or 1MiB for bw. An atomic is always 8.")
    List<Long> sizes = List.of();

    @Option(
            names = "--seconds",
            paramLabel = "S",
            description = "How long to measure each test. Default: 0.5, or 0.1 in the overview.")
    @Nullable
    Double seconds;

    @Option(
            names = "--warm-up",
            paramLabel = "S",
            description =
                    "The longest that a test waits for the JIT compiler. Default: 30 times --seconds and at most 5, or what fits into the overview.")
    @Nullable
    Double warmUpSeconds;

    @Option(names = "--verify", description = "Check every byte, not only each message's sequence stamp.")
    boolean verify;

    @Option(names = "--json", description = "Print one JSON line for each result.")
    boolean json;

    @Option(
            names = "--on-input",
            description = "Warm up one test at one size, and then measure it once for each line of standard input.")
    boolean isOnInput;

    @Option(
            names = "--listen",
            paramLabel = "[HOST:]PORT",
            converter = HostPort.ToListenOn.class,
            description = "Be the peer of one --connect, which chooses the tests and prints the results.")
    @Nullable
    HostPort listen;

    @Option(
            names = "--connect",
            paramLabel = "HOST:PORT",
            converter = HostPort.ToConnectTo.class,
            description = "Measure against a --listen.")
    @Nullable
    HostPort connect;

    @Option(names = LocalServerProcess.OPTION, hidden = true)
    boolean untilInputEnds;

    @Override
    public Integer call() throws IOException, InterruptedException {
        List<TestPlan> plans = plans();
        if (untilInputEnds) LocalServerProcess.exitWhenInputEnds();
        ContextOptions.Builder options = secret.options();
        if (device != null) options.device(device);
        // A local server inherits the environment but not --secret-file, so both ends use the environment's secret.
        if (listen == null && connect == null)
            options.secret(ContextOptions.defaults().secret().orElse(null));
        var settings = new PerfSettings(options.build(), path);
        // Report a missing device now, and not only after a peer has connected.
        if (!List.of(DeviceChoice.AUTO, "tcp").contains(settings.device())) {
            try (Device named = Device.open(settings.device())) {
                path.check(named);
            }
        }
        if (listen != null) {
            PerfServer.run(listen, settings, spec.commandLine().getErr());
        } else if (connect != null) {
            runClient(connect, settings, plans);
        } else {
            runWithLocalServer(settings, plans);
        }
        return CommandLine.ExitCode.OK;
    }

    private List<TestPlan> plans() {
        if (listen != null && connect != null) throw usage("Give --listen or --connect, not both.");
        if (seconds != null && !(seconds > 0 && seconds <= 1e6))
            throw usage("--seconds must be above 0 and at most 1000000.");
        if (warmUpSeconds != null && !(warmUpSeconds >= 0 && warmUpSeconds <= 1e6))
            throw usage("--warm-up must be from 0 to 1000000.");
        if (sizes.stream().anyMatch(size -> size < 1 || size > TestPlan.MAX_SIZE))
            throw usage("--size must be from 1 B to 2 GiB.");
        if (isOnInput && (tests.size() != 1 || sizes.size() > 1))
            throw usage("--on-input takes one test, at one size.");
        boolean isTcp = (device != null ? device : ContextOptions.defaults().device()).equals("tcp");
        if (isTcp && tests.stream().anyMatch(test -> parse(test).layer().isVerbs()))
            throw usage(
                    "The verbs do not run on tcp. Use udp, or a test of msg, get, put, fetch-add, multirail or stream.");
        return (tests.isEmpty() ? OVERVIEW : tests)
                .stream()
                        .map(this::parse)
                        .filter(test -> !isTcp || !test.layer().isVerbs())
                        .flatMap(test -> (sizes.isEmpty() ? List.of(test.defaultSize()) : sizes)
                                .stream().map(size -> new TestPlan(test, size, verify)))
                        .toList();
    }

    private TestPlan.TestName parse(String name) {
        try {
            return TestPlan.TestName.parse(name);
        } catch (IllegalArgumentException unknown) {
            throw usage(String.valueOf(unknown.getMessage()));
        }
    }

    private ParameterException usage(String message) {
        return new ParameterException(spec.commandLine(), message);
    }

    private void runWithLocalServer(PerfSettings settings, List<TestPlan> plans)
            throws IOException, InterruptedException {
        try (var peer = new LocalServerProcess(path.asArguments())) {
            try {
                HostPort address = peer.address(settings.options().connectTimeout());
                // The overview has no time to wait until the compilers have finished.
                if (tests.isEmpty()) {
                    JitCompilerThreads.lowerPriority(ProcessHandle.current());
                    JitCompilerThreads.lowerPriority(peer.handle());
                }
                runClient(address, settings, plans);
            } catch (RuntimeException failure) {
                peer.firstWarning()
                        .ifPresent(warning -> spec.commandLine().getErr().println("peer: " + warning));
                throw failure;
            }
        }
    }

    private void runClient(HostPort address, PerfSettings settings, List<TestPlan> plans) throws IOException {
        PerfClient.withServer(
                address,
                settings,
                plans,
                spec.commandLine().getErr(),
                (workloads, server) -> measureAll(workloads, server, plans));
    }

    private void measureAll(WorkloadFactory workloads, ControlConnection server, List<TestPlan> plans) {
        PrintWriter results = spec.commandLine().getOut();
        if (!json) results.println(TestResult.tableHeader());
        results.flush();
        var schedule = new TestTimeBudget(tests.isEmpty(), plans.size(), seconds, warmUpSeconds);
        Consumer<TestResult> print = result -> {
            results.println(json ? result.json() : result.tableRow());
            results.flush();
        };
        if (isOnInput) {
            PerfClient.measureOnInput(
                    workloads, server, plans.getFirst(), schedule.timing(0, 0), new InputLines(System.in), print);
            return;
        }
        List<String> notWarmedUp = new ArrayList<>();
        long start = System.nanoTime();
        for (int index = 0; index < plans.size(); index++) {
            TestPlan plan = plans.get(index);
            TestResult result;
            try (var status = new StatusLine(spec.commandLine().getErr())) {
                result = PerfClient.measure(
                        workloads,
                        server,
                        plan,
                        schedule.timing(index, (System.nanoTime() - start) / 1e9),
                        done -> status.show(plan.test() + " " + Math.round(100 * done) + "%"));
            }
            print.accept(result);
            if (!result.isWarmedUp()) notWarmedUp.add(plan.test().toString());
        }
        if (tests.isEmpty() && !notWarmedUp.isEmpty()) {
            String names = notWarmedUp.stream().distinct().collect(Collectors.joining(" "));
            spec.commandLine()
                    .getErr()
                    .println(
                            "The JIT compiler had not finished with some tests, which may be faster than shown. To give them more time, name them: "
                                    + names);
        }
    }
}
