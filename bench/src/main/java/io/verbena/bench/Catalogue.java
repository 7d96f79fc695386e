package io.verbena.bench;

import static io.verbena.bench.Comparison.Target.figure;
import static io.verbena.bench.Comparison.Target.ratio;
import static io.verbena.bench.Comparison.Unit.BYTES;
import static io.verbena.bench.Comparison.Unit.GIB_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.KIBIBYTES;
import static io.verbena.bench.Comparison.Unit.MICROSECONDS;
import static io.verbena.bench.Comparison.Unit.MILLIONS_PER_SECOND;
import static io.verbena.bench.Comparison.Unit.PERCENT;

import io.verbena.bench.Comparison.Unit;
import io.verbena.internal.util.ByteSizes;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** What is compared besides the {@link Headlines}: each transport's own targets, and how costs grow. */
record Catalogue(Contenders contenders) {
    private static final int MIB = 1 << 20;

    List<Comparison> comparisons() {
        return Stream.of(
                        verbs(),
                        messaging(),
                        remoteMemory(),
                        multirail(),
                        new StreamComparisons(contenders).all(),
                        new SparkComparisons(1L << 30).all(),
                        growth())
                .flatMap(List::stream)
                .toList();
    }

    private List<Comparison> verbs() {
        return List.of(
                new Comparison(
                        "udp send-lat, 8 B",
                        MICROSECONDS,
                        perf("udp", "send-lat", 8, MICROSECONDS),
                        List.of(probe("bare UDP", BareUdp.class, "lat")),
                        ratio(1.5),
                        List.of()),
                new Comparison(
                        "udp send-rate, 8 B",
                        MILLIONS_PER_SECOND,
                        perf("udp", "send-rate", 8, MILLIONS_PER_SECOND),
                        contenders.ucx(Ucx.TCP, "ucp_am_bw", 8, MILLIONS_PER_SECOND),
                        ratio(2),
                        List.of()),
                contenders.alone("shm CPU when idle", PERCENT, 1, Footprint.class, "shm", "idle"));
    }

    private List<Comparison> growth() {
        return List.of(
                tenfold("connecting a peer", "peers", 100),
                tenfold("connecting a stream", "streams", 40),
                tenfold("connecting a queue pair", "pairs", 1000),
                tenfold("registering a region", "registrations", 1000),
                tenfold("looking up a region", "lookups", 1000),
                contenders.alone("growth, JVM start to first message", MICROSECONDS, 1e6, Growth.class, "start", "1"));
    }

    /** Ten times as many no longer fit the same caches, which may cost each of them a little. */
    private Comparison tenfold(String title, String kind, int count) {
        return new Comparison(
                "growth, %s among %,d".formatted(title, 10 * count),
                MICROSECONDS,
                probe("Verbena", Growth.class, kind, "" + 10 * count),
                List.of(probe("among %,d".formatted(count), Growth.class, kind, "" + count)),
                ratio(2),
                List.of());
    }

    private List<Comparison> messaging() {
        return List.of(
                pullAgainstPush("shm", 64 << 10),
                pullAgainstPush("shm", MIB),
                pullAgainstPush("udp", 64 << 10),
                pullAgainstPush("udp", MIB),
                inACrowd("shm"),
                inACrowd("udp"),
                contenders.alone("udp msg memory per idle peer", KIBIBYTES, 64, Crowd.class, "udp", "1000", "memory"),
                contenders.alone("shm msg heap per message", BYTES, 0, MessageGarbage.class, "shm"),
                contenders.alone("udp msg heap per message", BYTES, 0, MessageGarbage.class, "udp"));
    }

    private List<Comparison> remoteMemory() {
        return List.of(
                againstVerbs("get-lat", "read-lat", 8, MICROSECONDS),
                againstVerbs("get-lat", "read-lat", 4096, MICROSECONDS),
                againstVerbs("get-bw", "read-bw", MIB, GIB_PER_SECOND),
                againstVerbs("put-lat", "write-lat", 8, MICROSECONDS),
                againstVerbs("put-rate", "write-rate", 8, MILLIONS_PER_SECOND),
                againstVerbs("put-bw", "write-bw", MIB, GIB_PER_SECOND),
                new Comparison(
                        "shm memory get-lat against UCX, 4 KiB",
                        MICROSECONDS,
                        perf("shm", "get-lat", 4096, MICROSECONDS),
                        contenders.ucx(Ucx.SHARED_MEMORY, "ucp_get", 4096, MICROSECONDS),
                        ratio(1.25),
                        List.of()),
                contenders.alone("shm memory heap per operation", BYTES, 0, MemoryGarbage.class, "shm"));
    }

