package io.verbena.memory;

import static io.verbena.memory.Outcome.DONE;
import static io.verbena.memory.Outcome.PENDING;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Operations that end within the call on {@code shm}: their limits, their cost, and their races with other threads. */
class DirectOperationsTest {
    private final Testbed bed = new Testbed(Testbed.Kind.SHM);
    private final Cluster cluster = new Cluster(bed, Cluster.deployment(1, 1).build());
    private User server;
    private User client;
    private Lane lane;

    private void connect(NodeOptions.Builder serverOptions, ContextOptions.Builder clientOptions) {
        List<User> users = cluster.connect(
                cluster.joinAll(id -> id == 0
                        ? cluster.start(bed.newContext(), cluster.deployment, id, serverOptions)
                        : cluster.start(bed.newContext(clientOptions), cluster.deployment, id, Cluster.options())),
                LaneOptions.builder());
        server = users.get(0);
        client = users.get(1);
        lane = client.lane;
    }

    private void connect(NodeOptions.Builder serverOptions) {
        connect(serverOptions, Testbed.options());
        client.awaitDirectAccess(GlobalAddress.of(0, server.node.options().baseOffset()));
    }

    @AfterEach
    void close() {
        cluster.close();
    }

    @Test
    void offsetsCountFromTheOwnersBase() {
        connect(Cluster.options().baseOffset(1L << 40));
        byte[] bytes = client.fill(0, 24, 1);

        assertThat(lane.put(1, client.region, 0, 24, server.at((1L << 40) + 8))).isEqualTo(DONE);
        assertThat(lane.fetchAndAdd(2, server.at(1L << 40), 3)).isEqualTo(DONE);

        assertThat(server.bytes(8, 24)).isEqualTo(bytes);
        assertThat(server.region.get(JAVA_LONG, 0)).isEqualTo(3);
    }

    @Test
    void memoryThatTheOwnerBringsIsServedByTheOwner() {
        connect(Cluster.options().region(Arena.ofAuto().allocate(8192, 8)), Testbed.options());

        for (int i = 0; i < 100; i++) {
            assertThat(lane.fetchAndAdd(i, server.at(0), 1)).isEqualTo(PENDING);
            client.expect(new User.Atomic(0, i, i));
        }
    }

    @Test
    void aVeryLongPutIsPendingAndALaterPutDoesNotPassIt() {
        int length = 40 << 20;
        connect(Cluster.options().regionBytes(length));
        MemorySegment source = client.node.allocateBuffer(length).fill((byte) 1);
        client.region.set(JAVA_BYTE, 0, (byte) 2);

        assertThat(lane.put(1, source, 0, length, server.at(0))).isEqualTo(PENDING);
        Outcome later = lane.put(2, client.region, 0, 1, server.at(length - 1));

        client.expect(new User.Completed(0, 1));
        if (later != DONE) client.expect(new User.Completed(0, 2));
        assertThat(server.bytes(length - 2, 2)).containsExactly(1, 2);
    }

    @Test
    void operationsAreDoneAgainAlthoughNobodyPollsForAnEarlierOne() {
        connect(Cluster.options());
        lane.tryWrite(1, client.region, 0, 8, server.at(0));

        assertThat(lane.get(2, client.region, 0, 8, server.at(0))).isEqualTo(DONE);

        client.expect(new User.Completed(0, 1));
    }

    @Test
    void theWireTraceHasOperationsThatWereDone(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("trace");
        connect(Cluster.options(), Testbed.options().trace(file));
        client.awaitDirectAccess(server.at(0));

        assertThat(lane.put(1, client.region, 0, 77, server.at(0))).isEqualTo(DONE);
        assertThat(lane.compareAndSwap(2, server.at(0), 0, 1)).isEqualTo(DONE);
        client.node.context().close();

        assertThat(Files.readAllLines(file))
                .filteredOn(line -> !line.contains("\"read\""))
                .map(line -> line.substring(line.indexOf("\"op\"")))
                .containsExactly(
                        "\"op\":\"write\",\"self\":1,\"node\":0,\"bytes\":77}",
                        "\"op\":\"compare_and_swap\",\"self\":1,\"node\":0,\"bytes\":8}");
    }

