package io.verbena.bench;

import io.verbena.messaging.Endpoint;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** Prints the KiB of heap and native memory for each end of an idle messaging connection. */
public final class IdlePeerMemoryBenchmark {
    private IdlePeerMemoryBenchmark() {}

    public static void main(String[] arguments) {
        ContextOptions options = ContextOptions.builder().device(arguments[1]).build();
        int count = Integer.parseInt(arguments[2]);
        // Nothing is closed, because a thousand graceful closes would only make the run longer.
        Endpoint server = Endpoint.open(Context.open(options), _ -> {});
        List<Endpoint> idle = IdlePeers.open(Context.open(options), count + 1);
        // The first peer pays for what all of them share.
        IdlePeers.connect(idle.subList(0, 1), server.address(), server::poll);
        long before = memoryInUse();
        IdlePeers.connect(idle.subList(1, idle.size()), server.address(), server::poll);
        double kibibytes = (memoryInUse() - before) / 1024.0 / (2 * count);
        if (server.counters().get("peers.current") != idle.size()) throw new IllegalStateException("Peers were lost.");
        System.out.println(kibibytes);
    }

    private static long memoryInUse() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed()
                + ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                        .mapToLong(BufferPoolMXBean::getMemoryUsed)
                        .sum();
    }
}
