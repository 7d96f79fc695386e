package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.BYTES;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;
import java.util.stream.Stream;

/** The comparisons that run by default: Verbena against the fastest peers, and against the machine's limits. */
record DefaultComparisons(MeasurementFactory measurements) {
    private static final int SMALL = 8;
    private static final int BLOCK = 64 << 10;
    private static final int MIB = 1 << 20;

    List<Comparison> all() {
        return Stream.of(smallOnShm(), largeOnShm(), onUdp(), nettyAndBlocking(), allocation())
                .flatMap(List::stream)
                .toList();
    }

    private List<Comparison> smallOnShm() {
        List<Measurement> aeronLatency = List.of(measurements.aeron(List.of(SMALL), SMALL, MICROSECONDS));
        List<Measurement> aeronRate = List.of(measurements.aeron(List.of(SMALL), SMALL, MILLIONS_PER_SECOND));
        return List.of(
                small("send-lat", 1, both(ucx("ucp_am_lat", SMALL, MICROSECONDS), aeronLatency))
                        .withReferences(List.of(measurements.benchmark("one cache line", CacheLineBenchmark.class))),
                tail("send-lat", "ucp_am_lat"),
                small("msg-lat", 1, both(ucx("tag_lat", SMALL, MICROSECONDS), aeronLatency)),
                tail("msg-lat", "tag_lat"),
                small("write-lat", 1.1, ucx("ucp_put_lat", SMALL, MICROSECONDS)),
                small("atomic-lat", 1.1, ucx("ucp_fadd", SMALL, MICROSECONDS)),
                small("get-lat", 1.1, ucx("ucp_get", SMALL, MICROSECONDS)),
                small("stream-lat", 1, ucx("stream_lat", SMALL, MICROSECONDS)),
                small("send-rate", 2, ucx("ucp_am_bw", SMALL, MILLIONS_PER_SECOND)),
                small("send-rate", 1, aeronRate),
                small("msg-rate", 2, ucx("tag_bw", SMALL, MILLIONS_PER_SECOND)),
                small("msg-rate", 1, aeronRate));
    }

    private Comparison tail(String test, String theirs) {
        return new Comparison(
                "shm %s, p99.9".formatted(test),
                MICROSECONDS,
                new Measurement("Verbena", () -> measurements.perfField("shm", test, SMALL, "p999_us")),
                List.of(new Measurement("its median", () -> measurements.perfField("shm", test, SMALL, "p50_us"))),
                ratio(5),
                both(measurements.ucxTail(theirs, SMALL), List.of(measurements.aeronTail(SMALL))));
    }

    private List<Comparison> largeOnShm() {
        List<Measurement> memcpy = List.of(
                measurements.benchmark("memcpy, one buffer", MemcpyBenchmark.class, "1"),
                measurements.benchmark("memcpy, four buffers", MemcpyBenchmark.class, "4"));
        List<String> copies = List.of("write-bw", "read-bw", "put-bw", "get-bw");
        return Stream.concat(
                        copies.stream()
                                .map(test -> new Comparison(
                                        "shm %s, %s".formatted(test, ByteSizes.format(MIB)),
                                        GIB_PER_SECOND,
                                        measurements.perf("shm", copies, test, MIB, GIB_PER_SECOND),
                                        memcpy,
                                        ratio(0.95),
                                        List.of())),
                        Stream.of(
                                against(
                                        "shm",
                                        "msg-bw",
                                        MIB,
                                        2,
                                        measurements.newestUcx(
                                                List.of(UcxPerftest.SHARED_MEMORY, UcxPerftest.EAGER),
                                                "tag_bw",
                                                MIB,
                                                GIB_PER_SECOND)),
                                against(
                                        "shm",
                                        "stream-bw",
                                        BLOCK,
                                        1,
                                        measurements.newestUcx(
                                                List.of(UcxPerftest.SHARED_MEMORY, UcxPerftest.IN_PLACE),
                                                "stream_bw",
                                                BLOCK,
                                                GIB_PER_SECOND))))
                .toList();
    }

    private List<Comparison> onUdp() {
        List<Measurement> tcp = List.of(measurements.benchmark("TCP", LoopbackTcpBenchmark.class, "bw", "" + MIB));
        List<Measurement> bare = List.of(measurements.benchmark("bare UDP with offload", BareUdpBenchmark.class, "bw"));
        return List.of(
                against("udp", "msg-lat", SMALL, 1, measurements.ucx(UcxPerftest.TCP, "tag_lat", SMALL, MICROSECONDS)),
                against(
                        "udp",
                        "msg-lat",
                        SMALL,
                        1.25,
                        List.of(measurements.benchmark("bare UDP", BareUdpBenchmark.class, "lat"))),
                against(
                        "udp",
                        "msg-rate",
                        SMALL,
                        4,
                        measurements.ucx(UcxPerftest.TCP, "tag_bw", SMALL, MILLIONS_PER_SECOND)),
                against("udp", "write-bw", MIB, 1, tcp),
                against("udp", "write-bw", MIB, 0.7, bare),
                against("udp", "msg-bw", MIB, 1, tcp),
                against("udp", "msg-bw", MIB, 0.7, bare));
    }

    private List<Comparison> nettyAndBlocking() {
        return List.of(
                StreamComparisons.againstEpoll(
                        measurements, "Netty echo round trip, 64 B", MICROSECONDS, 0.2, NettyEchoBenchmark.class, ""),
                new Comparison(
                        "shm Netty echo round trip, 64 B",
                        MICROSECONDS,
                        measurements.benchmark("Verbena", NettyEchoBenchmark.class, "shm", ""),
                        List.of(measurements.benchmark(
                                "epoll, busy-waiting", NettyEchoBenchmark.class, NettyTransport.BUSY_EPOLL, "")),
                        ratio(0.2),
                        List.of()),
                StreamComparisons.againstEpoll(
                        measurements, "gRPC unary call, 64 B", MICROSECONDS, 0.7, GrpcBenchmark.class, "unary"),
                blocking("stream"),
                blocking("msg"));
    }

    private Comparison blocking(String layer) {
        return new Comparison(
                "shm blocking %s round trip, 8 callers".formatted(layer),
                MICROSECONDS,
                measurements.benchmark("Verbena", BlockingCallBenchmark.class, layer),
                List.of(measurements.benchmark("blocking TCP", BlockingCallBenchmark.class, "tcp")),
                ratio(1),
                List.of());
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
        return measurements.ucx(UcxPerftest.SHARED_MEMORY, test, size, unit);
    }

    private static List<Measurement> both(List<Measurement> first, List<Measurement> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }
}
