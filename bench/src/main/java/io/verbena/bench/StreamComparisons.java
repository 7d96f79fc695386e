package io.verbena.bench;

import static io.verbena.bench.Comparison.Target.figure;
import static io.verbena.bench.Comparison.Target.ratio;

import io.verbena.base.Sizes;
import io.verbena.bench.Comparison.Unit;
import java.util.List;

/** Streams, and Netty and gRPC on them, beside TCP. */
record StreamComparisons(Catalogue catalogue) {
    List<Comparison> all() {
        return List.of(
                againstTcp("shm", "lat", 0.1),
                againstTcp("shm", "bw", 3),
                againstTcp("tcp", "lat", 1.1),
                againstTcp("tcp", "bw", 0.9),
                againstEpoll("Netty echo round trip, 64 B", Unit.MICROSECONDS, 0.33, NettyEcho.class, ""),
                againstEpoll("gRPC unary call, 64 B", Unit.MICROSECONDS, 1, GrpcCalls.class, "unary"),
                againstEpoll("gRPC streaming, 64 KiB", Unit.GIB_PER_SECOND, 1, GrpcCalls.class, "streaming"),
                new Comparison(
                        "shm idle stream, its end's share of the pool",
                        Unit.KIBIBYTES,
                        catalogue.probe("Verbena", IdleStreams.class, "pool"),
                        List.of(),
                        figure(1025),
                        List.of(catalogue.probe("resident memory", IdleStreams.class, "resident"))),
                catalogue.alone(
                        "shm idle streams, threads added by 200", Unit.THREADS, 0, IdleStreams.class, "threads"),
                catalogue.alone("shm idle streams, CPU of 200", Unit.PERCENT, 1, IdleStreams.class, "cpu"));
    }

    private Comparison againstTcp(String path, String measure, double bound) {
        int size = measure.equals("lat") ? 8 : 64 << 10;
        Unit unit = measure.equals("lat") ? Unit.MICROSECONDS : Unit.GIB_PER_SECOND;
        return new Comparison(
                "%s stream-%s, %s".formatted(path, measure, Sizes.format(size)),
                unit,
                catalogue.perf(path, "stream-" + measure, size, unit),
                List.of(catalogue.probe("SocketChannel", LoopbackTcp.class, measure, "" + size)),
                ratio(bound),
                path.equals("shm") ? catalogue.ucx(Ucx.SHARED_MEMORY, "stream_" + measure, size, unit) : List.of());
    }

    private Comparison againstEpoll(String title, Unit unit, double bound, Class<?> main, String mode) {
        return new Comparison(
                "shm " + title,
                unit,
                catalogue.probe("Verbena", main, "shm", mode),
                List.of(catalogue.probe("epoll", main, "epoll", mode)),
                ratio(bound),
                List.of());
    }
}
