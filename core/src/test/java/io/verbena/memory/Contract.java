package io.verbena.memory;

import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** The base of the suite that states what remote memory means: two servers and a client, all connected. */
@ParameterizedClass
@MethodSource("io.verbena.transport.Testbed$Kind#chosen")
abstract class Contract {
    static final int DEPTH = 16;

    @Parameter
    Testbed.Kind kind;

    Testbed bed;
    Cluster cluster;
    User server;
    User other;
    User client;

    @BeforeEach
    final void connect() {
        bed = new Testbed(kind);
        cluster = new Cluster(bed, Cluster.deployment(2, 1).build());
        List<User> users = cluster.connect(
                cluster.joinAll(this::start),
                LaneOptions.builder().sendDepth(DEPTH).receiveDepth(DEPTH));
        server = users.get(0);
        other = users.get(1);
        client = users.get(2);
    }

    final CompletableFuture<MemoryNode> start(int id) {
        Duration patience = Testbed.SHORT_TIMEOUT.multipliedBy(kind == Testbed.Kind.RXE ? 2 : 1);
        return cluster.start(
                bed.newContext(Testbed.options().peerTimeout(patience)), cluster.deployment, id, Cluster.options());
    }

    @AfterEach
    final void close() {
        cluster.close();
    }
}
