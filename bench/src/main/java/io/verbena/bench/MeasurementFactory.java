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
import java.util.stream.Collectors;

/**
 * Creates measurements, each of which runs in fresh processes. A command that several measurements need runs only once
 * per round.
 */
final class MeasurementFactory {
    static final Path ROOT = Path.of(System.getProperty("verbena.root", "."));

    final double seconds;

    private final List<UcxPerftest> installs;
    private final Map<List<String>, List<String>> outputs;
    private final Map<List<Object>, UcxPerftest.UcxResult> ucxTimings;
    /** Unlike the other caches, this one is kept from round to round. */
    private final Map<List<Object>, Long> ucxIterations;

    MeasurementFactory(double seconds, List<UcxPerftest> installs) {
        this.seconds = seconds;
        this.installs = installs;
        this.outputs = new HashMap<>();
        this.ucxTimings = new HashMap<>();
        this.ucxIterations = new HashMap<>();
    }

    private MeasurementFactory(MeasurementFactory other, double seconds) {
        this.seconds = seconds;
        this.installs = other.installs;
        this.outputs = other.outputs;
        this.ucxTimings = other.ucxTimings;
        this.ucxIterations = other.ucxIterations;
    }

    /** Returns a factory that shares this one's caches, and measures for a fraction of the time. */
    MeasurementFactory shortened(double share) {
        return new MeasurementFactory(this, share * seconds);
    }

    void beginRound() {
        outputs.clear();
        ucxTimings.clear();
    }

    List<String> linesOf(List<String> command) {
        return outputs.computeIfAbsent(command, _ -> Subprocess.linesOf(command, Map.of()));
    }

    Measurement perf(String device, String test, int size, Unit unit) {
        return perf(device, test, List.of(size), size, unit);
    }

    /** Measures one size from a single {@code perf} run over several sizes. */
    Measurement perf(String device, String test, List<Integer> sizes, int size, Unit unit) {
        return new Measurement(
                "Verbena",
                () -> figureIn(perfLines(device, List.of(test), sizes).get(sizes.indexOf(size)), size, unit));
    }

    /** Measures one test from a single {@code perf} run over tests that can share the JIT compiler's profile. */
    Measurement perf(String device, List<String> tests, String test, int size, Unit unit) {
        return new Measurement(
                "Verbena",
                () -> figureIn(perfLines(device, tests, List.of(size)).get(tests.indexOf(test)), size, unit));
    }

    private static double figureIn(String line, int size, Unit unit) {
        return unit.of(unit.isLowerBetter ? field(line, "mean_us") : 1e6 / field(line, "msgs_per_s"), size);
    }

    double perfField(String device, String test, int size, String name) {
        return field(perfLines(device, List.of(test), List.of(size)).getFirst(), name);
    }

    private List<String> perfLines(String device, List<String> tests, List<Integer> sizes) {
        String list = sizes.stream().map(String::valueOf).collect(Collectors.joining(","));
        List<String> command = new ArrayList<>(List.of(
                ROOT.resolve("verbena").toString(),
                "perf",
                "-d",
                device,
                "-s",
                list,
                "--seconds",
                "" + seconds,
                "--json"));
        command.addAll(tests);
        return linesOf(command);
    }

    static double field(String json, String name) {
        try {
            return new ObjectMapper().readTree(json).required(name).asDouble();
        } catch (JsonProcessingException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Returns a measurement for each installation of UCX. */
    List<Measurement> ucx(UcxPerftest.UcxConfig config, String test, int size, Unit unit) {
        return installs.stream()
                .map(install -> new Measurement(
                        "UCX " + install.version() + " " + test + config.label(),
                        () -> unit.of(timeUcx(install, config, test, size).meanMicros(), size)))
                .toList();
    }

    /** Returns a measurement for each configuration, on the last installation of UCX only. */
    List<Measurement> newestUcx(List<UcxPerftest.UcxConfig> configs, String test, int size, Unit unit) {
        return configs.stream()
                .flatMap(config ->
                        ucx(config, test, size, unit).reversed().stream().limit(1))
                .toList();
    }

    List<Measurement> ucxTail(String test, int size) {
        return installs.stream()
                .map(install -> new Measurement(
                        "UCX " + install.version() + " " + test,
                        () -> timeUcx(install, UcxPerftest.SHARED_MEMORY, test, size)
                                .tailMicros()))
                .toList();
    }

    private UcxPerftest.UcxResult timeUcx(UcxPerftest install, UcxPerftest.UcxConfig config, String test, int size) {
        List<Object> key = List.of(install, config, test, size, seconds);
        long iterations = ucxIterations.computeIfAbsent(key, _ -> install.iterationsFor(config, test, size, seconds));
        return ucxTimings.computeIfAbsent(key, _ -> install.run(config, test, size, iterations));
    }

    /** Measures one size from a single Aeron run over several sizes: latency for a unit of time, and else rate. */
    Measurement aeron(List<Integer> sizes, int size, Unit unit) {
        return new Measurement(
                "Aeron IPC",
                () -> unit.of(field(aeronLines(unit.isLowerBetter, sizes).get(sizes.indexOf(size)), "mean_us"), size));
    }

    Measurement aeronTail(int size) {
        return new Measurement(
                "Aeron IPC", () -> field(aeronLines(true, List.of(size)).getFirst(), "p999_us"));
    }

    private List<String> aeronLines(boolean isPingPong, List<Integer> sizes) {
        String list = sizes.stream().map(String::valueOf).collect(Collectors.joining(","));
        return linesOf(Subprocess.java(
                AeronIpcBenchmark.JVM_OPTIONS, AeronIpcBenchmark.class, seconds, isPingPong ? "lat" : "rate", list));
    }

    /** Runs a class of this module whose {@code main} takes the seconds and these arguments, and prints one figure. */
    Measurement benchmark(String name, Class<?> main, String... arguments) {
        return new Measurement(
                name,
                () -> Double.parseDouble(
                        linesOf(Subprocess.java(main, seconds, arguments)).getLast()));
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
