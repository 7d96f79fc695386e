package io.verbena.bench;

import static io.verbena.bench.Comparison.Target.figure;
import static io.verbena.bench.Comparison.Target.ratio;
import static io.verbena.bench.Comparison.Unit.BYTES;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.PERCENT;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.verbena.bench.Comparison.Unit;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** What is compared with what, and the targets. Each contender runs in fresh processes. */
record Catalogue(double seconds, List<Ucx> ucx) {
    private static final int MIB = 1 << 20;

    List<Comparison> comparisons() {
        return Stream.concat(onShm().stream(), onUdp().stream()).toList();
    }

    private List<Comparison> onUdp() {
        return List.of(
                new Comparison(
                        "udp send-lat, 8 B",
                        MICROSECONDS,
                        perf("udp", "send-lat", 8, MICROSECONDS),
                        List.of(probe("bare UDP", BareUdp.class, "lat")),
                        ratio(1.5),
                        ucx(Ucx.TCP, "ucp_am_lat", MICROSECONDS)),
                new Comparison(
                        "udp send-rate, 8 B",
                        MILLIONS_PER_SECOND,
                        perf("udp", "send-rate", 8, MILLIONS_PER_SECOND),
                        ucx(Ucx.TCP, "ucp_am_bw", MILLIONS_PER_SECOND),
                        ratio(2),
                        List.of()),
                new Comparison(
                        "udp write-bw, 1 MiB",
                        GIB_PER_SECOND,
                        perf("udp", "write-bw", MIB, GIB_PER_SECOND),
                        List.of(probe("bare UDP with offload", BareUdp.class, "bw")),
                        ratio(0.5),
                        List.of()),
                new Comparison(
                        "udp heap per operation",
                        BYTES,
                        probe("Verbena", Footprint.class, "udp", "heap"),
                        List.of(),
                        figure(0),
                        List.of()));
    }

    private List<Comparison> onShm() {
        return List.of(
                new Comparison(
                        "shm send-lat, 8 B",
                        MICROSECONDS,
                        perf("shm", "send-lat", 8, MICROSECONDS),
                        ucx(Ucx.SHARED_MEMORY, "ucp_am_lat", MICROSECONDS),
                        ratio(1.25),
                        List.of(probe("one cache line", CacheLine.class))),
                new Comparison(
                        "shm send-rate, 8 B",
                        MILLIONS_PER_SECOND,
                        perf("shm", "send-rate", 8, MILLIONS_PER_SECOND),
                        ucx(Ucx.SHARED_MEMORY, "ucp_am_bw", MILLIONS_PER_SECOND),
                        ratio(1),
                        List.of()),
                againstMemcpy("write-bw"),
                againstMemcpy("read-bw"),
                new Comparison(
                        "shm heap per operation",
                        BYTES,
                        probe("Verbena", Footprint.class, "shm", "heap"),
                        List.of(),
                        figure(0),
                        List.of()),
                new Comparison(
                        "shm CPU when idle",
                        PERCENT,
                        probe("Verbena", Footprint.class, "shm", "idle"),
                        List.of(),
                        figure(1),
                        List.of()));
    }

    private Comparison againstMemcpy(String test) {
        return new Comparison(
                "shm " + test + ", 1 MiB",
                GIB_PER_SECOND,
                perf("shm", test, MIB, GIB_PER_SECOND),
                List.of(
                        probe("memcpy, one buffer", Memcpy.class, "1"),
                        probe("memcpy, four buffers as in perf", Memcpy.class, "4")),
                ratio(0.8),
                List.of());
    }

    private Contender perf(String device, String test, int size, Unit unit) {
        String launcher = Path.of(System.getProperty("verbena.root"), "verbena").toString();
        List<String> command =
                List.of(launcher, "perf", test, "-d", device, "-s", "" + size, "--seconds", "" + seconds, "--json");
        return new Contender("Verbena", () -> switch (unit) {
            case MICROSECONDS -> field(command, "mean_us");
            case MILLIONS_PER_SECOND -> field(command, "msgs_per_s") / 1e6;
            default -> field(command, "mib_per_s") / 1024;
        });
    }

    private static double field(List<String> command, String name) {
        try {
            return new ObjectMapper()
                    .readTree(Program.lastLineOf(command, Map.of()))
                    .required(name)
                    .asDouble();
        } catch (JsonProcessingException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private List<Contender> ucx(Map<String, String> transports, String test, Unit unit) {
        return ucx.stream()
                .map(install -> new Contender(
                        "UCX " + install.version() + " " + test,
                        () -> install.measure(transports, test, unit, seconds)))
                .toList();
    }

    /** A class of this module whose {@code main} takes the seconds and these arguments, and prints one figure. */
    private Contender probe(String name, Class<?> main, String... arguments) {
        return new Contender(
                name, () -> Double.parseDouble(Program.lastLineOf(Program.java(main, seconds, arguments), Map.of())));
    }
}
