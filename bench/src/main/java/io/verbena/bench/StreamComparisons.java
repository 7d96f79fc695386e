package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.figure;
import static io.verbena.bench.Comparison.TargetBound.ratio;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;

/** Compares streams, and Netty and gRPC on streams, with TCP. */
record StreamComparisons(MeasurementFactory measurements) {
    List<Comparison> all() {
        return List.of(
                againstTcp("shm", "lat", 0.1),
                againstTcp("shm", "bw", 3),
                againstTcp("tcp", "lat", 1.1),
                againstTcp("tcp", "bw", 0.9),
                againstEpoll(
                        measurements,
                        "gRPC streaming, 64 KiB",
                        Unit.GIB_PER_SECOND,
                        1,
                        GrpcBenchmark.class,
                        "streaming"),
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
                        "shm stream heap per write and read", Unit.BYTES, 0, StreamAllocationBenchmark.class),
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
                List.of(measurements.benchmark("SocketChannel", LoopbackTcpBenchmark.class, measure, "" + size)),
                ratio(bound),
                List.of());
    }

    static Comparison againstEpoll(
            MeasurementFactory measurements, String title, Unit unit, double bound, Class<?> main, String mode) {
        return new Comparison(
                "shm " + title,
                unit,
                measurements.benchmark("Verbena", main, "shm", mode),
                List.of(measurements.benchmark("epoll", main, "epoll", mode)),
                ratio(bound),
                List.of());
    }
}
