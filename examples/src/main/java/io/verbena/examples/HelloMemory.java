package io.verbena.examples;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;

/** The smallest deployment: one node, which reads its own region as any other node would. */
public final class HelloMemory {
    private HelloMemory() {}

    public static void main(String[] arguments) throws Exception {
        Duration timeout = Duration.ofSeconds(10);
        Deployment deployment =
                Deployment.builder("hello").servers(1).clients(0).build();
        try (Context context = Context.open();
                Coordinator coordinator = Coordinator.listen(context, 0)) {
            ControlPlane plane =
                    Coordinator.at(context, "127.0.0.1", coordinator.address().getPort());
            try (MemoryNode node = MemoryNode.join(context, deployment, 0, plane);
                    Lane lane = node.openLane(0)) {
                lane.awaitConnected(timeout);
                node.region().setString(8192, "Hello, RDMA");

                Set<Long> completed = new HashSet<>();
                LaneHandler handler = new LaneHandler() {
                    @Override
                    public void onCompleted(int from, long id) {
                        completed.add(id);
                    }
                };
                MemorySegment buffer = node.allocateBuffer(4096);
                lane.tryRead(1, buffer, 0, 4096, GlobalAddress.of(0, 8192)); // False while the lane is full.
                while (!completed.contains(1L)) lane.await(handler, 16, timeout); // Any event ends a wait.
                System.out.println(buffer.getString(0));
            }
        }
    }
}
