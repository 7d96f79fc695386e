package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.BYTES;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.KIBIBYTES;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.PERCENT;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import io.verbena.sim.Conditions;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** The comparisons that {@code --all} adds: the verbs, each transport's own targets, and how costs scale. */
record ExtendedComparisons(MeasurementFactory measurements) {
    private static final int MIB = 1 << 20;

    List<Comparison> comparisons() {
        return Stream.of(
                        new VerbsAndUdpComparisons(measurements).all(),
                        verbs(),
                        messaging(),
                        new RequestComparisons(measurements).all(),
                        remoteMemory(),
                        new RemoteMemoryComparisons(measurements).all(),
                        multirail(),
                        new StreamComparisons(measurements).all(),
                        new AgentComparisons(measurements).all(),
                        new SparkComparisons().all(),
                        scaling())
                .flatMap(List::stream)
                .toList();
    }

    private List<Comparison> verbs() {
        return List.of(
                new Comparison(
                        "udp send-lat, 8 B",
                        MICROSECONDS,
                        perf("udp", "send-lat", 8, MICROSECONDS),
                        List.of(benchmark("bare UDP", BareUdpBenchmark.class, "lat")),
                        ratio(1.5),
                        List.of()),
                new Comparison(
                        "udp send-rate, 8 B",
                        MILLIONS_PER_SECOND,
                        perf("udp", "send-rate", 8, MILLIONS_PER_SECOND),
                        measurements.ucx("ucp_am_bw", 8, MILLIONS_PER_SECOND, UcxPerftest.TCP),
                        ratio(2),
                        List.of()),
                measurements.againstBound(
                        "shm CPU when idle", PERCENT, 1, VerbsOverheadBenchmark.class, "shm", "idle"));
    }

    private List<Comparison> scaling() {
        return List.of(
                atTenTimes("connecting a peer", ScalingBenchmark.class, "peers", 100),
                atTenTimes("connecting at once by host and port", ConnectStormBenchmark.class, "tcp", 400),
                atTenTimes("connecting at once by address", ConnectStormBenchmark.class, "address", 400),
                atTenTimes("closing at once", ConnectStormBenchmark.class, "close", 400),
                atTenTimes("connecting a stream", ScalingBenchmark.class, "streams", 30),
                atTenTimes("connecting a queue pair", ScalingBenchmark.class, "pairs", 1000),
                atTenTimes("registering a region", ScalingBenchmark.class, "registrations", 1000),
                atTenTimes("looking up a region", ScalingBenchmark.class, "lookups", 1000),
                measurements.againstBound(
                        "growth, JVM start to first message", MICROSECONDS, 1e6, ScalingBenchmark.class, "start", "1"));
    }

    /** Compares the cost per item at ten times the count. The target allows for more cache misses. */
    private Comparison atTenTimes(String title, Class<?> program, String kind, int count) {
        return new Comparison(
                "growth, %s among %,d".formatted(title, 10 * count),
                MICROSECONDS,
                benchmark("Verbena", program, kind, "" + 10 * count),
                List.of(benchmark("among %,d".formatted(count), program, kind, "" + count)),
                ratio(2),
                List.of());
    }

    private List<Comparison> messaging() {
        return List.of(
                pullAgainstPush("shm", 64 << 10),
                pullAgainstPush("shm", MIB),
                pullAgainstPush("udp", 64 << 10),
                pullAgainstPush("udp", MIB),
                measurements.againstBound(
                        "udp msg memory per idle peer", KIBIBYTES, 64, IdlePeerMemoryBenchmark.class, "udp", "1000"),
                measurements.againstBound(
                        "udp msg heap per message", BYTES, 0, MessagingAllocationBenchmark.class, "udp"));
    }

