package io.verbena.bench;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.verbena.bench.Comparison.Unit;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/** Creates measurements. Those that need the same long-lived process share it. */
final class MeasurementFactory {
    static final Path ROOT = Path.of(System.getProperty("verbena.root", "."));

    /** Shorter runs would call a benchmark's methods too seldom to show whether the JIT compiler has finished. */
    private static final double WARM_UP_RUN_SECONDS = 0.1;

    final double seconds;

    private final BenchmarkNetwork network;
    private final List<UcxPerftest> installs;
    private final Map<List<Object>, BenchmarkProcess> processes;
    private final Map<List<Object>, UcxBatch> ucxBatches;

    MeasurementFactory(double seconds, List<UcxPerftest> installs) {
        this.seconds = seconds;
        this.network = BenchmarkNetwork.LOOPBACK;
        this.installs = installs;
        this.processes = new HashMap<>();
        this.ucxBatches = new HashMap<>();
    }

    private MeasurementFactory(MeasurementFactory other, double seconds, BenchmarkNetwork network) {
        this.network = network;
        this.seconds = seconds;
        this.installs = other.installs;
        this.processes = other.processes;
        this.ucxBatches = other.ucxBatches;
    }

    /** Returns a factory that shares this one's processes, and whose runs take {@code factor} times as long. */
    MeasurementFactory scaled(double factor) {
        return new MeasurementFactory(this, factor * seconds, network);
    }

    /** Returns a factory whose measurements have their two ends on this network. */
    MeasurementFactory on(BenchmarkNetwork other) {
        return new MeasurementFactory(this, seconds, other);
    }

    /** Returns the process of a class of this module whose {@code main} runs a {@link CommandLoop}. */
    BenchmarkProcess process(Class<?> main, String... arguments) {
        return process(Subprocess.java(List.of(), main, List.of(arguments)), Map.of());
    }

    BenchmarkProcess process(List<String> command, Map<String, String> environment) {
        return shared(network.command(command), environment);
    }

    private BenchmarkProcess shared(List<String> command, Map<String, String> environment) {
        return processes.computeIfAbsent(
                List.of(command, environment), _ -> new BenchmarkProcess(() -> command, environment));
    }

    /** Measures one command of a {@link CommandLoop}, whose operations have {@code size} bytes. */
    Measurement command(String name, BenchmarkProcess process, String words, int size, Unit unit) {
        return new Measurement(
                name,
                () -> JitWarmUp.run(process, discarding(() -> micros(process, words, WARM_UP_RUN_SECONDS))),
                () -> unit.of(micros(process, words, seconds), size),
                List.of(process));
    }

    /** Runs one command of a {@link CommandLoop}, and returns its answer. */
    static double micros(BenchmarkProcess process, String words, double seconds) {
        process.send(words + " " + seconds);
        return Double.parseDouble(process.receive(line -> line.matches("[0-9.E-]+")));
    }

    /** Measures a process of {@link LinkBenchmark}: its latency for a unit of time, and otherwise its rate. */
    Measurement link(String name, BenchmarkProcess process, int size, Unit unit) {
        return command(name, process, (unit.isLowerBetter ? "lat " : "rate ") + size, size, unit);
    }

    Measurement link(String name, String link, int size, Unit unit) {
        return link(name, process(LinkBenchmark.class, link), size, unit);
    }

    Measurement aeron(String link, int size, Unit unit) {
        List<String> arguments = List.of(link, unit.isLowerBetter ? AeronLink.LATENCY_TERM : AeronLink.RATE_TERM);
        List<String> command = Subprocess.java(AeronLink.JVM_OPTIONS, LinkBenchmark.class, arguments);
        return link("Aeron IPC", process(command, Map.of()), size, unit);
    }

    Measurement perf(String device, String test, int size, Unit unit) {
        return perf(
                device,
                test,
                size,
                json -> unit.of(unit.isLowerBetter ? field(json, "mean_us") : 1e6 / field(json, "msgs_per_s"), size));
    }

    /** Measures with {@code verbena perf}, and takes a figure from each line of its JSON. */
    Measurement perf(String device, String test, int size, ToDoubleFunction<String> figure) {
        String options =
                "perf %s -d %s -s %d --seconds %s --warm-up 3 --on-input --json".formatted(test, device, size, seconds);
        String verbena = ROOT.resolve("verbena").toString();
        List<String> command = new ArrayList<>(List.of(verbena));
        command.addAll(List.of(options.split(" ", -1)));
        BenchmarkProcess process = shared(
                network.isLoopback()
                        ? command
                        : network.command(
                                List.of(verbena, "perf", "--listen"),
                                command,
                                "--connect=" + FarHost.FAR_ADDRESS + ":"),
                Map.of());
        DoubleSupplier sampler = () -> {
            process.send("");
            return figure.applyAsDouble(process.receive(line -> line.startsWith("{")));
        };
        return new Measurement("Verbena", () -> JitWarmUp.run(process, discarding(sampler)), sampler, List.of(process));
    }

    private static Runnable discarding(DoubleSupplier run) {
        return () -> {
            var _ = run.getAsDouble();
        };
    }

    static double field(String json, String name) {
        try {
            return new ObjectMapper().readTree(json).required(name).asDouble();
        } catch (JsonProcessingException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Returns a measurement for each configuration on each installation of UCX. */
    List<Measurement> ucx(String test, int size, Unit unit, UcxPerftest.UcxConfig... configs) {
        return installs.stream()
                .flatMap(install -> Stream.of(configs).map(config -> ucx(install, config, test, size, unit)))
                .toList();
    }

    private Measurement ucx(UcxPerftest install, UcxPerftest.UcxConfig config, String test, int size, Unit unit) {
        String name = "UCX " + install.version() + " " + test + config.label();
        if (!network.isLoopback())
            return new Measurement(name, () -> unit.of(UcxBatch.runOnce(install, network, test, size), size));
        UcxBatch batch = ucxBatches.computeIfAbsent(
                List.of(install, config.environment()), _ -> new UcxBatch(install, config.environment()));
        DoubleSupplier micros = batch.timer(test, size, config.flags(), seconds);
        return new Measurement(name, discarding(micros), () -> unit.of(micros.getAsDouble(), size), batch.processes());
    }

    /**
     * Starts a class of this module for each run. Its {@code main} takes the seconds and these arguments, and prints
     * one figure.
     */
    Measurement benchmark(String name, Class<?> main, String... arguments) {
        return new Measurement(
                name,
                () -> Double.parseDouble(
                        Subprocess.lastLineOf(network.command(Subprocess.java(main, seconds, arguments)), Map.of())));
    }

    /** Returns a comparison without peers, whose target bounds Verbena's own figure. */
    Comparison againstBound(String title, Unit unit, double bound, Class<?> main, String... arguments) {
        return new Comparison(
                title,
                unit,
                benchmark("Verbena", main, arguments),
                List.of(),
                Comparison.TargetBound.figure(bound),
                List.of());
    }
}
