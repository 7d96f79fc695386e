package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.BYTES;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;
import java.util.stream.Stream;

/** Compares the verbs, {@code udp} and Netty with the fastest peers, and with the machine's limits. */
record VerbsAndUdpComparisons(MeasurementFactory measurements) {
    private static final int SMALL = 8;

    List<Comparison> all() {
        return Stream.of(onShm(), new BetweenHostsComparisons(measurements).all(), nettyAndBlocking(), allocation())
                .flatMap(List::stream)
                .toList();
    }

    private List<Comparison> onShm() {
        List<Measurement> aeronLatency = List.of(measurements.aeron("aeron", SMALL, MICROSECONDS));
        return List.of(
                small("send-lat", 1, both(ucx("ucp_am_lat", SMALL, MICROSECONDS), aeronLatency)),
                tail("send-lat"),
                tail("msg-lat"),
                small("write-lat", 1.1, ucx("ucp_put_lat", SMALL, MICROSECONDS)),
                small("atomic-lat", 1.1, ucx("ucp_fadd", SMALL, MICROSECONDS)),
                small("send-rate", 2, ucx("ucp_am_bw", SMALL, MILLIONS_PER_SECOND)),
                small("send-rate", 1, List.of(measurements.aeron("aeron", SMALL, MILLIONS_PER_SECOND))),
                HeadlineComparisons.againstMemcpy(measurements, "write"),
                HeadlineComparisons.againstMemcpy(measurements, "read"));
    }

    private Comparison tail(String test) {
        return new Comparison(
                "shm %s, p99.9 over the median".formatted(test),
                Unit.TIMES,
                measurements.perf(
                        "shm",
                        test,
                        SMALL,
                        json -> MeasurementFactory.field(json, "p999_us") / MeasurementFactory.field(json, "p50_us")),
                List.of(),
                figure(5));
    }

    private List<Comparison> nettyAndBlocking() {
        return List.of(
                echoAgainst("epoll", NettyTransport.EPOLL),
                echoAgainst("epoll, busy-waiting", NettyTransport.BUSY_EPOLL),
                new Comparison(
                        "shm blocking stream round trip, 8 callers",
                        MICROSECONDS,
                        blockingCalls("Verbena", "stream"),
                        List.of(blockingCalls("blocking TCP", "tcp")),
                        ratio(1)));
    }

    private Comparison echoAgainst(String name, String transport) {
        return new Comparison(
                "shm Netty echo round trip, 64 B",
                MICROSECONDS,
                measurements.benchmark("Verbena", NettyEchoBenchmark.class, "shm"),
                List.of(measurements.benchmark(name, NettyEchoBenchmark.class, transport)),
                ratio(0.2));
    }

    private Measurement blockingCalls(String name, String transport) {
        return measurements.command(
                name, measurements.process(BlockingCallBenchmark.class, transport, "8"), "", 0, MICROSECONDS);
    }

    private List<Comparison> allocation() {
        return List.of(measurements.againstBound(
                "heap per verb, shm and udp in one JVM", BYTES, 0, VerbsOverheadBenchmark.class, "shm,udp", "heap"));
    }

    private Comparison small(String test, double bound, List<Measurement> peers) {
        return against("shm", test, SMALL, bound, peers);
    }

    private Comparison against(String device, String test, int size, double bound, List<Measurement> peers) {
        Unit unit = test.endsWith("lat") ? MICROSECONDS : test.endsWith("bw") ? GIB_PER_SECOND : MILLIONS_PER_SECOND;
        return new Comparison(
                "%s %s, %s".formatted(device, test, ByteSizes.format(size)),
                unit,
                measurements.perf(device, test, size, unit),
                peers,
                ratio(bound),
                List.of());
    }

    private List<Measurement> ucx(String test, int size, Unit unit) {
        return measurements.ucx(test, size, unit, UcxPerftest.SHARED_MEMORY);
    }

    private static List<Measurement> both(List<Measurement> first, List<Measurement> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }
}