    private List<Comparison> multirail() {
        return List.of(
                new Comparison(
                        "udp multirail-bw, 1 MiB",
                        GIB_PER_SECOND,
                        perf("udp", "multirail-bw", MIB, GIB_PER_SECOND),
                        List.of(perf("udp", "write-bw", MIB, GIB_PER_SECOND).named("RC write-bw")),
                        ratio(0.8),
                        List.of()),
                simulated(
                        "multirail at 1 % loss against none",
                        goodput("multirail", 1, 0.01), goodput("multirail", 1, 0), 0.8),
                simulated("multirail at 1 % loss against RC", goodput("multirail", 1, 0.01), goodput("RC", 1, 0.01), 3),
                simulated(
                        "multirail on two rails against one",
                        goodput("multirail", 2, 0),
                        goodput("multirail", 1, 0),
                        1.8),
                new Comparison(
                        "namespaces, multirail at 1 % loss",
                        GIB_PER_SECOND,
                        lossyLink("multirail-bw"),
                        List.of(lossyLink("write-bw").named("RC write-bw")),
                        ratio(0.8),
                        List.of(lossyLink("tcp").named("TCP"))),
                new Comparison(
                        "udp multirail heap per chunk",
                        BYTES,
                        probe("Verbena", MultirailGarbage.class, "chunk"),
                        List.of(),
                        figure(0),
                        List.of(probe("per buffer, for its key", MultirailGarbage.class, "buffer"))),
                new Comparison(
                        "udp multirail memory, 256 MiB at once",
                        KIBIBYTES,
                        probe("Verbena", MultirailMemory.class, "" + 256 * MIB),
                        List.of(probe("Verbena, 4 MiB at a time", MultirailMemory.class, "" + 4 * MIB)),
                        ratio(1.1),
                        List.of()));
    }

    private static Comparison simulated(String title, Contender verbena, Contender peer, double bound) {
        return new Comparison("simulated " + title, GIB_PER_SECOND, verbena, List.of(peer), ratio(bound), List.of());
    }

    /** It is the same in every round, so it is measured once. */
    private static Contender goodput(String transport, int rails, double loss) {
        double[] figure = {0};
        return new Contender("%s, rails: %d, loss: %s".formatted(transport, rails, loss), () -> {
            if (figure[0] == 0)
                figure[0] = transport.equals("RC") ? Goodput.ofRc(loss) : Goodput.ofMultirail(rails, loss);
            return figure[0];
        });
    }

    private Contender lossyLink(String test) {
        List<String> command = new ArrayList<>(
                List.of(Contenders.ROOT.resolve("bench/lossy-link").toString(), test, "" + contenders.seconds));
        command.addAll(Program.java(BareTcp.class, contenders.seconds));
        return new Contender(
                "Verbena", () -> Contenders.field(contenders.linesOf(command).getLast(), "mib_per_s") / 1024);
    }

    private Comparison againstVerbs(String test, String raw, int size, Unit unit) {
        return new Comparison(
                "shm memory %s, %s".formatted(test, ByteSizes.format(size)),
                unit,
                perf("shm", test, size, unit),
                List.of(perf("shm", raw, size, unit).named(raw)),
                ratio(unit.isLessBetter ? 1.1 : 0.9),
                List.of());
    }

    private Comparison pullAgainstPush(String device, int size) {
        return new Comparison(
                "%s rendezvous, %s".formatted(device, ByteSizes.format(size)),
                MICROSECONDS,
                probe("pull", Rendezvous.class, device, "" + size, "pull"),
                List.of(probe("push, with a key per message", Rendezvous.class, device, "" + size, "push")),
                ratio(1),
                List.of());
    }

    private Comparison inACrowd(String device) {
        return new Comparison(
                device + " msg latency beside 1,000 idle peers",
                MICROSECONDS,
                probe("Verbena", Crowd.class, device, "1000", "lat"),
                List.of(probe("Verbena with none", Crowd.class, device, "0", "lat")),
                ratio(1.2),
                List.of());
    }

    private Contender perf(String device, String test, int size, Unit unit) {
        return contenders.perf(device, test, size, unit);
    }

    private Contender probe(String name, Class<?> main, String... arguments) {
        return contenders.probe(name, main, arguments);
    }
}
