package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
import io.verbena.cli.perf.TestPlan.Layer;
import io.verbena.cli.support.CommandFailure;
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
import io.verbena.memory.Outcome;
import io.verbena.memory.Signaling;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The {@code get}, {@code put} and {@code fetch-add} tests. Each node's region holds a row of receive slots, and then a
 * row of send slots. The server hosts the coordinator.
 *
 * <p>Like {@code ucx_perftest}, a test repeats one operation on one slot at each end, and touches no data in between.
 * With {@code verify}, and in a ping-pong, each operation has a slot and a payload of its own.
 */
final class RemoteMemoryWorkload implements TransportWorkload, LaneHandler {
    private static final int POLL_LIMIT = 64;
    private static final int SPINS_PER_POLL = 16;
    private static final long END_OF_ROUND = 0;

    private final TestPlan plan;
    private final PayloadPattern payload;
    private final SpinTimeout spinTimeout;
    private final long size;
    private final long stride;
    private final int window;
    private final int signalMask;
    private final long sendOffset;
    private final int peer;
    private final long peerBase;
    private final Layer layer;
    private final boolean isOneAtATime;
    private final @Nullable Coordinator coordinator;
    private final MemoryNode node;
    private final MemorySegment memory;
    private final Lane lane;

    private long nextPosted = 1;
    private long nextCompleted = 1;
    private boolean hasRoundEnded;

    RemoteMemoryWorkload(TestPlan plan, Context context, ControlConnection control, boolean isClient) {
        this.plan = plan;
        size = plan.size();
        payload = new PayloadPattern(size, plan.verify());
        spinTimeout = new SpinTimeout(control, size);
        stride = (size + Long.BYTES - 1) & -Long.BYTES;
        window = VerbsWorkload.windowFor(plan, Long.MAX_VALUE);
        signalMask = Math.max(1, window / 4) - 1;
        sendOffset = window * stride;
        peer = isClient ? 0 : 1;
        peerBase = GlobalAddress.of(peer, 0);
        layer = plan.test().layer();
        isOneAtATime = plan.test().measure() == TestPlan.Measure.LAT;

        Socket socket = control.socket;
        coordinator = isClient ? null : Coordinator.listen(context, new InetSocketAddress(socket.getLocalAddress(), 0));
        if (coordinator != null)
            control.sendText(Integer.toString(coordinator.address().getPort()));
        int port = coordinator != null ? coordinator.address().getPort() : Integer.parseInt(control.receiveText());
        ControlPlane plane = Coordinator.at(
                context, (isClient ? socket.getInetAddress() : socket.getLocalAddress()).getHostAddress(), port);
        try {
            node = MemoryNode.join(
                    context,
                    Deployment.builder("perf").build(),
                    1 - peer,
                    plane,
                    NodeOptions.builder().regionBytes(2 * sendOffset).build());
            memory = node.region();
            for (int slot = 0; slot < window; slot++) payload.write(memory, sendOffset + slotOf(slot), slot);
            lane = node.openLane(
                    0,
                    LaneOptions.builder().nodes(List.of(peer)).sendDepth(window).build());
            lane.awaitConnected(control.timeout.duration());
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new CommandFailure("Interrupted while connecting.", interrupted);
        }
    }

    @Override
    public ChosenPath path() {
        return node.path();
    }

    private long slotOf(long sequence) {
        return (sequence & (window - 1)) * stride;
    }

    @Override
    public long maxOperationsPerRound() {
        return plan.verify() && layer == Layer.PUT && !plan.test().isPingPong() ? window : Long.MAX_VALUE;
    }

    @Override
    public void runClient(long operations) {
        if (plan.test().isPingPong()) {
            for (long i = 0; i < operations; i++) {
                startInNextSlot(0, false);
                awaitMessage(nextPosted - 1);
            }
        } else if (plan.verify()) {
            for (long left = operations; left > 0; left--)
                startInNextSlot(slotOf(nextPosted), isOneAtATime || left == 1);
        } else {
            repeatInFirstSlot(operations);
        }
    }

    private void repeatInFirstSlot(long operations) {
        long first = nextPosted;
        long last = first + operations - 1;
        nextPosted = last + 1;
        prepare(last, 0);
        for (long sequence = first; sequence <= last; sequence++) {
            boolean isAwaited = isOneAtATime || sequence == last;
            if (!start(sequence, 0, 0, isAwaited) && isAwaited) awaitCompletion(sequence);
        }
        if (layer == Layer.GET) payload.check(memory, 0, 0);
    }

