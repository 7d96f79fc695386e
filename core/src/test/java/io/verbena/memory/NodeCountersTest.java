package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class NodeCountersTest {
    @Test
    void aClientReportsItsCountersOnTheThreadThatJoins() {
        var bed = new Testbed(Testbed.Kind.SHM);
        try (var cluster =
                new Cluster(bed, Cluster.deployment(1, 0).dynamicClients().build())) {
            cluster.await(cluster.start(0));
            Context context = bed.newContext();
            List<Thread> reporters = new CopyOnWriteArrayList<>();
            context.watchCounters((source, _) -> {
                if (source.equals("memory")) reporters.add(Thread.currentThread());
            });

            cluster.await(cluster.startClient(context));

            assertThat(reporters).isNotEmpty().containsOnly(Thread.currentThread());
        }
    }
}
