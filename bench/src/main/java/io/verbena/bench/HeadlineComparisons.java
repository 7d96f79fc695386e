package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.NO_TARGET;
import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.BYTES;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MILLISECONDS;
import static io.verbena.bench.Comparison.Unit.THOUSANDS_PER_SECOND;
import static io.verbena.bench.UcxPerftest.IN_PLACE;
import static io.verbena.bench.UcxPerftest.SHARED_MEMORY;

import io.verbena.bench.Comparison.TargetBound;
import io.verbena.bench.Comparison.Unit;
import io.verbena.bench.UcxPerftest.UcxConfig;
import io.verbena.internal.util.ByteSizes;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/** The comparisons that run by default: Verbena on {@code shm}, against the fastest other ways to talk on one host. */
record HeadlineComparisons(MeasurementFactory measurements, SizeSweep sweep) {
    private static final int SMALL = 8;
    private static final int PAGE = 4 << 10;
    private static final int BLOCK = 64 << 10;
    private static final int MIB = 1 << 20;

    /** Runs with more threads than cores, or with keep-alives, need longer to even out. */
    private static final double LONG_RUN_FACTOR = 2.5;

    /** The sizes come last, because they need little warm-up and so can best make up for lost time. */
    List<Comparison> all() {
        return Stream.of(
                        writtenAndRead(),
                        arrays(),
                        messagesAgainstUcx(),
                        streams(),
                        remoteMemory(),
                        blocking(),
                        List.of(withIdlePeers(measurements, "", "shm", 1.1)),
                        heap(),
                        grpc(),
                        sweep.latency(),
                        sweep.bandwidth())
                .flatMap(List::stream)
                .toList();
    }

    private List<Comparison> writtenAndRead() {
        return List.of(
                againstAeron(SMALL, MICROSECONDS, ratio(1)),
                new Comparison(
                        title("message", SMALL, MICROSECONDS) + ", written and read, against a bare ring",
                        MICROSECONDS,
                        measurements.link("Verbena", "msg", SMALL, MICROSECONDS),
                        List.of(measurements.link("bare Java ring", "ring", SMALL, MICROSECONDS)),
                        ratio(1.3)),
                againstAeron(SMALL, MILLIONS_PER_SECOND, ratio(1.25)),
                againstAeron(PAGE, GIB_PER_SECOND, NO_TARGET),
                againstAeron(MIB, GIB_PER_SECOND, NO_TARGET));
    }

    private List<Comparison> arrays() {
        return List.of(
                againstAeron("byte[]", "msg-array", "aeron-array", SMALL, MICROSECONDS, ratio(1)),
                againstAeron("byte[]", "msg-array", "aeron-array", SMALL, MILLIONS_PER_SECOND, ratio(1.25)));
    }

    /** Both sides claim room and write there, as far as the size allows. */
    private Comparison againstAeron(int size, Unit unit, TargetBound target) {
        return againstAeron("message", "msg-claim", "aeron", size, unit, target);
    }

    private Comparison againstAeron(String what, String ours, String theirs, int size, Unit unit, TargetBound target) {
        return new Comparison(
                title(what, size, unit) + ", written and read, against Aeron",
                unit,
                measurements.link("Verbena", ours, size, unit),
                List.of(measurements.aeron(theirs, size, unit)),
                target);
    }

    private List<Comparison> messagesAgainstUcx() {
        return List.of(
                againstUcx("message", "msg-perftest", "tag_lat", SMALL, MICROSECONDS, 1, SHARED_MEMORY),
                againstUcx("message", "msg-perftest", "tag_bw", SMALL, MILLIONS_PER_SECOND, 2.5, SHARED_MEMORY));
    }

    private List<Comparison> streams() {
        String plain = "stream write and read";
        return List.of(
                againstUcx(plain, "stream", "stream_lat", SMALL, MICROSECONDS, 1, SHARED_MEMORY),
                againstUcx(plain, "stream", "stream_bw", BLOCK, GIB_PER_SECOND, 1, SHARED_MEMORY),
                againstUcx(
                        "stream in place",
                        "stream-lease",
                        "stream_bw",
                        BLOCK,
                        GIB_PER_SECOND,
                        1,
                        SHARED_MEMORY,
                        IN_PLACE));
    }

    private Comparison againstUcx(
            String what, String link, String test, int size, Unit unit, double bound, UcxConfig... configs) {
        return new Comparison(
                title(what, size, unit) + UcxPerftest.TITLE_SUFFIX,
                unit,
                measurements.link("Verbena", link, size, unit),
                measurements.ucx(test, size, unit, configs),
                ratio(bound));
    }

    private List<Comparison> remoteMemory() {
        return List.of(
                oneSided("get", "get-lat", "ucp_get", SMALL),
                oneSided("get", "get-lat", "ucp_get", PAGE),
                oneSided("atomic", "fetch-add-lat", "ucp_fadd", SMALL),
                againstMemcpy(measurements, "put"),
                againstMemcpy(measurements, "get"));
    }

