package io.verbena.bench;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.Gather;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.Outcome;
import io.verbena.memory.ReadBatch;
import io.verbena.memory.Signaling;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** Prints the heap bytes that both ends allocate per remote-memory operation, over a mix of every kind. */
public final class RemoteMemoryAllocationBenchmark implements LaneHandler {
    private static final int POSTED_PER_ITERATION = 8;
    private static final int OPERATIONS_PER_ITERATION = POSTED_PER_ITERATION + 4;
    private static final int ITERATIONS = 100_000;

    private long events;

    private RemoteMemoryAllocationBenchmark() {}

    public static void main(String[] arguments) throws InterruptedException {
        Deployment deployment = Deployment.builder("garbage").build();
        var handler = new RemoteMemoryAllocationBenchmark();
        try (Context context =
                Context.open(ContextOptions.builder().device(arguments[1]).build())) {
            InetAddress loopback = InetAddress.getLoopbackAddress();
            int port = Coordinator.listen(context, new InetSocketAddress(loopback, 0))
                    .address()
                    .getPort();
            ControlPlane plane = Coordinator.at(context, loopback.getHostAddress(), port);
            CompletableFuture<MemoryNode> server =
                    MemoryNode.joinAsync(context, deployment, 0, plane, NodeOptions.defaults());
            MemoryNode client = MemoryNode.join(context, deployment, 1, plane);
            Lane far = server.join().openLane(0);
            Lane near = client.openLane(0);
            near.awaitConnected(Duration.ofSeconds(10));
            System.out.println(handler.bytesPerIteration(near, far, client.region()) / OPERATIONS_PER_ITERATION);
        }
    }

    private double bytesPerIteration(Lane near, Lane far, MemorySegment local) {
        var gather = new Gather();
        var batch = new ReadBatch();
        long remote = GlobalAddress.of(0, 0);
        return AllocationMeter.bytesPerIteration(ITERATIONS, iterations -> {
            for (int iteration = 0; iteration < iterations; iteration++) {
                // One operation is unsignalled, and two also raise an immediate at the far end.
                long end = events + POSTED_PER_ITERATION + 1;
                end += eventsOf(near.get(9, local, 0, 8, remote)) + eventsOf(near.put(10, local, 0, 8, remote));
                end += eventsOf(near.fetchAndAdd(11, remote, 1)) + eventsOf(near.compareAndSwap(12, remote, 0, 1));
                near.tryWrite(1, local, 0, 8, remote, Signaling.UNSIGNALED);
                near.tryWrite(2, gather.clear().add(local, 0, 16).add(local, 64, 1000), remote, Signaling.SIGNALED);
                near.tryWriteWithImmediate(3, local, 0, 100, remote, iteration, Signaling.SIGNALED);
                near.tryDoorbell(4, 0, iteration, Signaling.SIGNALED);
                near.tryRead(5, local, 4096, 4096, remote);
                near.tryRead(
                        6,
                        batch.clear().add(local, 8192, 64, remote).add(local, 9000, 64, remote + 512),
                        Signaling.SIGNALED);
                near.tryFetchAndAdd(7, remote, 1, Signaling.SIGNALED);
                near.tryCompareAndSwap(8, remote, 0, 1, Signaling.SIGNALED);
                while (events < end) {
                    near.poll(this, 16);
                    far.poll(this, 16);
                }
            }
        });
    }

    private static int eventsOf(Outcome outcome) {
        return outcome == Outcome.PENDING ? 1 : 0;
    }

    @Override
    public void onCompleted(int node, long id) {
        events++;
    }

    @Override
    public void onImmediate(int node, int value, long length) {
        events++;
    }
}
