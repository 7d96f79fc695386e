package io.verbena.etcd;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.Signaling;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What every control plane does. Each test has a real server, which it may kill and start again. */
abstract class ControlPlaneContract {
    static final Duration TIMEOUT = Duration.ofSeconds(60);
    static final Duration BRIEFLY = Duration.ofMillis(300);
    static final byte[] NOTHING = {};

    @TempDir
    Path folder;

    final Deque<AutoCloseable> open = new ArrayDeque<>();
    final int port = closeLater(new ReservedPort()).number();
    ChildProcess server;

    abstract ChildProcess startServer() throws Exception;

    /** A class whose {@code main} gives {@link #hold} a control plane at the port in its first argument. */
    abstract Class<?> holder();

    abstract ControlPlane newPlane();

    /** Holds the id 1, which it asks for by name if {@code way} is {@code named}, and otherwise as any free id. */
    static void hold(ControlPlane plane, String way) throws IOException {
        ControlPlane.Claim claim =
                (way.equals("named") ? plane.claim(1, TIMEOUT) : plane.claimAny(1, 1, TIMEOUT)).join();
        claim.publish("name", new byte[] {1});
        var _ = claim.lost().thenAccept(cause -> System.out.println("lost " + cause.getMessage()));
        System.in.read();
    }

    final <T extends AutoCloseable> T closeLater(T resource) {
        open.push(resource);
        return resource;
    }

    @BeforeEach
    final void start() throws Exception {
        server = startServer();
    }

    @AfterEach
    final void stop() throws Exception {
        try (ChildProcess _ = server) {
            while (!open.isEmpty()) open.pop().close();
        }
    }

    final ControlPlane.Claim claim(int node) {
        return closeLater(newPlane().claim(node, TIMEOUT).join());
    }

    static byte[] next(ControlPlane.Claim reader, int node, byte... known) {
        return reader.await(node, "name", known, TIMEOUT).join().orElseThrow();
    }

