package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.time.Duration;

/** Node 1, in a process of its own. It writes a rising count over all of node 0's first 64 KiB, for as long as it can. */
final class CountingProcess {
    static final int BYTES = 64 << 10;

    private CountingProcess() {}

    public static void main(String[] arguments) throws InterruptedException {
        try (Context context =
                Context.open(Testbed.options().device(arguments[0]).build())) {
            ControlPlane plane = Coordinator.at(context, "127.0.0.1", Integer.parseInt(arguments[1]));
            MemoryNode node = MemoryNode.join(
                    context,
                    Cluster.deployment(1, 1).build(),
                    1,
                    plane,
                    Cluster.options().build());
            Lane lane = node.openLane(0);
            System.out.println("lane open");
            LaneHandler indifferent = new LaneHandler() {
                @Override
                public void onFailed(OperationFailure failure) {}
            };
            for (long count = 1, end = System.nanoTime() + 2 * Testbed.PATIENCE.toNanos();
                    System.nanoTime() < end;
                    count++) {
                node.region().set(JAVA_LONG, BYTES - Long.BYTES, count);
                lane.tryWrite(count, node.region(), 0, BYTES, GlobalAddress.of(0, 0));
                lane.await(indifferent, 16, Duration.ofSeconds(1));
                if (!lane.isConnected(0)) Thread.sleep(10);
            }
        }
    }
}
