package io.verbena.faults;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.LaneOptions;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.OperationFailure;
import io.verbena.memory.Signaling;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Writes one payload after the other into the first half of the peer's region, each with an immediate. */
final class MemoryEnd extends ConnectionEnd implements LaneHandler {
    private final MemoryNode node;
    private final MemorySegment outgoing;
    private final Lane lane;

    private long written;

    private MemoryEnd(Testbed bed, MemoryNode node) {
        super(node.context());
        this.node = node;
        outgoing = node.region().asSlice(node.region().byteSize() / 2);
        lane = node.openLane(
                0,
                LaneOptions.builder()
                        .nodes(List.of(1 - node.id()))
                        .sendDepth(8)
                        .receiveDepth(8)
                        .build());
        keepPolling(bed, () -> lane.poll(this, 16), lane::join);
    }

    static List<ConnectionEnd> connect(Testbed bed) {
        Context host = bed.newContext();
        int port = Coordinator.listen(host, 0).address().getPort();
        Deployment deployment =
                Deployment.builder("faults").servers(2).clients(0).build();
        List<CompletableFuture<MemoryNode>> nodes = new ArrayList<>();
        for (int id = 0; id < 2; id++) {
            Context context = bed.newContext();
            ControlPlane plane = Coordinator.at(context, bed.addressOf(host).getHostAddress(), port);
            // On a real NIC, the two nodes share this process's limit.
            long lockedBytes = bed.deviceOf(context).limit(Limit.LOCKED_BYTES) / (bed.simulation == null ? 2 : 1);
            nodes.add(MemoryNode.joinAsync(
                    context,
                    deployment,
                    id,
                    plane,
                    NodeOptions.builder()
                            .regionBytes(Math.min(NodeOptions.defaults().regionBytes(), lockedBytes / 4 * 3))
                            .joinTimeout(Testbed.PATIENCE)
                            .build()));
        }
        var _ = CompletableFuture.allOf(nodes.getFirst(), nodes.getLast()).whenComplete((_, _) -> bed.poller.wakeup());
        bed.until(() -> nodes.stream().allMatch(CompletableFuture::isDone));
        return nodes.stream()
                .<ConnectionEnd>map(node -> new MemoryEnd(bed, node.join()))
                .toList();
    }

    @Override
    boolean offer(ByteBuffer bytes) {
        int length = bytes.remaining();
        MemorySegment.copy(MemorySegment.ofBuffer(bytes), 0, outgoing, written, length);
        if (!count(lane.tryWriteWithImmediate(
                0, outgoing, written, length, GlobalAddress.of(1 - node.id(), written), 0, Signaling.SIGNALED)))
            return false;
        written += length;
        return true;
    }

    @Override
    ChosenPath path() {
        return node.path();
    }

    @Override
    void connectTo(Testbed bed, ConnectionEnd far) {
        var _ = lane.rebuildAsync(1 - node.id(), Testbed.PATIENCE);
    }

    /** Closing a lane returns when its operations have ended, and reports no results for them. */
    @Override
    void close() {
        stopPolling.run();
        lane.close();
        pending = 0;
        onEnded(false);
    }

    @Override
    void abort() {
        node.abort();
    }

    @Override
    public void onConnected(int other, long generation) {
        isConnected = true;
    }

    @Override
    public void onImmediate(int from, int value, long length) {
        arrived.writeBytes(node.region().asSlice(arrived.size(), length).toArray(JAVA_BYTE));
    }

    @Override
    public void onCompleted(int to, long id) {
        onResult(true);
    }

    @Override
    public void onFailed(OperationFailure failure) {
        onResult(false);
    }

    @Override
    public void onBroken(int other, RdmaException cause) {
        onEnded(true);
    }
}