    private void startInNextSlot(long remoteSlot, boolean isAwaited) {
        awaitCompletion(nextPosted - window);
        long sequence = nextPosted++;
        prepare(sequence, slotOf(sequence));
        if (start(sequence, slotOf(sequence), remoteSlot, isAwaited)) completeUpTo(sequence);
        else if (isAwaited) awaitCompletion(sequence);
    }

    /** Writes a put's payload, or overwrites the previous get's result so that only a new get passes the check. */
    private void prepare(long sequence, long slot) {
        if (layer == Layer.PUT) payload.write(memory, sendOffset + slot, sequence);
        else if (layer == Layer.GET) payload.write(memory, slot, ~(slot / stride));
    }

    /** Returns true if the operation has ended within the call. */
    private boolean start(long sequence, long slot, long remoteSlot, boolean isAwaited) {
        Signaling signaling = isAwaited || (sequence & signalMask) == 0 ? Signaling.SIGNALED : Signaling.UNSIGNALED;
        while (true) {
            Outcome outcome;
            if (layer == Layer.GET) {
                outcome = lane.get(sequence, memory, slot, size, peerBase + sendOffset + remoteSlot, signaling);
            } else if (layer == Layer.PUT) {
                outcome = lane.put(sequence, memory, sendOffset + slot, size, peerBase + remoteSlot, signaling);
            } else {
                outcome = lane.fetchAndAdd(sequence, peerBase, 1, signaling);
                if (outcome == Outcome.DONE) checkOldValue(sequence, lane.oldValue());
            }
            if (outcome != Outcome.FULL) return outcome == Outcome.DONE;
            poll();
        }
    }

    private void awaitCompletion(long sequence) {
        while (nextCompleted <= sequence) poll();
    }

    private void completeUpTo(long sequence) {
        if (layer == Layer.GET && plan.verify()) {
            for (long read = nextCompleted; read <= sequence; read++)
                payload.check(memory, slotOf(read), read & (window - 1));
        }
        nextCompleted = Math.max(nextCompleted, sequence + 1);
    }

    private static void checkOldValue(long sequence, long oldValue) {
        if (oldValue == sequence - 1) return;
        throw new CommandFailure("Addition %d found the count %d. The device or Verbena is at fault; please report it."
                .formatted(sequence, oldValue));
    }

    private void awaitMessage(long sequence) {
        for (int spins = 0; memory.get(JAVA_BYTE, size - 1) != (byte) sequence; spins++) {
            VarHandle.acquireFence();
            if (spins % SPINS_PER_POLL == 0) poll();
        }
        VarHandle.acquireFence();
        spinTimeout.onProgress();
        payload.check(memory, 0, sequence);
    }

    @Override
    public void endRound() {
        if (plan.test().isPingPong()) {
            while (!lane.tryWrite(END_OF_ROUND, memory, 0, 0, peerBase)) poll();
        } else {
            while (!lane.tryDoorbell(END_OF_ROUND, peer, 0, Signaling.SIGNALED)) poll();
        }
        awaitEndOfRound();
    }

    @Override
    public void runServer(long operations) {
        if (plan.test().isPingPong()) {
            for (long i = 0; i < operations; i++) {
                awaitMessage(nextPosted);
                startInNextSlot(0, false);
            }
            endRound();
            return;
        }
        awaitEndOfRound();
        nextPosted += operations;
        if (layer != Layer.PUT) return;
        if (plan.verify()) {
            for (long put = nextPosted - operations; put < nextPosted; put++) payload.check(memory, slotOf(put), put);
        } else {
            payload.check(memory, 0, nextPosted - 1);
        }
    }

    private void awaitEndOfRound() {
        while (!hasRoundEnded) {
            poll();
            Thread.onSpinWait();
        }
        hasRoundEnded = false;
    }

    private void poll() {
        if (lane.poll(this, POLL_LIMIT) > 0) spinTimeout.onProgress();
        else spinTimeout.onIdle();
    }

    @Override
    public void onCompleted(int from, long sequence) {
        if (sequence == END_OF_ROUND) hasRoundEnded = true;
        completeUpTo(sequence);
    }

    @Override
    public void onAtomic(int from, long sequence, long oldValue) {
        checkOldValue(sequence, oldValue);
        completeUpTo(sequence);
    }

    @Override
    public void onImmediate(int from, int value, long length) {
        hasRoundEnded = true;
    }

    @Override
    public void onFailed(OperationFailure failure) {
        onBroken(failure.node(), failure);
    }

    @Override
    public void onBroken(int from, RdmaException cause) {
        throw new CommandFailure("The connection to the peer broke. " + cause.getMessage(), cause);
    }

    /** Aborts, because the peer has already checked every round. */
    @Override
    public void close() {
        node.abort();
        if (coordinator != null) coordinator.close();
    }
}
