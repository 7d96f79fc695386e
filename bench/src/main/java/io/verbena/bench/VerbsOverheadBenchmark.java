package io.verbena.bench;

import io.verbena.base.Access;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.time.Duration;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/**
 * Measures the overhead of the verbs on two connected devices of each named kind. With {@code heap} it prints the bytes
 * allocated per operation, and otherwise the JVM's CPU percentage while idle.
 */
public final class VerbsOverheadBenchmark {
    private static final CompletionHandler CHECK = Completion::checkSuccess;
    private static final int OPERATIONS_PER_ITERATION = 5;
    private static final int ITERATIONS = 40_000;

    private static final Duration IDLE = Duration.ofSeconds(3);

    private record VerbsPeer(CompletionQueue completions, RcQueuePair pair, Region memory) {
        static VerbsPeer on(Device device) {
            ProtectionDomain domain = device.newDomain();
            CompletionQueue completions = device.newCompletionQueue(256);
            return new VerbsPeer(
                    completions,
                    domain.newRcQueuePair(completions, QueuePairOptions.defaults()),
                    domain.allocate(1 << 16, Access.values()));
        }
    }

    private VerbsOverheadBenchmark() {}

    public static void main(String[] arguments) throws InterruptedException {
        List<IntConsumer> works = Stream.of(arguments[1].split(",", -1))
                .map(VerbsOverheadBenchmark::workOn)
                .toList();
        IntConsumer work = iterations -> {
            for (int i = 0; i < works.size(); i++) works.get(i).accept(iterations);
        };
        System.out.println(
                arguments[2].equals("heap")
                        ? AllocationMeter.bytesPerIteration(ITERATIONS, work) / OPERATIONS_PER_ITERATION / works.size()
                        : idlePercent(work));
    }

    /** Returns a workload on two new devices, which stay open until the process exits. */
    private static IntConsumer workOn(String device) {
        VerbsPeer near = VerbsPeer.on(Device.open(device));
        VerbsPeer far = VerbsPeer.on(Device.open(device));
        near.pair.connect(far.pair.address());
        far.pair.connect(near.pair.address());
        RemoteRegion remote = far.memory.remote();
        return iterations -> {
            for (int i = 0; i < iterations; i++) runIteration(near, far, remote);
        };
    }

    private static void runIteration(VerbsPeer near, VerbsPeer far, RemoteRegion remote) {
        far.pair.tryReceive(0, far.memory, 0, 8);
        near.pair.trySend(1, near.memory, 0, 8);
        near.pair.tryWrite(2, near.memory, 0, 10_000, remote, 64);
        near.pair.tryRead(3, near.memory, 16_384, 10_000, remote, 64);
        near.pair.tryFetchAndAdd(4, near.memory, 32_768, remote, 8, 1);
        for (int completed = 0; completed < OPERATIONS_PER_ITERATION; ) {
            completed += far.completions.poll(CHECK, 16) + near.completions.poll(CHECK, 16);
        }
    }

    private static double idlePercent(IntConsumer work) throws InterruptedException {
        work.accept(100);
        Thread.sleep(Duration.ofSeconds(1));
        return cpuPercentOver(IDLE);
    }

    static double cpuPercentOver(Duration span) throws InterruptedException {
        Duration before = cpuTime();
        Thread.sleep(span);
        return 100.0 * cpuTime().minus(before).toNanos() / span.toNanos();
    }

    private static Duration cpuTime() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }
}