    private Comparison oneSided(String what, String ours, String theirs, int size) {
        return new Comparison(
                title(what, size, MICROSECONDS) + UcxPerftest.TITLE_SUFFIX,
                MICROSECONDS,
                measurements.perf("shm", ours, size, MICROSECONDS),
                measurements.ucx(theirs, size, MICROSECONDS, SHARED_MEMORY),
                ratio(1.25));
    }

    /** {@code layer} is one of {@code perf}'s one-sided layers. */
    static Comparison againstMemcpy(MeasurementFactory measurements, String layer) {
        BenchmarkProcess memcpy = measurements.process(MemcpyBenchmark.class);
        return new Comparison(
                title(layer, MIB, GIB_PER_SECOND) + ", against memcpy",
                GIB_PER_SECOND,
                measurements.perf("shm", layer + "-bw", MIB, GIB_PER_SECOND),
                List.of(
                        measurements.command("memcpy, one buffer", memcpy, "1", MIB, GIB_PER_SECOND),
                        measurements.command("memcpy, four buffers", memcpy, "4", MIB, GIB_PER_SECOND)),
                ratio(0.95));
    }

    private List<Comparison> blocking() {
        return List.of(
                blockingCalls(1, 12),
                blockingCalls(8, 2),
                blockingCalls(64, 2),
                new Comparison(
                        "all-reduce of 16 MiB on four processes",
                        MILLISECONDS,
                        longRun("Verbena", MILLISECONDS, AllReduceBenchmark.class, "msg"),
                        List.of(longRun("TCP", MILLISECONDS, AllReduceBenchmark.class, "tcp")),
                        ratio(0.8)));
    }

    private Comparison blockingCalls(int callers, double bound) {
        Class<?> main = BlockingCallBenchmark.class;
        return new Comparison(
                "blocking request and reply, 64 B, " + callers + (callers == 1 ? " caller" : " callers"),
                THOUSANDS_PER_SECOND,
                longRun("Verbena", THOUSANDS_PER_SECOND, main, "msg", "" + callers),
                List.of(longRun("Unix sockets", THOUSANDS_PER_SECOND, main, "unix", "" + callers)),
                ratio(bound));
    }

    static Comparison withIdlePeers(MeasurementFactory measurements, String titlePrefix, String device, double bound) {
        // With default options a connection on one host takes shm, and the devices that it leaves unused stay open.
        Map<String, String> environment = device.equals("shm") ? Map.of() : Map.of("VERBENA_DEVICE", device);
        BiFunction<String, String, Measurement> beside = (name, idlePeers) -> {
            List<String> command = Subprocess.java(List.of(), LinkBenchmark.class, List.of("msg-idle", idlePeers));
            return measurements
                    .scaled(LONG_RUN_FACTOR)
                    .link(name, measurements.process(command, environment), SMALL, MICROSECONDS);
        };
        return new Comparison(
                titlePrefix + device + " latency beside 1,000 idle peers",
                MICROSECONDS,
                beside.apply("Verbena", "1000"),
                List.of(beside.apply("Verbena with none", "0")),
                ratio(bound));
    }

    private List<Comparison> heap() {
        return Stream.of(
                        measurements.againstBound(
                                "heap per polled message", BYTES, 0, MessagingAllocationBenchmark.class, "shm"),
                        measurements.againstBound(
                                "heap per polled stream write and read", BYTES, 0, StreamAllocationBenchmark.class),
                        measurements.againstBound(
                                "heap per polled operation on remote memory",
                                BYTES,
                                0,
                                RemoteMemoryAllocationBenchmark.class,
                                "shm"))
                .map(comparison -> comparison.repeated(Comparison.Repetition.ONCE))
                .toList();
    }

    private List<Comparison> grpc() {
        return List.of(
                grpcAgainst("sleeping epoll", NettyTransport.EPOLL, ratio(0.7)),
                grpcAgainst("busy-waiting epoll", NettyTransport.BUSY_EPOLL, NO_TARGET),
                grpcAgainst("Unix sockets", NettyTransport.UNIX, NO_TARGET));
    }

    private Comparison grpcAgainst(String name, String transport, TargetBound target) {
        return new Comparison(
                "gRPC unary call, 64 B, against " + name,
                MICROSECONDS,
                longRun("Verbena", MICROSECONDS, GrpcBenchmark.class, "shm", "unary"),
                List.of(longRun(name, MICROSECONDS, GrpcBenchmark.class, transport, "unary")),
                target);
    }

    private Measurement longRun(String name, Unit unit, Class<?> main, String... arguments) {
        return measurements.scaled(LONG_RUN_FACTOR).command(name, measurements.process(main, arguments), "", 0, unit);
    }

    private static String title(String what, int size, Unit unit) {
        String measure = unit.isLowerBetter ? "latency" : unit == GIB_PER_SECOND ? "bandwidth" : "rate";
        return "%s %s, %s".formatted(what, measure, ByteSizes.format(size));
    }
}
