package io.verbena.cli.perf;

import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PathFlags;
import io.verbena.cli.support.Patience;
import io.verbena.cli.support.SecretFlag;
import io.verbena.cli.support.SizeArgument;
import io.verbena.cli.support.StatusLine;
import io.verbena.cli.support.Tcp;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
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

/** The arguments of {@code perf}, and its run through the tests. */
@Command(
        name = "perf",
        description = "Measures latency, message rate and bandwidth between two processes.",
        footer = {
            "",
            "With neither --listen nor --connect, it starts its own peer process.",
            "Latency is half a round trip; for read, atomic and get, the whole operation."
        },
        sortOptions = false)
public final class PerfCommand implements Callable<Integer> {
    /**
     * Each test costs a second or two of compiling, so the overview has only two for the verbs and for each transport at most. The
     * bandwidths come last because they suffer least if a slow machine leaves no time to warm them up.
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
                    "LAYER-MEASURE: send, write, read, atomic, msg, get, put, multirail or stream, and lat, rate or bw. Default: an overview of the verbs and the transports, in 20 s.")
    List<String> tests = List.of();

    @Option(
            names = {"-d", "--device"},
            paramLabel = "DEVICE",
            description =
                    "Default: auto, which is shm on one host, and else an active NIC or udp. A stream can also take tcp.")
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
            converter = SizeArgument.class,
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

    @Option(names = OwnPeer.OPTION, hidden = true)
    boolean untilInputEnds;

    @Override
    public Integer call() throws IOException, InterruptedException {
        List<Plan> plans = plans();
        if (untilInputEnds) OwnPeer.exitWhenInputEnds();
        ContextOptions.Builder options = secret.options();
        if (device != null) options.device(device);
        // Its own peer gets the environment, but not this end's flag, and serves only this process.
        if (listen == null && connect == null)
            options.secret(ContextOptions.defaults().secret().orElse(null));
        var setup = new Setup(options.build(), path);
        // A missing device should be said now, not once a peer has turned up.
        if (!List.of(DeviceChoice.AUTO, "tcp").contains(setup.device())) {
            try (Device named = Device.open(setup.device())) {
                path.check(named);
            }
        }
        if (listen != null) {
            Follower.run(listen, setup, spec.commandLine().getErr());
        } else if (connect != null) {
            lead(connect, setup, plans);
        } else {
            leadOwnPeer(setup, plans);
        }
        return CommandLine.ExitCode.OK;
    }

    private List<Plan> plans() {
        if (listen != null && connect != null) throw usage("Give --listen or --connect, not both.");
        if (seconds != null && !(seconds > 0 && seconds <= 1e6))
            throw usage("--seconds must be above 0 and at most 1000000.");
        if (warmUpSeconds != null && !(warmUpSeconds >= 0 && warmUpSeconds <= 1e6))
            throw usage("--warm-up must be from 0 to 1000000.");
        if (sizes.stream().anyMatch(size -> size < 1 || size > Plan.MAX_SIZE))
            throw usage("--size must be from 1 B to 2 GiB.");
        return (tests.isEmpty() ? OVERVIEW : tests)
                .stream()
                        .map(this::parse)
                        .flatMap(test -> (sizes.isEmpty() ? List.of(test.defaultSize()) : sizes)
                                .stream().map(size -> new Plan(test, size, verify)))
                        .toList();
    }

    private Plan.Test parse(String name) {
        try {
            return Plan.Test.parse(name);
        } catch (IllegalArgumentException unknown) {
            throw usage(String.valueOf(unknown.getMessage()));
        }
    }

    private ParameterException usage(String message) {
        return new ParameterException(spec.commandLine(), message);
    }

    private void leadOwnPeer(Setup setup, List<Plan> plans) throws IOException, InterruptedException {
        try (var peer = new OwnPeer(path.asArguments())) {
            try {
                HostPort address = peer.address(setup.options().connectTimeout());
                // The overview does not have the time to wait until the compilers have finished for good.
                if (tests.isEmpty()) {
                    CompilerThreads.lowerPriority(ProcessHandle.current());
                    CompilerThreads.lowerPriority(peer.handle());
                }
                lead(address, setup, plans);
            } catch (RuntimeException failure) {
                peer.firstWarning()
                        .ifPresent(warning -> spec.commandLine().getErr().println("peer: " + warning));
                throw failure;
            }
        }
    }

    private void lead(HostPort address, Setup setup, List<Plan> plans) throws IOException {
        var patience = new Patience(setup.options().connectTimeout());
        try (var follower = new Conversation(Tcp.connect(address, patience), patience)) {
            follower.greet(setup.secret(), true);
            follower.say(setup.device());
            follower.say(plans.stream()
                    .map(plan -> plan.test().toString())
                    .distinct()
                    .collect(Collectors.joining(" ")));
            Set<Plan.Layer> layers =
                    plans.stream().map(plan -> plan.test().layer()).collect(Collectors.toSet());
            try (var session = new Session(
                    setup, layers, follower, true, spec.commandLine().getErr())) {
                follower.listen();
                measureAll(session, follower, plans);
                follower.say(Leader.END);
            } catch (RuntimeException failure) {
                follower.reportFailure(failure);
                throw failure;
            }
        }
    }

    private void measureAll(Session session, Conversation follower, List<Plan> plans) {
        PrintWriter results = spec.commandLine().getOut();
        if (!json) results.println(Result.tableHeader());
        results.flush();
        var schedule = new MeasurementSchedule(tests.isEmpty(), plans.size(), seconds, warmUpSeconds);
        List<String> notWarmedUp = new ArrayList<>();
        long start = System.nanoTime();
        for (int index = 0; index < plans.size(); index++) {
            Plan plan = plans.get(index);
            Result result;
            try (var status = new StatusLine(spec.commandLine().getErr())) {
                result = Leader.measure(
                        session,
                        follower,
                        plan,
                        schedule.timing(index, (System.nanoTime() - start) / 1e9),
                        done -> status.show(plan.test() + " " + Math.round(100 * done) + "%"));
            }
            results.println(json ? result.json() : result.tableRow());
            results.flush();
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
