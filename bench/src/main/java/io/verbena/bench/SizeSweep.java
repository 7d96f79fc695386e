package io.verbena.bench;

import static io.verbena.bench.Comparison.TargetBound.ratio;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.UcxPerftest.EAGER;
import static io.verbena.bench.UcxPerftest.SHARED_MEMORY;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.List;

/** Compares messaging on {@code shm} with UCX at each of {@link #SIZES}. */
record SizeSweep(List<Comparison> latency, List<Comparison> bandwidth) {
    /** The sizes lie closest where Verbena and UCX change from one protocol to another. */
    static final List<Integer> SIZES =
            List.of(8, 64, 256, 1 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 256 << 10, 1 << 20, 16 << 20);

    private static final double SHARE_OF_TIME = 0.5;

    /** Smaller messages are eager in UCX's default configuration too. */
    private static final int MIN_RENDEZVOUS_BYTES = 4 << 10;

    SizeSweep(MeasurementFactory measurements) {
        this(
                bySize(measurements.scaled(SHARE_OF_TIME), "tag_lat", MICROSECONDS),
                bySize(measurements.scaled(SHARE_OF_TIME), "tag_bw", GIB_PER_SECOND));
    }

    private static List<Comparison> bySize(MeasurementFactory measurements, String test, Unit unit) {
        String measure = unit.isLowerBetter ? "latency" : "bandwidth";
        return SIZES.stream()
                .map(size -> new Comparison(
                        "by size, %s at %s%s".formatted(measure, ByteSizes.format(size), UcxPerftest.TITLE_SUFFIX),
                        unit,
                        measurements.link("Verbena", "msg-perftest", size, unit),
                        size < MIN_RENDEZVOUS_BYTES
                                ? measurements.ucx(test, size, unit, SHARED_MEMORY)
                                : measurements.ucx(test, size, unit, SHARED_MEMORY, EAGER),
                        ratio(1)))
                .toList();
    }
}
