package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLISECONDS;
import static io.verbena.bench.Comparison.Unit.THOUSANDS_PER_SECOND;

import io.verbena.bench.Comparison.Unit;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/** Compares programs that have the sockets agent with the same programs without it. */
final class AgentComparisons {
    private static final List<String> APIS = List.of("blocking", "selector");

    /** The compilers need several of the usual warm-ups to get through Kafka, or Jetty and the HTTP client. */
    private static final double PROGRAM_WARM_UP_SECONDS = 30;

    /** The operations of those programs are slow and uneven, so their runs are longer by this factor. */
    private static final double PROGRAM_RUN_FACTOR = 2.5;

    private final MeasurementFactory measurements;
    private final Map<List<Object>, BenchmarkProcess> processes = new HashMap<>();

    private final ModuleBuild build = new ModuleBuild("sockets");

    AgentComparisons(MeasurementFactory measurements) {
        this.measurements = measurements;
    }

    /** The rows that share processes follow each other, so that few JVMs are alive at a time. */
    List<Comparison> all() {
        List<Comparison> all = new ArrayList<>();
        for (String api : APIS) {
            all.add(roundTrip(AgentEnds.BOTH, api, 0.2));
            all.add(bulk(AgentEnds.BOTH, api, 3));
            for (AgentEnds end : List.of(AgentEnds.CLIENT, AgentEnds.SERVER))
                all.addAll(List.of(roundTrip(end, api, 1.05), bulk(end, api, 0.95), connecting(end, api)));
        }
        all.add(ofProgram("HTTP requests", AgentHttpBenchmark.class, THOUSANDS_PER_SECOND, 1.3));
        all.add(ofProgram("Kafka producer to consumer", AgentKafkaBenchmark.class, MICROSECONDS, 0.7));
        return all;
    }

    private Comparison roundTrip(AgentEnds ends, String api, double bound) {
        return againstNoAgent(
                ends, api + " round trip, 64 B", MICROSECONDS, bound, each -> sockets(each, api, "lat", MICROSECONDS));
    }

    private Comparison bulk(AgentEnds ends, String api, double bound) {
        return againstNoAgent(
                ends, api + " bulk, 64 KiB", GIB_PER_SECOND, bound, each -> sockets(each, api, "bulk", GIB_PER_SECOND));
    }

    /** The target bounds a difference, so each figure is a run with the agent less a run without it. */
    private Comparison connecting(AgentEnds end, String api) {
        Measurement with = sockets(end, api, "connect", MILLISECONDS);
        Measurement without = sockets(AgentEnds.NONE, api, "connect", MILLISECONDS);
        var added = new Measurement(
                with.name(),
                () -> {},
                () -> with.sampler().getAsDouble() - without.sampler().getAsDouble(),
                List.of());
        // As references, the two sides are warmed up and stopped like any other measurement.
        return new Comparison(
                title(end, api + " connecting, time added"),
                MILLISECONDS,
                added,
                List.of(),
                figure(1),
                List.of(with, without));
    }

    private Comparison ofProgram(String what, Class<?> main, Unit unit, double bound) {
        return againstNoAgent(AgentEnds.BOTH, what, unit, bound, ends -> {
            BenchmarkProcess process = process(main, ends);
            Measurement measurement = measurements.scaled(PROGRAM_RUN_FACTOR).command(name(ends), process, "", 0, unit);
            Runnable warmUp = () -> {
                var _ = MeasurementFactory.micros(process, "", PROGRAM_WARM_UP_SECONDS);
                measurement.warmUp().run();
            };
            return new Measurement(measurement.name(), warmUp, measurement.sampler(), measurement.processes());
        });
    }

    private static Comparison againstNoAgent(
            AgentEnds ends, String what, Unit unit, double bound, Function<AgentEnds, Measurement> side) {
        return new Comparison(
                title(ends, what), unit, side.apply(ends), List.of(side.apply(AgentEnds.NONE)), ratio(bound));
    }

    private static String title(AgentEnds ends, String what) {
        return "agent at " + (ends == AgentEnds.BOTH ? "both ends" : "the " + ends.argument() + " only") + ", " + what;
    }

    private static String name(AgentEnds ends) {
        return ends == AgentEnds.NONE ? "no agent" : "with the agent";
    }

    private Measurement sockets(AgentEnds ends, String api, String command, Unit unit) {
        BenchmarkProcess process = process(AgentSocketBenchmark.class, ends, api);
        return measurements.command(name(ends), process, command, AgentSocketBenchmark.BULK_BYTES, unit);
    }

    private BenchmarkProcess process(Class<?> main, AgentEnds ends, String... furtherArguments) {
        List<String> arguments = Stream.concat(Stream.of(ends.argument()), Stream.of(furtherArguments))
                .toList();
        return processes.computeIfAbsent(
                List.of(main, arguments), _ -> new BenchmarkProcess(() -> command(main, ends, arguments), Map.of()));
    }

    /** This runs only when a process starts, so that no other comparison depends on the agent, Jetty or Kafka. */
    private List<String> command(Class<?> main, AgentEnds ends, List<String> arguments) {
        build.runOnce();
        try {
            String programs =
                    Files.readString(MeasurementFactory.ROOT.resolve("bench/target/quick/programs.classpath"));
            String classPath = System.getProperty("java.class.path") + File.pathSeparator + programs.strip();
            return Subprocess.java(ends.clientOptions(), classPath, main, arguments);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
