package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.MemoryNode;
import io.verbena.transport.Context;
import java.time.Duration;

/** A server, and a client that reads the server's region. They share a process here, but need not. */
final class HelloMemory {
    public static void main(String[] arguments) throws Exception {
        Duration timeout = Duration.ofSeconds(10);
        Deployment deployment = Deployment.builder("hello").dynamicClients().build();
        try (Context context = Context.open();
                Coordinator coordinator = Coordinator.listen(context, 0)) {
            ControlPlane plane =
                    Coordinator.at(context, "127.0.0.1", coordinator.address().getPort());
            try (MemoryNode server = MemoryNode.join(context, deployment, 0, plane);
                    MemoryNode client = MemoryNode.joinAsClient(context, deployment, plane)) {
                server.region().setString(8192, "Hello, RDMA");

                byte[] bytes = client.remoteMemory().read(GlobalAddress.of(0, 8192), 11, timeout);
                System.out.println(new String(bytes, UTF_8));
            }
        }
    }
}
