package io.verbena.memory;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.provider.spi.FlightRecorderEvents;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A lane's state for one node, across all generations of their connection: whether operations are accepted, and which
 * breaks the user has been told of. Used under the lane's lock.
 */
final class RemoteNodeState {
    /** A device that has not flushed its queues within this time never will. */
    private static final long DRAIN_NANOS = SECONDS.toNanos(1);

    final int node;

    /** The index in {@link LaneState#peers}. */
    final int index;

    /** The node's id, for the trace. */
    final String label;

    final QueuePairConnector exchange;

    /** The connection while it accepts operations, or else null. */
    @Nullable
    LaneConnection open;

    /** The current connection, working or not. No other connection to this node has requests posted. */
    @Nullable
    LaneConnection connection;

    /** The generation of the last connection that worked, or 0. */
    volatile long generation;

    /** The region behind the last connection that worked. */
    volatile @Nullable RemoteRegionInfo region;

    volatile boolean isUp;

    /** Whether the user has aborted the last connection that worked, and so expects its operations to fail. */
    boolean isAborted;

    /** Whether the connection has stopped, and its operations have yet to get their events. */
    boolean isDraining;

    private final LaneState state;
    private boolean hadBeenUp;
    private long drainDeadline;

    String cause = "It has not connected yet. Call awaitConnected first.";

    // No operation is accepted until the user knows of every break, so that none silently follows a lost operation.
    private long breaks;
    private long breaksAcknowledged;

    RemoteNodeState(LaneState state, int node, int index) {
        this.state = state;
        this.node = node;
        this.index = index;
        this.label = Integer.toString(node);
        this.exchange = new QueuePairConnector(state, this);
    }

    void onUp(long newGeneration) {
        generation = newGeneration;
        region = Objects.requireNonNull(connection).region;
        isUp = true;
        isAborted = false;
        state.pending.addConnection(node, newGeneration);
        state.waiters.onConnected(this);
        FlightRecorderEvents.connected("memory", "node " + node, state.resources.adapter.toString(), List.of());
        update();
    }

    void update() {
        boolean takes = isUp
                && breaksAcknowledged == breaks
                && !state.isClosing
                && connection != null
                && !connection.isInMidOperation();
        open = takes ? connection : null;
    }

    void acknowledge(long breaksReported) {
        breaksAcknowledged = Math.max(breaksAcknowledged, Math.min(breaksReported, breaks));
        update();
    }

    void resume(MultiRequestOperation multiRequest) {
        if (!multiRequest.isUnderWay) return;
        multiRequest.proceed();
        update();
    }

    /** Stops the connection, if it is running. The background loop then drains it and reports the break. */
    void disconnect(String why) {
        LaneConnection running = connection;
        if (running == null || running.isStopped()) return;
        hadBeenUp = isUp;
        if (isUp) breaks++;
        stop(running, why);
        exchange.advanceSoon();
    }

    /** A connection that is still being probed reports no break, so nobody would rebuild it. It is probed again instead. */
    void abort() {
        isAborted = true;
        String why = "This node has aborted it.";
        if (!isUp && connection != null && !connection.isStopped()) connection.probe.fail(why);
        else disconnect(why);
    }

    /** Stops the connection of a closing lane, without reporting a break. */
    void stop() {
        LaneConnection running = connection;
        if (running == null || running.isStopped()) return;
        hadBeenUp = false;
        stop(running, "This end has closed it.");
    }

    private void stop(LaneConnection running, String why) {
        isUp = false;
        isDraining = true;
        open = null;
        cause = why;
        drainDeadline = state.resources.contextState.platform.nanoTime() + DRAIN_NANOS;
        running.stop();
    }

    /** Reports a break once the device has delivered the connection's last completions. Returns false until then. */
    boolean finishDraining() {
        LaneConnection stopped = connection;
        if (!isDraining || stopped == null) return true;
        state.pollCompletions();
        if (!stopped.isDrained() && state.resources.contextState.platform.nanoTime() - drainDeadline < 0) return false;
        cause = stopped.finish(cause);
        state.hasProgressed = true;
        if (hadBeenUp) {
            var broken = new RdmaException(
                    RdmaException.Kind.DISCONNECTED,
                    "Lane %d to node %d has broken. %s".formatted(state.number, node, cause));
            FlightRecorderEvents.failed("memory", "node " + node, broken);
            state.pending.addBreak(node, breaks, broken);
        }
        // This comes last, so that an attempt that runs out of memory is repeated.
        isDraining = false;
        return true;
    }

    /** Fails an operation that found no {@link #open} connection. Returns false if it should be pushed back instead. */
    boolean acceptAsFailed(Operation operation, long id) {
        if (isDraining || (isUp && breaksAcknowledged == breaks)) return false;
        String why = isUp
                ? "The lane has broken, and has been rebuilt. Poll to hear of it."
                : generation == 0 ? cause : "The lane is broken. " + cause;
        state.pending.addFailure(
                new OperationFailure(
                        node, id, operation, Status.WR_FLUSH_ERR, OperationFailure.Remedy.REBUILD_LANE, why),
                false);
        return true;
    }
}
