package io.verbena.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** A coordinator and the nodes of one deployment, each on a host of its own. */
final class Cluster implements AutoCloseable {

    final Testbed bed;
    final Deployment deployment;
    Coordinator coordinator;
    final Context coordinatorHost;
    private final ReservedPort port = new ReservedPort();
    private final InetSocketAddress address;

    Cluster(Testbed bed, Deployment deployment) {
        this.bed = bed;
        this.deployment = deployment;
        coordinatorHost = bed.newContext();
        coordinator = Coordinator.listen(
                coordinatorHost,
                new InetSocketAddress(bed.addressOf(coordinatorHost), bed.simulation == null ? port.number() : 0));
        address = coordinator.address();
    }

    static Deployment.Builder deployment(int servers, int clients) {
        return Deployment.builder("test").servers(servers).clients(clients);
    }

    static NodeOptions.Builder options() {
        return NodeOptions.builder().regionBytes(1 << 20).joinTimeout(Testbed.PATIENCE);
    }

    int port() {
        return address.getPort();
    }

    void restartCoordinator() {
        coordinator = Coordinator.listen(coordinatorHost, address);
    }

    ControlPlane planeFor(Context context) {
        return Coordinator.at(context, address.getAddress().getHostAddress(), port());
    }

    CompletableFuture<MemoryNode> start(int id) {
        return start(bed.newContext(), deployment, id, options());
    }

    CompletableFuture<MemoryNode> start(Context context, Deployment view, int id, NodeOptions.Builder options) {
        return MemoryNode.joinAsync(context, view, id, planeFor(context), options.build());
    }

    CompletableFuture<MemoryNode> startClient(Context context) {
        return MemoryNode.joinAsClientAsync(
                context, deployment, planeFor(context), options().build());
    }

    /** Waits for a condition that no poll of the testbed announces, such as a counter of a node's own thread. */
    void eventually(BooleanSupplier condition) {
        for (long deadline = bed.poller.nanoTime() + Testbed.PATIENCE.toNanos(); !condition.getAsBoolean(); ) {
            assertThat(bed.poller.nanoTime() - deadline)
                    .as("the condition held in time")
                    .isNegative();
            bed.pass(Duration.ofMillis(2));
        }
    }

    <T> T await(CompletableFuture<T> future) {
        var _ = future.whenComplete((_, _) -> bed.poller.wakeup());
        bed.until(future::isDone);
        if (future.isCompletedExceptionally()) throw NodeBootstrap.causeOf(future.exceptionNow());
        return future.join();
    }

    List<MemoryNode> joinAll(IntFunction<CompletableFuture<MemoryNode>> start) {
        return IntStream.range(0, deployment.nodes()).mapToObj(start).toList().stream()
                .map(this::await)
                .toList();
    }

    /** Opens lane 0 on each, and waits until all have heard that it works. */
    List<User> connect(List<MemoryNode> nodes, LaneOptions.Builder options) {
        List<User> users = nodes.stream()
                .map(node -> new User(bed, node, node.openLane(0, options.build())))
                .toList();
        bed.until(() -> users.stream()
                .allMatch(user -> user.events.size() == user.lane.nodes().size()));
        users.forEach(user -> user.events.clear());
        return users;
    }

    @Override
    public void close() {
        try (port) {
            bed.close();
        }
    }
}
