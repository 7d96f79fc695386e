package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Fabric;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** How {@code auto} settles, on real devices. */
class DeviceNegotiationTest {
    private final Testbed bed = new Testbed(Testbed.Kind.SHM);
    private final Cluster cluster = new Cluster(bed, Cluster.deployment(1, 2).build());
    private final List<Context> contexts = new ArrayList<>();

    @AfterEach
    void close() {
        contexts.forEach(Context::close);
        cluster.close();
    }

    private CompletableFuture<MemoryNode> start(int id, String device, NodeOptions.Builder options) {
        contexts.add(Context.open(Testbed.options().device(device).build()));
        return cluster.start(contexts.getLast(), cluster.deployment, id, options);
    }

    @Test
    void nodesOfOneHostTakeShmAndALateOneFollowsThem() {
        List<MemoryNode> nodes = cluster.joinAll(id -> start(id, "auto", Cluster.options()));
        assertThat(nodes).allMatch(node -> node.path().toString().equals("shm"));

        nodes.getFirst().close();
        assertThatThrownBy(() -> cluster.await(start(0, "udp", Cluster.options())))
                .hasMessageContainingAll("device is shm", "only [udp]");
        assertThat(cluster.await(start(0, "auto", Cluster.options())).path().device())
                .isEqualTo("shm");
    }

    @Test
    void oneNodeWithoutShmTakesAllToUdp() {
        List<MemoryNode> nodes =
                cluster.joinAll(id -> start(id, "auto", Cluster.options().fabric(id == 2 ? Fabric.ROCE_V2 : null)));

        assertThat(nodes)
                .allMatch(node -> node.path().device().startsWith("udp")
                        && node.path().passedOver().getFirst().startsWith("shm: "));
        List<User> users = cluster.connect(nodes, LaneOptions.builder());
        users.get(1).lane.tryDoorbell(1, 0, 5, Signaling.UNSIGNALED);
        users.getFirst().expect(new User.Immediate(1, 5, 0));
    }

    @Test
    void nodesWithNoDeviceInCommonAreToldSo() {
        List<CompletableFuture<MemoryNode>> nodes = List.of(
                start(0, "shm", Cluster.options()),
                start(1, "udp", Cluster.options()),
                start(2, "auto", Cluster.options()));

        assertThatThrownBy(() -> cluster.await(CompletableFuture.anyOf(nodes.toArray(CompletableFuture[]::new))))
                .hasMessageContaining("no kind of device in common");
    }

    @Test
    void busyVirtualThreadsDoNotHoldUpARebuild() throws InterruptedException {
        Lane lane = cluster.connect(cluster.joinAll(id -> start(id, "shm", Cluster.options())), LaneOptions.builder())
                .getLast()
                .lane;
        var isOver = new AtomicBoolean();
        try {
            for (int i = 0; i < Runtime.getRuntime().availableProcessors(); i++)
                Thread.startVirtualThread(() -> {
                    while (!isOver.get()) Thread.onSpinWait();
                });
            lane.abort(0);
            assertThat(lane.rebuild(0, Testbed.PATIENCE)).isEqualTo(2);
        } finally {
            isOver.set(true);
        }
    }
}
