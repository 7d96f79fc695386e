package io.verbena.sim;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Mtu;
import io.verbena.conformance.Host;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.QueuePairOptions;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SeededFaultsTest {
    private static final int HOSTS = 4;

    @Test
    void safetyHoldsThroughoutAndAllWorkEndsOnceTheFaultsStop() {
        Map<String, Long> faults = new TreeMap<>();

        Simulation.check(Long.getLong("verbena.seeds", 300), simulation -> {
            run(simulation);
            simulation.counters().snapshot().forEach((name, count) -> faults.merge(name, count, Long::sum));
        });

        if (System.getProperty(Simulation.SEED_PROPERTY) != null) return;
        for (String fault : List.of(
                "dropped.lost",
                "dropped.queue_full",
                "dropped.unreachable",
                "packets.corrupted",
                "packets.duplicated",
                "packets.reordered",
                "packets.stalled")) {
            assertThat(faults.get(fault)).as(fault).isPositive();
        }
    }

    /** Runs a ring of hosts, each sending to the next. Workload {@code n} uses area {@code n} of both hosts' memory. */
    private static void run(Simulation simulation) {
        RandomGenerator random = simulation.random();
        List<Host> hosts = Stream.generate(() -> Host.on(simulation.newDevice()))
                .limit(HOSTS)
                .toList();
        Map<Integer, RandomWorkload> byQueuePair = new HashMap<>();
        List<RandomWorkload> workloads = new ArrayList<>();
        for (int i = 0; i < HOSTS; i++) {
            QueuePairOptions options = QueuePairOptions.builder()
                    .maxMtu(Mtu.of(256 << random.nextInt(3)))
                    .readDepth(1 << random.nextInt(5))
                    .build();
            var workload = new RandomWorkload(
                    ConnectedHosts.between(hosts.get(i), hosts.get((i + 1) % HOSTS), options), i, random);
            workloads.add(workload);
            byQueuePair.put(workload.connection.nearPair().number(), workload);
            byQueuePair.put(workload.connection.farPair().number(), workload);
        }
        CompletionHandler check = completion -> {
            RandomWorkload workload = byQueuePair.get(completion.queuePairNumber());
            if (completion.isReceive()) workload.onReceive(completion);
            else workload.onSendCompletion(completion);
        };
        Duration step = Duration.ofNanos(10_000L << random.nextInt(12));
        simulation.unleashFaults(step.multipliedBy(RandomWorkload.REQUESTS), random.nextInt(4) / 3);

        for (int turn = 0; turn < RandomWorkload.REQUESTS + 100; turn++) {
            for (int i = 0; i < HOSTS && turn < RandomWorkload.REQUESTS; i++)
                workloads.get(i).post(simulation);
            simulation.runFor(turn < RandomWorkload.REQUESTS ? step : Duration.ofMillis(100));
            hosts.forEach(host -> host.completions.poll(check, 1000));
        }

        for (RandomWorkload workload : workloads) {
            assertThat(workload.hasEnded()).isTrue();
            if (!simulation.hasCrashed(workload.connection.near().device)
                    && !simulation.hasCrashed(workload.connection.far().device)) workload.checkAllArrived();
        }
        for (Host host : hosts) {
            MemorySegment beyond = host.memory.segment().asSlice((long) HOSTS * RandomWorkload.AREA_BYTES);
            assertThat(beyond.mismatch(MemorySegment.ofArray(new byte[(int) beyond.byteSize()])))
                    .isEqualTo(-1);
        }
    }

    @Test
    void aSeedReplaysPacketForPacketAndAnotherDiffers() {
        assertThat(history(7)).hasSizeGreaterThan(500).isEqualTo(history(7)).isNotEqualTo(history(8));
    }

    private static List<String> history(long seed) {
        List<String> packets = new ArrayList<>();
        try (Simulation simulation = Simulation.withSeed(seed)) {
            simulation.observe(
                    packet -> packets.add(simulation.nanoTime() + " " + packet + " " + packet.targetQueuePair()));
            run(simulation);
        }
        return packets;
    }
}
