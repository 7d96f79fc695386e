package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Many threads on one handle. */
@Tag("race")
class RemoteMemoryThreadsTest {
    private static final int VIRTUAL_THREADS = 2000;
    private static final int PLATFORM_THREADS = 4;
    private static final int FUTURES = 1000;

    @Test
    void anErrorInTheHandleFailsItsNode() throws Exception {
        try (var cluster = new Cluster(
                new Testbed(Testbed.Kind.TCP),
                Cluster.deployment(1, 0).dynamicClients().build())) {
            cluster.await(cluster.start(0));
            MemoryNode client = cluster.await(cluster.startClient(cluster.bed.newContext()));
            RemoteCall<Long> failing = RemoteCall.transfer(
                    Operation.READ, GlobalAddress.of(0, 0), MemorySegment.ofArray(new byte[8]), Testbed.PATIENCE, _ -> {
                        throw new OutOfMemoryError("for the test");
                    });

            assertThatThrownBy(() -> client.remoteMemory().begin(failing).await())
                    .hasMessageContaining("for the test");
            cluster.eventually(() -> client.failure().isPresent());
            assertThat(client.failure().orElseThrow()).hasMessageContaining("for the test");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "UDP", "TCP"})
    void thousandsOfCallersShareTwoLanesAndEachGetsItsOwnResult(Testbed.Kind kind) throws Exception {
        try (var cluster = new Cluster(
                new Testbed(kind), Cluster.deployment(1, 0).dynamicClients().build())) {
            MemoryNode server = cluster.await(cluster.start(0));
            Context context = cluster.bed.newContext();
            RemoteMemory memory = MemoryNode.joinAsClient(
                            context,
                            cluster.deployment,
                            cluster.planeFor(context),
                            Cluster.options().sharedLanes(2).build())
                    .remoteMemory();
            Callable<Long> takeAndCheckASlot = () -> {
                long ticket = memory.fetchAndAdd(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE);
                byte[] own = "%016d".formatted(ticket).getBytes(UTF_8);
                long slot = GlobalAddress.of(0, 16 * (ticket + 1));
                memory.write(slot, own, Testbed.PATIENCE);
                assertThat(memory.read(slot, 16, Testbed.PATIENCE)).isEqualTo(own);
                return ticket;
            };
            List<Future<Long>> tickets = new ArrayList<>();
            try (ExecutorService virtual = Executors.newVirtualThreadPerTaskExecutor();
                    ExecutorService platform = Executors.newFixedThreadPool(PLATFORM_THREADS)) {
                for (int i = 0; i < VIRTUAL_THREADS; i++) tickets.add(virtual.submit(takeAndCheckASlot));
                for (int i = 0; i < FUTURES; i++) {
                    tickets.add(platform.submit(takeAndCheckASlot));
                    tickets.add(memory.fetchAndAddAsync(GlobalAddress.of(0, 0), 1, Testbed.PATIENCE));
                }
            }

            Set<Long> distinct = new HashSet<>();
            for (Future<Long> ticket : tickets) distinct.add(ticket.get());
            assertThat(distinct).hasSameSizeAs(tickets);
            assertThat(server.region().get(JAVA_LONG, 0)).isEqualTo(tickets.size());
            assertThat(server.counters().get("lanes.answered")).isEqualTo(2);
            Thread.currentThread().interrupt();
            assertThatThrownBy(takeAndCheckASlot::call).isInstanceOf(InterruptedException.class);
        }
    }
}