    @Test
    void anOperationThatIsDoneAllocatesNothing() {
        connect(Cluster.options());
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long done = lane.counters().get("operations.done_in_call");
        long allocated = Long.MAX_VALUE;

        // Linking and compiling allocate, so the steady state is the best of several laps.
        for (int lap = 0; lap < 20 && allocated > 0; lap++, done += 3 * 5000) {
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int i = 0; i < 5000; i++) {
                lane.put(1, client.region, 0, 4096, server.at(8));
                lane.get(2, client.region, 0, 8, server.at(8));
                lane.fetchAndAdd(3, server.at(0), 1);
                lane.oldValue();
            }
            allocated = threads.getCurrentThreadAllocatedBytes() - before;
        }

        assertThat(allocated).isZero();
        assertThat(lane.counters().get("operations.done_in_call")).isEqualTo(done);
    }

    @Test
    void nothingIsDoneOnceTheOwnersProcessIsKnownToBeDead() throws Exception {
        try (ChildProcess owner = ChildProcess.java(CountingProcess.class, "shm", "" + cluster.port())) {
            User reader = cluster.connect(List.of(cluster.await(cluster.start(0))), LaneOptions.builder())
                    .getFirst();
            long address = GlobalAddress.of(1, 0);
            reader.awaitDirectAccess(address);

            owner.kill();
            reader.expect(new User.Broken(1));

            assertThat(reader.lane.get(7, reader.region, 0, 8, address)).isEqualTo(PENDING);
            assertThat(reader.failure().id()).isEqualTo(7);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"buffer", "lane", "node", "context", "owner"})
    void freeingMemoryUnderAThreadThatCopiesEndsItsOperationsAndNotTheProcess(String what) throws Exception {
        connect(Cluster.options());
        client.stopPolling();
        server.stopPolling();
        MemorySegment buffer = client.node.allocateBuffer(32 << 10);
        long address = server.at(0);
        CompletableFuture<Object> end = repeatWhileDone(() -> lane.get(1, buffer, 0, buffer.byteSize(), address));

        switch (what) {
            case "buffer" -> client.node.release(buffer);
            case "lane" -> lane.abort();
            case "node" -> client.node.abort();
            case "context" -> client.node.context().abort();
            default -> server.node.abort();
        }

        assertThat(cluster.await(end))
                .isInstanceOfAny(Outcome.class, IllegalStateException.class, IllegalArgumentException.class);
        client.node.abort();
    }

    @Test
    void noPutLandsAfterAnotherThreadHasClosedTheLane() throws Exception {
        connect(Cluster.options());
        client.stopPolling();
        CompletableFuture<Object> end = repeatWhileDone(() -> {
            client.region.set(JAVA_LONG, 0, client.region.get(JAVA_LONG, 0) + 1);
            return lane.put(1, client.region, 0, 8, server.at(0));
        });

        lane.close();
        long last = server.region.get(JAVA_LONG, 0);

        assertThat(cluster.await(end)).isInstanceOf(IllegalStateException.class);
        assertThat(server.region.get(JAVA_LONG, 0)).isEqualTo(last);
    }

    @Test
    void aThreadThatOnlyCopiesDoesNotKeepItsDeviceFromAnswering() throws Exception {
        connect(Cluster.options().regionBytes(8 << 20));
        client.stopPolling();
        MemorySegment buffer = client.node.allocateBuffer(8 << 20);
        CompletableFuture<Object> end = repeatWhileDone(() -> lane.get(1, buffer, 0, 8 << 20, server.at(0)));

        for (int i = 0; i < 10; i++) {
            server.lane.tryDoorbell(i, 1, i, Signaling.SIGNALED);
            server.expect(new User.Completed(1, i));
        }

        assertThat(end).isNotDone();
        lane.abort();
        cluster.await(end);
    }

    /** Returns once another thread is repeating the call. The future has the first other outcome, or the exception. */
    private static CompletableFuture<Object> repeatWhileDone(Supplier<Outcome> call) throws InterruptedException {
        var end = new CompletableFuture<Object>();
        var running = new CountDownLatch(500);
        Thread.ofPlatform().daemon().start(() -> {
            try {
                Outcome outcome;
                while ((outcome = call.get()) == DONE) running.countDown();
                end.complete(outcome);
            } catch (RuntimeException failure) {
                end.complete(failure);
            }
            while (running.getCount() > 0) running.countDown();
        });
        running.await();
        assertThat(end).isNotDone();
        return end;
    }
}
