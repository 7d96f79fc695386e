package io.verbena.examples;

import io.verbena.base.Access;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.time.Duration;

/** Reads a greeting out of another queue pair's memory, while that queue pair's owner does nothing. */
final class HelloVerbs {
    public static void main(String[] arguments) throws InterruptedException {
        try (Device device = Device.open("shm")) {
            ProtectionDomain domain = device.newDomain();
            CompletionQueue completions = device.newCompletionQueue(256);
            RcQueuePair client = domain.newRcQueuePair(completions, QueuePairOptions.defaults());
            RcQueuePair server = domain.newRcQueuePair(completions, QueuePairOptions.defaults());
            client.connect(server.address()); // Between processes, send address().toBytes().
            server.connect(client.address());

            Region greeting = domain.allocate(64, Access.REMOTE_READ);
            greeting.segment().setString(0, "Hello, RDMA");

            Region copy = domain.allocate(64, Access.LOCAL_WRITE);
            client.tryRead(1, copy, 0, 64, greeting.remote(), 0);
            if (completions.await(Completion::checkSuccess, 1, Duration.ofSeconds(5)) == 1) {
                System.out.println(copy.segment().getString(0));
            }
        }
    }
}
