package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.NO_TARGET;
import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;

import java.util.List;
import java.util.Map;

/** Compares a request server and its client with the blocking calls that they are built on. */
record RequestComparisons(MeasurementFactory measurements) {
    /** Threads take a while to settle into their turns. */
    private static final double LONG_RUN_FACTOR = 4;

    List<Comparison> all() {
        return List.of(
                againstPlainCalls("shm", 1),
                againstPlainCalls("shm", 8),
                againstPlainCalls("tcp", 1),
                againstPlainCalls("udp", 1),
                besideLargeSends("shm"),
                besideLargeSends("udp"));
    }

    private Comparison againstPlainCalls(String device, int callers) {
        return new Comparison(
                "request service on %s, 64 B, %d %s".formatted(device, callers, callers == 1 ? "caller" : "callers"),
                MICROSECONDS,
                run("RequestClient and RequestServer", device, BlockingCallBenchmark.class, "service", "" + callers),
                List.of(run("request, receive and reply", device, BlockingCallBenchmark.class, "msg", "" + callers)),
                ratio(1.25));
    }

    private Comparison besideLargeSends(String device) {
        Class<?> main = BesideLargeSendsBenchmark.class;
        return new Comparison(
                "request beside eight sends of 8 MiB, on " + device,
                MICROSECONDS,
                run("a connection of its own", device, main, "connection"),
                List.of(run("an endpoint of its own", device, main, "endpoint")),
                NO_TARGET,
                List.of(run("the same connection", device, main, "shared")));
    }

    private Measurement run(String name, String device, Class<?> main, String... arguments) {
        Map<String, String> environment = device.equals("shm") ? Map.of() : Map.of("VERBENA_DEVICE", device);
        BenchmarkProcess process =
                measurements.process(Subprocess.java(List.of(), main, List.of(arguments)), environment);
        return measurements.scaled(LONG_RUN_FACTOR).command(name, process, "", 0, MICROSECONDS);
    }
}
