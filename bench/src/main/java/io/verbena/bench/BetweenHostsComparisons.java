package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;

import io.verbena.internal.util.ByteSizes;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Compares {@code tcp} and {@code udp} with plain sockets, on loopback and between two network namespaces. */
record BetweenHostsComparisons(MeasurementFactory measurements) {
    private static final int SMALL = 8;
    private static final int BLOCK = 64 << 10;
    private static final int MIB = 1 << 20;

    List<Comparison> all() {
        Stream<Comparison> clean = Stream.of(BenchmarkNetwork.LOOPBACK, BenchmarkNetwork.NAMESPACES)
                .flatMap(network -> Stream.of(onTcp(network), onUdp(network), tcpAgainstUdp(network))
                        .flatMap(List::stream));
        return Stream.concat(
                        clean,
                        Stream.of(
                                underLoss(BenchmarkNetwork.LOSSY, 0.9), underLoss(BenchmarkNetwork.LOSSY_AND_LONG, 3)))
                .toList();
    }

    /** Between hosts the device is {@code auto}. On loopback that would be {@code shm}, so {@code tcp} is named. */
    private List<Comparison> onTcp(BenchmarkNetwork network) {
        MeasurementFactory there = measurements.on(network);
        Map<String, String> device = network.isLoopback() ? Map.of("VERBENA_DEVICE", "tcp") : Map.of();
        BenchmarkProcess messages = link(there, "msg-perftest", device);
        BenchmarkProcess stream = link(there, "stream", device);
        return List.of(
                row(
                        network,
                        "tcp message bandwidth, 1 MiB",
                        GIB_PER_SECOND,
                        there.link("Verbena", messages, MIB, GIB_PER_SECOND),
                        List.of(socket(there, "bw", MIB)),
                        0.9),
                row(
                        network,
                        "tcp message latency, 8 B",
                        MICROSECONDS,
                        there.link("Verbena", messages, SMALL, MICROSECONDS),
                        List.of(socket(there, "lat", SMALL)),
                        1.15),
                row(
                        network,
                        "tcp message rate, 8 B",
                        MILLIONS_PER_SECOND,
                        there.link("Verbena", messages, SMALL, MILLIONS_PER_SECOND),
                        there.ucx("tag_bw", SMALL, MILLIONS_PER_SECOND, UcxPerftest.TCP),
                        50),
                row(
                        network,
                        "tcp stream bandwidth, 64 KiB",
                        GIB_PER_SECOND,
                        there.link("Verbena", stream, BLOCK, GIB_PER_SECOND),
                        List.of(socket(there, "bw", BLOCK)),
                        0.95));
    }

    private List<Comparison> onUdp(BenchmarkNetwork network) {
        MeasurementFactory there = measurements.on(network);
        Measurement writes = there.perf("udp", "write-bw", MIB, GIB_PER_SECOND);
        return List.of(
                row(
                        network,
                        "udp write-bw, 1 MiB",
                        GIB_PER_SECOND,
                        writes,
                        List.of(there.benchmark("bare UDP with offload", BareUdpBenchmark.class, "bw")),
                        0.7),
                row(
                        network,
                        "udp msg-bw, 1 MiB",
                        GIB_PER_SECOND,
                        there.perf("udp", "msg-bw", MIB, GIB_PER_SECOND),
                        List.of(writes.named("write-bw")),
                        0.9),
                row(
                        network,
                        "udp msg-lat, 8 B",
                        MICROSECONDS,
                        there.perf("udp", "msg-lat", SMALL, MICROSECONDS),
                        List.of(there.benchmark("bare UDP", BareUdpBenchmark.class, "lat")),
                        1.25),
                HeadlineComparisons.withIdlePeers(there, network.name() + ", ", "udp", 1.2));
    }

    /** These rows decide which of the two {@code auto} takes first. */
    private List<Comparison> tcpAgainstUdp(BenchmarkNetwork network) {
        MeasurementFactory there = measurements.on(network);
        return Stream.of("msg-bw", "msg-lat", "get-bw", "get-lat", "multirail-bw", "multirail-lat", "stream-bw")
                .map(test -> {
                    boolean isLatency = test.endsWith("lat");
                    Comparison.Unit unit = isLatency ? MICROSECONDS : GIB_PER_SECOND;
                    int size = isLatency ? SMALL : MIB;
                    return new Comparison(
                            "%s, %s on tcp against udp, %s".formatted(network.name(), test, ByteSizes.format(size)),
                            unit,
                            there.perf("tcp", test, size, unit),
                            List.of(there.perf("udp", test, size, unit).named("udp")),
                            Comparison.TargetBound.NO_TARGET);
                })
                .toList();
    }

    private Comparison underLoss(BenchmarkNetwork network, double bound) {
        MeasurementFactory there = measurements.on(network).scaled(2);
        return new Comparison(
                        network.name() + ", udp multirail-bw, 1 MiB",
                        GIB_PER_SECOND,
                        there.perf("udp", "multirail-bw", MIB, GIB_PER_SECOND),
                        List.of(there.perf("udp", "write-bw", MIB, GIB_PER_SECOND)
                                .named("RC write-bw")),
                        ratio(bound),
                        List.of(socket(there, "bw", MIB)))
                .repeated(Comparison.Repetition.IN_ANY_PLACEMENT);
    }

    private static BenchmarkProcess link(MeasurementFactory there, String link, Map<String, String> environment) {
        return there.process(Subprocess.java(List.of(), LinkBenchmark.class, List.of(link)), environment);
    }

    private static Measurement socket(MeasurementFactory there, String measure, int size) {
        return there.benchmark("plain socket", SocketBenchmark.class, measure, "" + size);
    }

    private static Comparison row(
            BenchmarkNetwork network,
            String title,
            Comparison.Unit unit,
            Measurement verbena,
            List<Measurement> peers,
            double bound) {
        return new Comparison(network.name() + ", " + title, unit, verbena, peers, ratio(bound));
    }
}
