package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;

/** Compares messaging on {@code shm} with UCX at each of {@link #SIZES}, and shows Aeron for reference. */
record SizeSweep(List<Comparison> latency, List<Comparison> bandwidth) {
    static final List<Integer> SIZES = List.of(8, 256, 4 << 10, 64 << 10, 1 << 20, 16 << 20);

    private static final double SHARE_OF_TIME = 0.3;

    SizeSweep(MeasurementFactory measurements) {
        this(
                bySize(measurements.shortened(SHARE_OF_TIME), "lat", MICROSECONDS),
                bySize(measurements.shortened(SHARE_OF_TIME), "bw", GIB_PER_SECOND));
    }

    private static List<Comparison> bySize(MeasurementFactory measurements, String measure, Unit unit) {
        return SIZES.stream()
                .map(size -> new Comparison(
                        "by size, %s at %s"
                                .formatted(unit.isLowerBetter ? "latency" : "bandwidth", ByteSizes.format(size)),
                        unit,
                        measurements.perf("shm", "msg-" + measure, SIZES, size, unit),
                        measurements.newestUcx(
                                size > 4 << 10
                                        ? List.of(UcxPerftest.SHARED_MEMORY, UcxPerftest.EAGER)
                                        : List.of(UcxPerftest.SHARED_MEMORY),
                                "tag_" + measure,
                                size,
                                unit),
                        ratio(1),
                        List.of(measurements.aeron(SIZES, size, unit))))
                .toList();
    }
}
