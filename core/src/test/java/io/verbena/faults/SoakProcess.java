package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;

/**
 * Two processes load each other with every transport, on {@code shm} and on {@code udp}. The first process runs
 * throughout and is checked for leaks. It pauses, kills and restarts the second. The ports are fixed, so the processes
 * need their own network namespace.
 */
final class SoakProcess {
    private static final Duration RECOVERY = Duration.ofSeconds(60);

    private record Footprint(long handles, long threads, long heapMebibytes, long nativeMebibytes) {}

    private final List<EchoLoad> loads = new ArrayList<>();
    private final List<Footprint> footprints = new ArrayList<>();
    private ChildProcess other;

    private SoakProcess(int id) throws IOException {
        int base = 7000;
        for (String device : List.of("shm", "udp", "tcp")) {
            Context context =
                    Context.open(ContextOptions.builder(Map.of()).device(device).build());
            loads.add(new MessagingLoad(context, base + id, base + 1 - id));
            loads.add(new StreamLoad(context, base + 2 + id, base + 3 - id));
            loads.add(new MultirailLoad(context, base + 4 + id, base + 5 - id));
            loads.add(new MemoryLoad(context, id, base + 6));
            base += 10;
        }
        loads.forEach(EchoLoad::start);
    }

    /** The first process takes the duration in seconds. The second takes no argument, and runs until its input ends. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        var soak = new SoakProcess(arguments.length == 0 ? 1 : 0);
        if (arguments.length == 0) {
            while (System.in.read() >= 0) System.gc();
            return;
        }
        soak.other = ChildProcess.java(SoakProcess.class);
        try {
            soak.run(Duration.ofSeconds(Long.parseLong(arguments[0])));
        } finally {
            soak.other.close();
        }
    }

    private void run(Duration span) throws IOException, InterruptedException {
        long start = System.nanoTime();
        awaitProgress();
        for (int round = 0; round < 4 || System.nanoTime() - start < span.toNanos(); round++) {
            pause(round % 4 == 1 ? 11 : 2);
            other.println("collect");
            awaitProgress();
            restart(round % 4 == 2);
            footprints.add(footprint());
            System.out.println(footprints.getLast());
        }
        loads.forEach(System.out::println);
        assertFlat("descriptors and mappings", Footprint::handles, 100);
        assertFlat("threads", Footprint::threads, 50);
        assertFlat("heap", Footprint::heapMebibytes, 32);
        assertFlat("native memory", Footprint::nativeMebibytes, 64);
    }

    private void pause(int seconds) throws IOException, InterruptedException {
        other.pause();
        Thread.sleep(Duration.ofSeconds(seconds));
        other.resume();
    }

    /** A load between connections misses a quick restart, so only a slow restart must disconnect every load. */
    private void restart(boolean isSlow) throws InterruptedException {
        List<Long> before = loads.stream().map(load -> load.disconnects.get()).toList();
        assertThat(other.handle().isAlive()).as("%s", other).isTrue();
        other.kill();
        if (isSlow) awaitEach("a break", before, load -> load.disconnects.get());
        other = ChildProcess.java(SoakProcess.class);
        awaitProgress();
        assertThat(loads.stream().map(load -> load.disconnects.get()))
                .as("the breaks")
                .isNotEqualTo(before);
    }

    private void awaitProgress() throws InterruptedException {
        awaitEach(
                "progress",
                loads.stream()
                        .map(load -> load.exchanges.get() + 2 * EchoLoad.EXCHANGES_PER_CONNECTION)
                        .toList(),
                load -> load.exchanges.get());
    }

    private void awaitEach(String what, List<Long> before, ToLongFunction<EchoLoad> figure)
            throws InterruptedException {
        long start = System.nanoTime();
        for (int i = 0; i < loads.size(); i++) {
            while (figure.applyAsLong(loads.get(i)) <= before.get(i)) {
                if (System.nanoTime() - start > RECOVERY.toNanos())
                    throw new AssertionError(
                            "Waited in vain for %s of %s. The other is %s".formatted(what, loads.get(i), other));
                Thread.sleep(20);
            }
        }
    }

    /** The heap has a fixed size and is pre-touched, so all other resident memory is native. */
    private static Footprint footprint() throws IOException {
        System.gc();
        long residentKibibytes = Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmRSS"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
        return new Footprint(
                ProcessResources.now().size(),
                ManagementFactory.getThreadMXBean().getThreadCount(),
                ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() >> 20,
                (residentKibibytes >> 10) - (Runtime.getRuntime().totalMemory() >> 20));
    }

    /** The slack allows for the connections that happen to be open at the time of a measurement. */
    private void assertFlat(String what, ToLongFunction<Footprint> figure, long slack) {
        long early = footprints.subList(0, 2).stream().mapToLong(figure).max().orElseThrow();
        long late = footprints.reversed().subList(0, 2).stream()
                .mapToLong(figure)
                .min()
                .orElseThrow();
        assertThat(late).as("%s in %s", what, footprints).isLessThanOrEqualTo(early + slack);
    }
}
