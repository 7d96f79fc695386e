package io.verbena.bench;

import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.Outcome;
import io.verbena.memory.RemoteMemory;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.function.IntConsumer;

/**
 * Prints the microseconds of one call of 8 bytes. The arguments are the seconds, the device, and {@code read}, {@code
 * write}, {@code add} or {@code heap} for a blocking call, or {@code lane} for a read on a lane that is polled without a
 * pause. The server's threads do nothing in any case.
 */
public final class RemoteMemoryCallBenchmark {
    private static final Duration TIMEOUT = Duration.ofSeconds(10);
    private static final long ADDRESS = GlobalAddress.of(0, 0);
    private static final int BATCH = 1000;

    private interface Call {
        void run() throws InterruptedException;
    }

    private RemoteMemoryCallBenchmark() {}

    public static void main(String[] arguments) throws InterruptedException {
        Deployment deployment = Deployment.builder("calls").dynamicClients().build();
        ContextOptions options = ContextOptions.builder().device(arguments[1]).build();
        try (Context far = Context.open(options);
                Context near = Context.open(options)) {
            int port = Coordinator.listen(far, new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                    .address()
                    .getPort();
            MemoryNode.join(far, deployment, 0, Coordinator.at(far, "127.0.0.1", port));
            Call call = callOf(
                    arguments[2], MemoryNode.joinAsClient(near, deployment, Coordinator.at(near, "127.0.0.1", port)));
            IntConsumer calls = count -> repeat(call, count);
            BenchmarkTimer.warmUpFully(BATCH, calls);
            System.out.println(BenchmarkTimer.run(Double.parseDouble(arguments[0]), BATCH, calls) / 1000);
        }
    }

    private static Call callOf(String word, MemoryNode client) throws InterruptedException {
        MemorySegment buffer = client.allocateBuffer(Long.BYTES);
        if (word.equals("lane")) return readOnLane(client.openLane(0), buffer);
        RemoteMemory memory = client.remoteMemory();
        return switch (word) {
            case "read" -> () -> memory.read(ADDRESS, buffer, TIMEOUT);
            case "write" -> () -> memory.write(ADDRESS, buffer, TIMEOUT);
            case "add" -> () -> memory.fetchAndAdd(ADDRESS, 1, TIMEOUT);
            case "heap" -> () -> memory.read(ADDRESS, Long.BYTES, TIMEOUT);
            default -> throw new IllegalArgumentException("There is no call '" + word + "'.");
        };
    }

    private static Call readOnLane(Lane lane, MemorySegment buffer) throws InterruptedException {
        LaneHandler handler = new LaneHandler() {};
        lane.awaitConnected(TIMEOUT);
        lane.poll(handler, 1);
        return () -> {
            if (lane.get(0, buffer, 0, Long.BYTES, ADDRESS) == Outcome.DONE) return;
            while (lane.poll(handler, 1) == 0) Thread.onSpinWait();
        };
    }

    private static void repeat(Call call, int count) {
        try {
            for (int i = 0; i < count; i++) call.run();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }
}
