package io.verbena.bench;

import static io.verbena.bench.Comparison.Target.ratio;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;

/** Messaging on {@code shm} by size. Each list has a comparison with UCX for each of {@link #SIZES}, with Aeron beside it. */
record Sweep(List<Comparison> latency, List<Comparison> bandwidth) {
    static final List<Integer> SIZES = List.of(8, 256, 4 << 10, 64 << 10, 1 << 20, 16 << 20);

    private static final double SHARE_OF_TIME = 0.3;

    Sweep(Contenders contenders) {
        this(
                bySize(contenders.shortened(SHARE_OF_TIME), "lat", MICROSECONDS),
                bySize(contenders.shortened(SHARE_OF_TIME), "bw", GIB_PER_SECOND));
    }

    private static List<Comparison> bySize(Contenders contenders, String measure, Unit unit) {
        return SIZES.stream()
                .map(size -> new Comparison(
                        "by size, %s at %s"
                                .formatted(unit.isLessBetter ? "latency" : "bandwidth", ByteSizes.format(size)),
                        unit,
                        contenders.perf("shm", "msg-" + measure, SIZES, size, unit),
                        contenders.newestUcx(
                                size > 4 << 10 ? List.of(Ucx.SHARED_MEMORY, Ucx.EAGER) : List.of(Ucx.SHARED_MEMORY),
                                "tag_" + measure,
                                size,
                                unit),
                        ratio(1),
                        List.of(contenders.aeron(SIZES, size, unit))))
                .toList();
    }
}
