package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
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
 * The {@code get} and {@code put} tests, which mirror {@link OneSidedWorkload} and {@link WriteLatencyWorkload} step
 * for step. Each node's region holds a row of receive slots, and then a row of send slots. The server hosts the
 * coordinator.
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
    private final boolean isGet;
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
        isGet = plan.test().layer() == TestPlan.Layer.GET;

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
        return plan.verify() && !isGet && !plan.test().isPingPong() ? window : Long.MAX_VALUE;
    }

    @Override
    public void runClient(long operations) {
        if (plan.test().isPingPong()) {
            for (long i = 0; i < operations; i++) {
                post(false, 0);
                awaitMessage(nextPosted - 1);
            }
            return;
        }
        boolean oneAtATime = plan.test().measure() == TestPlan.Measure.LAT;
        for (long left = operations; left > 0; left--) {
            post(oneAtATime || left == 1, slotOf(nextPosted));
            if (oneAtATime || left == 1) while (nextCompleted < nextPosted) poll();
        }
    }

    private void post(boolean isAwaited, long remoteSlot) {
        while (nextPosted - nextCompleted == window) poll();
        long sequence = nextPosted++;
        long slot = slotOf(sequence);
        Signaling signaling = isAwaited || (sequence & signalMask) == 0 ? Signaling.SIGNALED : Signaling.UNSIGNALED;
        if (isGet) {
            // Overwrite the previous read's result, so that only a new read passes the check.
            if (plan.verify()) payload.write(memory, slot, -1 - sequence);
            else memory.set(JAVA_BYTE, slot + size - 1, (byte) ~(sequence & (window - 1)));
            while (!lane.tryRead(sequence, memory, slot, size, peerBase + sendOffset + remoteSlot, signaling)) poll();
        } else {
            payload.write(memory, sendOffset + slot, sequence);
            while (!lane.tryWrite(sequence, memory, sendOffset + slot, size, peerBase + remoteSlot, signaling)) poll();
        }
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
                post(false, 0);
            }
            endRound();
            return;
        }
        awaitEndOfRound();
        nextPosted += operations;
        for (long last = nextPosted - Math.min(operations, window); !isGet && last < nextPosted; last++)
            payload.check(memory, slotOf(last), last);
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
        for (; nextCompleted <= sequence; nextCompleted++) {
            if (isGet) payload.check(memory, slotOf(nextCompleted), nextCompleted & (window - 1));
        }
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
