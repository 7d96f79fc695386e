package io.verbena.faults;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.OperationFailure;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.util.function.BooleanSupplier;

/** Reads back each write that has been acknowledged. Node 0 hosts the coordinator. */
final class MemoryLoad extends EchoLoad implements LaneHandler {
    private final Context context;
    private final int id;
    private final int port;
    private Lane lane;
    private MemorySegment buffer;
    private boolean isPending;
    private OperationFailure failure;

    MemoryLoad(Context context, int id, int port) {
        super("memory on " + context.options().device());
        this.context = context;
        this.id = id;
        this.port = port;
        if (id == 0) Coordinator.listen(context, port);
    }

    @Override
    void runConnection() throws InterruptedException {
        if (lane == null) {
            MemoryNode node = MemoryNode.join(
                    context,
                    Deployment.builder("soak").servers(2).clients(0).build(),
                    id,
                    Coordinator.at(context, "127.0.0.1", port));
            buffer = node.allocateBuffer(MAX_BYTES);
            lane = node.openLane(0);
            lane.awaitConnected(PATIENCE);
        }
        lane.rebuild(1 - id, PATIENCE);
        long target = GlobalAddress.of(1 - id, 4096);
        for (int index = 0; index < EXCHANGES_PER_CONNECTION; index++) {
            byte[] sent = payload(index);
            buffer.copyFrom(MemorySegment.ofArray(sent));
            run(() -> lane.tryWrite(0, buffer, 0, sent.length, target));
            buffer.fill((byte) 0);
            run(() -> lane.tryRead(0, buffer, 0, sent.length, target));
            check(sent, buffer.asSlice(0, sent.length).toArray(JAVA_BYTE));
        }
        Thread.sleep(10); // This load never blocks, and the other loads need the processors too.
    }

    private void run(BooleanSupplier operation) throws InterruptedException {
        failure = null;
        while (!operation.getAsBoolean()) lane.await(this, 16, PATIENCE);
        for (isPending = true; isPending; ) lane.await(this, 16, PATIENCE);
        if (failure != null) throw new RdmaException(RdmaException.Kind.DISCONNECTED, failure.getMessage());
    }

    @Override
    public void onCompleted(int node, long operation) {
        isPending = false;
    }

    @Override
    public void onFailed(OperationFailure cause) {
        failure = cause;
        isPending = false;
    }
}