    private List<Comparison> remoteMemory() {
        return List.of(
                againstVerbs("get-lat", "read-lat", 8, MICROSECONDS),
                againstVerbs("get-lat", "read-lat", 4096, MICROSECONDS),
                againstVerbs("get-bw", "read-bw", MIB, GIB_PER_SECOND),
                againstVerbs("put-lat", "write-lat", 8, MICROSECONDS),
                againstVerbs("put-rate", "write-rate", 8, MILLIONS_PER_SECOND),
                againstVerbs("put-bw", "write-bw", MIB, GIB_PER_SECOND));
    }

    private List<Comparison> multirail() {
        return List.of(
                new Comparison(
                        "udp multirail-bw, 1 MiB",
                        GIB_PER_SECOND,
                        perf("udp", "multirail-bw", MIB, GIB_PER_SECOND),
                        List.of(perf("udp", "write-bw", MIB, GIB_PER_SECOND).named("RC write-bw")),
                        ratio(0.8),
                        List.of()),
                simulated("multirail at 1 % loss against none", goodput(1, 0.01), goodput(1, 0), 0.8),
                againstRc("NICs", SimulatedGoodput.nics(0.01), 3),
                againstRc("udp on a short path", SimulatedGoodput.lossyUdp(Duration.ofNanos(2000)), 0.9),
                againstRc("udp with 1 ms each way", SimulatedGoodput.lossyUdp(Duration.ofMillis(1)), 3),
                simulated("multirail on two rails against one", goodput(2, 0), goodput(1, 0), 1.8),
                new Comparison(
                        "udp multirail heap per chunk",
                        BYTES,
                        benchmark("Verbena", MultirailAllocationBenchmark.class, "chunk"),
                        List.of(),
                        figure(0),
                        List.of(benchmark("per buffer, for its key", MultirailAllocationBenchmark.class, "buffer"))),
                new Comparison(
                        "udp multirail memory, 256 MiB at once",
                        KIBIBYTES,
                        benchmark("Verbena", MultirailFootprintBenchmark.class, "" + 256 * MIB),
                        List.of(benchmark("Verbena, 4 MiB at a time", MultirailFootprintBenchmark.class, "" + 4 * MIB)),
                        ratio(1.1),
                        List.of()));
    }

    private static Comparison simulated(String title, Measurement verbena, Measurement peer, double bound) {
        return new Comparison("simulated " + title, GIB_PER_SECOND, verbena, List.of(peer), ratio(bound), List.of())
                .repeated(Comparison.Repetition.ONCE);
    }

    private static Comparison againstRc(String path, Conditions conditions, double bound) {
        return simulated(
                "multirail at 1 % loss against RC, " + path,
                new Measurement("Verbena", () -> SimulatedGoodput.ofMultirail(1, conditions)),
                new Measurement("RC", () -> SimulatedGoodput.ofRc(conditions)),
                bound);
    }

    private static Measurement goodput(int rails, double loss) {
        return new Measurement(
                "rails: %d, loss: %s".formatted(rails, loss),
                () -> SimulatedGoodput.ofMultirail(rails, SimulatedGoodput.nics(loss)));
    }

    private Comparison againstVerbs(String test, String raw, int size, Unit unit) {
        return new Comparison(
                "shm memory %s, %s".formatted(test, ByteSizes.format(size)),
                unit,
                perf("shm", test, size, unit),
                List.of(perf("shm", raw, size, unit).named(raw)),
                ratio(unit.isLowerBetter ? 1.1 : 0.9),
                List.of());
    }

    private Comparison pullAgainstPush(String device, int size) {
        return new Comparison(
                "%s rendezvous, %s".formatted(device, ByteSizes.format(size)),
                MICROSECONDS,
                benchmark("pull", PullVersusPushBenchmark.class, device, "" + size, "pull"),
                List.of(benchmark(
                        "push, with a key per message", PullVersusPushBenchmark.class, device, "" + size, "push")),
                ratio(1),
                List.of());
    }

    private Measurement perf(String device, String test, int size, Unit unit) {
        return measurements.perf(device, test, size, unit);
    }

    private Measurement benchmark(String name, Class<?> main, String... arguments) {
        return measurements.benchmark(name, main, arguments);
    }
}