    static void assertFails(Future<?> future, RdmaException.Kind kind, String words) {
        assertThatThrownBy(future::get)
                .cause()
                .hasMessageContaining(words)
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        failure -> assertThat(failure.kind()).isEqualTo(kind));
    }

    @Test
    void aRecordIsAwaitedBeforeOrAfterItIsPublishedAndUntilItChanges() {
        ControlPlane.Claim reader = claim(0);
        CompletableFuture<Optional<byte[]>> early = reader.await(1, "name", NOTHING, TIMEOUT);
        assertThat(reader.await(1, "name", NOTHING, BRIEFLY).join()).isEmpty();
        ControlPlane.Claim writer = claim(1);
        byte[] largest = new byte[ControlPlane.MAX_RECORD_BYTES];
        new Random(1).nextBytes(largest);

        writer.publish("name", largest);
        writer.publish("name/other", new byte[] {9});
        assertThat(early.join()).contains(largest);
        assertThat(next(claim(2), 1)).isEqualTo(largest);
        assertThat(reader.await(1, "name", largest, BRIEFLY).join()).isEmpty();
        writer.publish("name", new byte[] {2});
        assertThat(next(reader, 1, largest)).containsExactly(2);
        assertThat(reader.localAddress()).contains(InetAddress.getLoopbackAddress());
    }

    @Test
    void recordsNeverGoBackAndTheLastOfEachArrives() {
        ControlPlane.Claim reader = claim(0);
        ControlPlane.Claim writer = claim(1);
        for (int i = 0; i < 300; i++) writer.publish("many/" + i, new byte[] {(byte) i});
        Thread.startVirtualThread(() -> {
            for (byte value = 1; value <= 100; value++) {
                writer.publish("name", new byte[] {value});
                LockSupport.parkNanos(1_000_000);
            }
        });

        for (byte seen = 0; seen < 100; ) {
            byte value = next(reader, 1, seen)[0];
            assertThat(value).isGreaterThan(seen);
            seen = value;
        }
        assertThat(reader.await(1, "many/299", NOTHING, TIMEOUT).join()).contains(new byte[] {(byte) 299});
    }

    @Test
    void aWithdrawnRecordIsGoneUntilItIsPublishedAgain() {
        ControlPlane.Claim writer = claim(1);
        writer.publish("name", new byte[] {1});
        assertThat(next(writer, 1)).containsExactly(1);
        writer.withdraw("name");
        writer.publish("after", new byte[] {1});
        ControlPlane.Claim reader = claim(0);
        assertThat(reader.await(1, "after", NOTHING, TIMEOUT).join()).isPresent();

        assertThat(reader.await(1, "name", NOTHING, BRIEFLY).join()).isEmpty();
        writer.publish("name", new byte[] {2});
        assertThat(next(reader, 1)).containsExactly(2);
    }

    @Test
    void whatIsTooLargeOrBadlyNamedIsRefusedAtOnce() {
        ControlPlane.Claim claim = claim(0);
        assertThatThrownBy(() -> claim.publish("name", new byte[ControlPlane.MAX_RECORD_BYTES + 1]))
                .hasMessageContaining("4096");
        assertThatThrownBy(() -> claim.publish("name", NOTHING)).isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> claim.await(1, "No Name", NOTHING, TIMEOUT)).hasMessageContaining("No Name");
    }

    @Test
    void aLivingHolderKeepsItsIdAndOneThatClosesFreesItWithItsRecords() {
        ControlPlane.Claim first = claim(1);
        first.publish("name", new byte[] {1});
        CompletableFuture<Optional<byte[]>> unanswered = first.await(5, "name", NOTHING, TIMEOUT);
        assertFails(newPlane().claim(1, TIMEOUT), RdmaException.Kind.REFUSED, "held by a living node");
        assertThat(next(claim(0), 1)).containsExactly(1);

        first.close();
        assertFails(unanswered, RdmaException.Kind.DISCONNECTED, "closed");
        assertThat(claim(1).await(1, "name", NOTHING, BRIEFLY).join()).isEmpty();
        assertThat(first.lost()).isNotDone();
    }

    @ParameterizedTest
    @CsvSource({"named, an id of its own", "any, join again"})
    void aSuccessorSupersedesASilentHolderWhichLearnsOfItOnWaking(String way, String remedy) throws Exception {
        ControlPlane.Claim reader = claim(0);
        ChildProcess holder = closeLater(ChildProcess.java(holder(), "" + port, way));
        assertThat(next(reader, 1)).containsExactly(1);
        holder.pause();

        claim(1).publish("name", new byte[] {2});
        assertThat(next(reader, 1, (byte) 1)).containsExactly(2);
        holder.resume();
        assertThat(holder.awaitOutput("lost ")).contains("held by a living node", remedy);
        assertThat(next(claim(2), 1)).containsExactly(2);
    }

    @Test
    void claimsRecordsAndWaitsRideOutARestartOfTheServer() throws Exception {
        ControlPlane.Claim reader = claim(0);
        ControlPlane.Claim writer = claim(1);
        writer.publish("before", new byte[] {1});
        writer.publish("name", new byte[] {1});
        assertThat(next(reader, 1)).containsExactly(1);
        CompletableFuture<Optional<byte[]>> waiting = reader.await(1, "name", new byte[] {1}, TIMEOUT);

        server.kill();
        writer.publish("name", new byte[] {2});
        CompletableFuture<ControlPlane.Claim> newcomer = newPlane().claim(2, TIMEOUT);
        assertFails(newPlane().claim(3, BRIEFLY), RdmaException.Kind.TIMED_OUT, "gave no claim");
        assertThat(waiting).isNotDone();
        server = startServer();

        assertThat(waiting.join()).contains(new byte[] {2});
        assertThat(closeLater(newcomer.join())
                        .await(1, "before", NOTHING, TIMEOUT)
                        .join())
                .contains(new byte[] {1});
        assertFails(newPlane().claim(1, Duration.ofSeconds(3)), RdmaException.Kind.REFUSED, "held");
        assertThat(List.of(reader.lost(), writer.lost())).noneMatch(Future::isDone);
    }

    @Test
    void anyFreeIdIsClaimedAndAWatchHearsRecordsComeAndGo() throws Exception {
        ControlPlane plane = newPlane();
        ControlPlane.Claim first = closeLater(plane.claimAny(5, 2, TIMEOUT).join());
        ControlPlane.Claim reader = claim(0);
        first.publish("to/0/a", new byte[] {1});
        assertThat(reader.await(first.node(), "to/0/a", NOTHING, TIMEOUT).join())
                .isPresent();
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        reader.watch("to/0", (node, name, record) -> heard.add(node + " " + name + " " + record.length));
        assertThat(heard.take()).isEqualTo(first.node() + " to/0/a 1");

        ControlPlane.Claim second = closeLater(plane.claimAny(5, 2, TIMEOUT).join());
        assertThat(List.of(first.node(), second.node())).containsExactlyInAnyOrder(5, 6);
        assertFails(plane.claimAny(5, 2, TIMEOUT), RdmaException.Kind.EXHAUSTED, "All 2 ids");
        for (String elsewhere : List.of("to/01/a", "to/0/deeper/a", "to/0")) second.publish(elsewhere, new byte[] {1});
        second.publish("to/0/b", new byte[] {1, 2});
        assertThat(heard.take()).isEqualTo(second.node() + " to/0/b 2");
        second.withdraw("to/0/b");
        assertThat(heard.take()).isEqualTo(second.node() + " to/0/b 0");
        first.close();
        assertThat(heard.take()).isEqualTo(first.node() + " to/0/a 0");
        assertThat(closeLater(plane.claimAny(5, 2, TIMEOUT).join()).node()).isEqualTo(first.node());
    }

    @Test
    void dynamicClientsComeAndGoAcrossARestartOfTheServer() throws Exception {
        Context context = closeLater(Context.open(
                ContextOptions.builder(Map.of()).secret(Secret.of("open")).build()));
        Deployment deployment = Deployment.builder("contract").dynamicClients().build();
        ControlPlane plane = newPlane();
        MemoryNode owner = closeLater(MemoryNode.join(context, deployment, 0, plane));
        MemoryNode early = closeLater(MemoryNode.joinAsClient(context, deployment, plane));
        long word = GlobalAddress.of(0, 0);
        assertThat(early.remoteMemory().fetchAndAdd(word, 1, TIMEOUT)).isZero();

        server.kill();
        assertThat(early.remoteMemory().fetchAndAdd(word, 1, TIMEOUT)).isOne();
        server = startServer();
        NodeOptions patient =
                NodeOptions.builder().regionBytes(4096).joinTimeout(TIMEOUT).build();
        MemoryNode late = closeLater(MemoryNode.joinAsClient(context, deployment, plane, patient));
        assertThat(late.remoteMemory().fetchAndAdd(word, 1, TIMEOUT)).isEqualTo(2);

        late.close();
        early.close();
        while (owner.counters().get("lanes.answered") > 0) Thread.sleep(10);
        ControlPlane.Claim reader = claim(1025);
        for (MemoryNode gone : List.of(early, late)) {
            while (reader.await(0, "answer/-1/" + gone.id(), NOTHING, BRIEFLY)
                    .join()
                    .isPresent()) Thread.sleep(10);
        }
    }

    @Test
    void nodesJoinAndRebuildAcrossARestartOfTheServer() throws Exception {
        Context context =
                closeLater(Context.open(ContextOptions.builder(Map.of()).build()));
        Deployment deployment = Deployment.builder("contract").build();
        NodeOptions options =
                NodeOptions.builder().regionBytes(4096).joinTimeout(TIMEOUT).build();
        CompletableFuture<MemoryNode> joining = MemoryNode.joinAsync(context, deployment, 0, newPlane(), options);
        MemoryNode client = closeLater(MemoryNode.join(context, deployment, 1, newPlane(), options));
        MemoryNode owner = closeLater(joining.join());
        owner.openLane(0);
        Lane lane = client.openLane(0);
        lane.awaitConnected(TIMEOUT);

        server.kill();
        lane.tryFetchAndAdd(1, GlobalAddress.of(0, 0), 1, Signaling.SIGNALED);
        while (owner.region().get(JAVA_LONG, 0) == 0) lane.await(new LaneHandler() {}, 16, BRIEFLY);
        lane.abort(0);
        CompletableFuture<Long> rebuilt = lane.rebuildAsync(0, TIMEOUT);
        server = startServer();

        assertThat(List.of(rebuilt.join(), lane.rebuild(0, TIMEOUT))).containsOnly(2L);
        lane.tryFetchAndAdd(2, GlobalAddress.of(0, 0), 1, Signaling.UNSIGNALED);
        lane.close();
        assertThat(owner.region().get(JAVA_LONG, 0)).isEqualTo(2);
    }
}
