package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.TargetBound.ratio;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;

/** Compares streams, and gRPC on streams, with TCP. */
record StreamComparisons(MeasurementFactory measurements) {
    List<Comparison> all() {
        return List.of(
                againstTcp("shm", "lat", 0.1),
                againstTcp("shm", "bw", 3),
                againstTcp("tcp", "lat", 1.1),
                new Comparison(
                        "shm gRPC streaming, 64 KiB",
                        Unit.GIB_PER_SECOND,
                        grpcStreaming("Verbena", "shm"),
                        List.of(grpcStreaming("epoll", NettyTransport.EPOLL)),
                        ratio(1)),
                new Comparison(
                        "shm idle stream, its end's share of the pool",
                        Unit.KIBIBYTES,
                        measurements.benchmark("Verbena", IdleStreamsBenchmark.class, "pool"),
                        List.of(),
                        figure(1025),
                        List.of(measurements.benchmark("resident memory", IdleStreamsBenchmark.class, "resident"))),
                measurements.againstBound(
                        "shm idle streams, threads added by 200",
                        Unit.THREADS,
                        0,
                        IdleStreamsBenchmark.class,
                        "threads"),
                measurements.againstBound(
                        "shm idle streams, CPU of 200", Unit.PERCENT, 1, IdleStreamsBenchmark.class, "cpu"));
    }

    private Comparison againstTcp(String path, String measure, double bound) {
        int size = measure.equals("lat") ? 8 : 64 << 10;
        Unit unit = measure.equals("lat") ? Unit.MICROSECONDS : Unit.GIB_PER_SECOND;
        return new Comparison(
                "%s stream-%s against TCP, %s".formatted(path, measure, ByteSizes.format(size)),
                unit,
                measurements.perf(path, "stream-" + measure, size, unit),
                List.of(measurements.benchmark("SocketChannel", SocketBenchmark.class, measure, "" + size)),
                ratio(bound),
                List.of());
    }

    private Measurement grpcStreaming(String name, String transport) {
        BenchmarkProcess process = measurements.process(GrpcBenchmark.class, transport, "streaming");
        return measurements.command(name, process, "", GrpcBenchmark.MESSAGE_BYTES, Unit.GIB_PER_SECOND);
    }
}
