package io.verbena.examples;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Access;
import io.verbena.sim.Simulation;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.time.Duration;

/** Tests a program on the verbs in 100 simulated faulty networks: each atomic must take effect exactly once. */
final class BadNetworks {
    public static void main(String[] arguments) {
        Simulation.check(100, simulation -> {
            ProtectionDomain near = simulation.newDevice().newDomain();
            ProtectionDomain far = simulation.newDevice().newDomain();
            CompletionQueue completions = near.device().newCompletionQueue(256);
            RcQueuePair client = near.newRcQueuePair(completions, QueuePairOptions.defaults());
            RcQueuePair server = far.newRcQueuePair(far.device().newCompletionQueue(256), QueuePairOptions.defaults());
            client.connect(server.address());
            server.connect(client.address());
            Region counter = far.allocate(8, Access.LOCAL_WRITE, Access.REMOTE_ATOMIC);
            Region old = near.allocate(8, Access.LOCAL_WRITE);

            simulation.unleashFaults(Duration.ofMillis(100), 0);
            for (int i = 0; i < 50; i++) {
                client.tryFetchAndAdd(i, old, 0, counter.remote(), 0, 1);
                completions.await(Completion::checkSuccess, 1, Duration.ofSeconds(10));
            }

            long count = counter.segment().get(JAVA_LONG, 0);
            if (count != 50) throw new AssertionError("The counter is " + count);
        });
        System.out.println("Every seed counted to 50");
    }
}
