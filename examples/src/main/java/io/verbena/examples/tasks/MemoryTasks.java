package io.verbena.examples.tasks;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.ReadBatch;
import io.verbena.memory.RemoteMemory;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.time.Duration;

/** What the manual does with remote memory. */
final class MemoryTasks {
    public static void main(String[] arguments) throws Exception {
        Duration timeout = Duration.ofSeconds(10);
        Deployment deployment = Deployment.builder("tasks").dynamicClients().build();
        try (Context context = Context.open();
                Coordinator coordinator = Coordinator.listen(context, 0)) {
            ControlPlane plane =
                    Coordinator.at(context, "127.0.0.1", coordinator.address().getPort());
            try (MemoryNode _ = MemoryNode.join(context, deployment, 0, plane);
                    MemoryNode client = MemoryNode.joinAsClient(context, deployment, plane)) {
                writeAndCount(client, timeout);
                readInPlace(client, timeout);
            }
        }
    }

    private static void writeAndCount(MemoryNode client, Duration timeout) throws InterruptedException {
        RemoteMemory memory = client.remoteMemory();
        long counter = GlobalAddress.of(0, 0); // This is offset 0 of server 0.
        long slots = GlobalAddress.of(0, 4096);

        long slot = memory.fetchAndAdd(counter, 1, timeout); // No other caller gets this number.
        memory.write(slots + 64 * slot, "mine".getBytes(UTF_8), timeout);
        System.out.println("slot " + slot);
    }

    private static void readInPlace(MemoryNode client, Duration timeout) throws InterruptedException {
        MemorySegment rows = client.allocateBuffer(128);
        ReadBatch batch = new ReadBatch()
                .add(rows, 0, 64, GlobalAddress.of(0, 8192)) // The target, its offset, the length, and the source.
                .add(rows, 64, 64, GlobalAddress.of(0, 4096));
        client.remoteMemory().read(batch, timeout);
        System.out.println(rows.getString(64));
    }
}
