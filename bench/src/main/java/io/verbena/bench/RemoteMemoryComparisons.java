package io.verbena.bench;

import io.verbena.bench.Comparison.TargetBound;
import io.verbena.bench.Comparison.Unit;
import java.util.List;

/** What the calls of the thread-safe {@code RemoteMemory} cost. */
record RemoteMemoryComparisons(MeasurementFactory measurements) {

    List<Comparison> all() {
        return List.of(
                onShm("read", "read"),
                onShm("write", "write"),
                onShm("fetchAndAdd", "add"),
                onShm("read into a byte[]", "heap"),
                againstLane("tcp"),
                againstLane("udp"));
    }

    private Comparison onShm(String call, String word) {
        return new Comparison(
                "shm RemoteMemory %s, 8 B".formatted(call),
                Unit.MICROSECONDS,
                measure("Verbena", "shm", word),
                List.of(),
                TargetBound.figure(0.3));
    }

    private Comparison againstLane(String device) {
        return new Comparison(
                device + " RemoteMemory read against a lane, 8 B",
                Unit.MICROSECONDS,
                measure("Verbena", device, "read"),
                List.of(measure("Lane", device, "lane")),
                TargetBound.ratio(1.25));
    }

    private Measurement measure(String name, String device, String word) {
        return measurements.benchmark(name, RemoteMemoryCallBenchmark.class, device, word);
    }
}
