package io.verbena.memory;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.util.BiasedLock;
import java.lang.foreign.MemorySegment;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Validates a lane's operations and posts them to their connections. Used on the lane's thread. */
final class OperationSubmitter {
    /** Whether an operation has been pushed back, so that the user may be sleeping until there is room. */
    boolean wasRefused;

    long accepted;
    long done;
    long refused;
    long bytesAccepted;

    private final LaneState state;
    private final BiasedLock lock;
    private final @Nullable RemoteNodeState[] byNode;

    /**
     * The connections whose operations have all succeeded, so that a new one can bypass the send queue and stay in
     * order. Only the lane's thread posts operations, so an entry is read without the lock. A connection that has
     * stopped meanwhile declines the operation, because its queue pair is in ERROR.
     */
    private final @Nullable LaneConnection[] idleByNode;

    private final LocalBuffers.Finder sources;
    private final LocalBuffers.Finder targets;
    private final @Nullable WireTrace trace;
    private final String label;
    private final long maxBytes;
    private final boolean hasAtomics;
    private final boolean isReadOnly;
    private final RemoteRangeList single = new RemoteRangeList();
    private boolean hasOldValue;
    private long oldValue;

    OperationSubmitter(LaneState state) {
        NodeResources resources = state.resources;
        this.state = state;
        this.lock = state.lock;
        this.byNode = state.byNode;
        this.idleByNode = new LaneConnection[byNode.length];
        this.sources = resources.buffers.newFinder(false);
        this.targets = resources.buffers.newFinder(true);
        this.maxBytes = state.maxBytes;
        this.trace = resources.contextState.trace;
        this.label = Integer.toString(resources.membership.id());
        this.isReadOnly = !resources.membership.deployment().mayWrite(resources.membership.id());
        this.hasAtomics = resources.adapter.device.supports(Capability.ATOMICS);
    }

    RemoteNodeState peerOf(int node) {
        RemoteNodeState peer = node >= 0 && node < byNode.length ? byNode[node] : null;
        if (peer == null) throw unreached(node);
        return peer;
    }

    private IllegalArgumentException unreached(int node) {
        return new IllegalArgumentException("Lane %d does not reach node %d, only %s."
                .formatted(
                        state.number,
                        node,
                        state.peers.stream().map(peer -> peer.node).toList()));
    }

    /** Throws for an operation that the deployment or the kind of lane rules out. */
    void checkAllowed(Operation operation, int node) {
        if (state.isOneSided && (operation == Operation.WRITE_WITH_IMMEDIATE || operation == Operation.DOORBELL)) {
            throw new IllegalStateException(
                    "A one-sided lane carries no immediates, because nobody polls its other end. Use messaging, or a lane that two declared nodes both open.");
        }
        if (isReadOnly
                && operation != Operation.READ
                && operation != Operation.DOORBELL
                && node != state.resources.membership.id()) {
            throw new RdmaException(
                    RdmaException.Kind.REFUSED,
                    "Cannot %s at node %d: the clients of this deployment are read-only. Have a server do it, or turn readOnlyClients off on every node."
                            .formatted(operation.label, node));
        }
    }

    boolean transfer(
            Operation operation,
            long id,
            MemorySegment local,
            long offset,
            long length,
            long remote,
            int immediate,
            Signaling signaling) {
        RemoteNodeState peer = peerOf(GlobalAddress.node(remote));
        checkAllowed(operation, peer.node);
        LocalBuffers.Buffer buffer = (operation == Operation.READ ? targets : sources).find(local, offset, length);
        if (length > maxBytes) {
            single.clear().add(local, offset, length, 0);
            return multiRequest(operation, id, single, remote, immediate, signaling);
        }
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(peer);
            if (connection == null) return rejectOrFail(peer, operation, id);
            long at = connection.region.locate(GlobalAddress.offset(remote), length);
            connection.transfer(
                    operation,
                    id,
                    signaling == Signaling.SIGNALED,
                    buffer.region,
                    local.address() + offset - buffer.start,
                    length,
                    at,
                    immediate);
        } finally {
            lock.unlock(ticket);
        }
        return count(operation, peer, length);
    }

    /** The pieces' remote offsets are relative to {@code origin}. */
    boolean multiRequest(
            Operation operation, long id, RemoteRangeList pieces, long origin, int immediate, Signaling signaling) {
        RemoteNodeState peer = peerOf(GlobalAddress.node(origin));
        checkAllowed(operation, peer.node);
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(peer);
            if (connection == null) return rejectOrFail(peer, operation, id);
            MultiRequestOperation multiRequest = connection.multiRequest();
            multiRequest.load(pieces, GlobalAddress.offset(origin), operation == Operation.READ ? targets : sources);
            multiRequest.begin(operation, id, signaling == Signaling.SIGNALED, immediate);
            peer.resume(multiRequest);
        } finally {
            lock.unlock(ticket);
        }
        return count(operation, peer, pieces.bytes);
    }

    boolean doorbell(long id, int node, int value, Signaling signaling) {
        RemoteNodeState peer = peerOf(node);
        checkAllowed(Operation.DOORBELL, node);
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(peer);
            if (connection == null) return rejectOrFail(peer, Operation.DOORBELL, id);
            connection.transfer(Operation.DOORBELL, id, signaling == Signaling.SIGNALED, state.scratch, 0, 0, 0, value);
        } finally {
            lock.unlock(ticket);
        }
        return count(Operation.DOORBELL, peer, 0);
    }

    boolean atomic(Operation operation, long id, long remote, long operand, long expected, Signaling signaling) {
        RemoteNodeState peer = peerOf(GlobalAddress.node(remote));
        checkAllowed(operation, peer.node);
        if (!hasAtomics)
            throw new RdmaException(
                    RdmaException.Kind.UNSUPPORTED, state.resources.adapter + " has no atomics. Use another device.");
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(peer);
            if (connection == null) return rejectOrFail(peer, operation, id);
            connection.atomic(
                    operation,
                    id,
                    signaling == Signaling.SIGNALED,
                    connection.region.locate(GlobalAddress.offset(remote), Long.BYTES),
                    operand,
                    expected);
        } finally {
            lock.unlock(ticket);
        }
        return count(operation, peer, Long.BYTES);
    }

    /** Reads or writes within the call if that is possible, and otherwise posts the operation. */
    Outcome transferOrPost(
            Operation operation,
            long id,
            MemorySegment local,
            long offset,
            long length,
            long remote,
            Signaling signaling) {
        LaneConnection connection = idleConnection(GlobalAddress.node(remote));
        if (connection != null) {
            LocalBuffers.Buffer buffer = (operation == Operation.READ ? targets : sources).find(local, offset, length);
            if (connection.transferDirectly(
                    operation, buffer, local.address() + offset, length, GlobalAddress.offset(remote)))
                return countDone(operation, connection, length);
            if (forgetIfStopped(connection))
                return transferOrPost(operation, id, local, offset, length, remote, signaling);
        }
        return transfer(operation, id, local, offset, length, remote, 0, signaling) ? Outcome.PENDING : Outcome.FULL;
    }

    /** Like {@link #transferOrPost}. */
    Outcome atomicOrPost(Operation operation, long id, long remote, long operand, long expected, Signaling signaling) {
        hasOldValue = false;
        LaneConnection connection = idleConnection(GlobalAddress.node(remote));
        if (connection != null) {
            if (connection.atomicDirectly(operation, GlobalAddress.offset(remote), operand, expected)) {
                oldValue = connection.oldValue();
                hasOldValue = true;
                return countDone(operation, connection, Long.BYTES);
            }
            if (forgetIfStopped(connection)) return atomicOrPost(operation, id, remote, operand, expected, signaling);
        }
        return atomic(operation, id, remote, operand, expected, signaling) ? Outcome.PENDING : Outcome.FULL;
    }

    /** Whether an operation to that node has a chance of ending within its call. */
    boolean isDirect(int node) {
        return idleConnection(node) != null;
    }

    /** Reads or writes within the call, or returns false. It posts nothing. */
    boolean transferDirectly(Operation operation, MemorySegment local, long offset, long length, long remote) {
        LaneConnection connection = idleConnection(GlobalAddress.node(remote));
        if (connection == null) return false;
        LocalBuffers.Buffer buffer = (operation == Operation.READ ? targets : sources).find(local, offset, length);
        if (!connection.transferDirectly(
                operation, buffer, local.address() + offset, length, GlobalAddress.offset(remote))) return false;
        countDone(operation, connection, length);
        return true;
    }

    /** Like {@link #transferDirectly}. Returns the old value. */
    OptionalLong atomicDirectly(Operation operation, long remote, long operand, long expected) {
        LaneConnection connection = idleConnection(GlobalAddress.node(remote));
        if (connection == null
                || !connection.atomicDirectly(operation, GlobalAddress.offset(remote), operand, expected))
            return OptionalLong.empty();
        countDone(operation, connection, Long.BYTES);
        return OptionalLong.of(connection.oldValue());
    }

    /** Whether these bytes can be the local end of the operation. */
    boolean isRegistered(Operation operation, MemorySegment local, long offset, long length) {
        return (operation == Operation.READ ? targets : sources).holds(local, offset, length);
    }

    long oldValue() {
        if (hasOldValue) return oldValue;
        throw new IllegalStateException("This lane's last fetchAndAdd or compareAndSwap did not answer DONE."
                + " Check its Outcome: the old value of a PENDING atomic comes to LaneHandler.onAtomic.");
    }

    /** Returns the connection if an operation may bypass its send queue, or else null. */
    private @Nullable LaneConnection idleConnection(int node) {
        LaneConnection connection = node < idleByNode.length ? idleByNode[node] : null;
        return connection != null ? connection : findIdleConnection(peerOf(node));
    }

    private @Nullable LaneConnection findIdleConnection(RemoteNodeState peer) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = peer.open;
            if (connection == null || !connection.hasDirectAccess()) return null;
            // Without this poll, one pending operation would make all later ones pending until the user polls.
            if (connection.hasUnconfirmed()) state.pollCompletions();
            if (connection.isStopped() || connection.hasUnconfirmed()) return null;
            idleByNode[peer.node] = connection;
            return connection;
        } finally {
            lock.unlock(ticket);
        }
    }

    /** Returns true if the connection has stopped, in which case its successor may take the operation. */
    private boolean forgetIfStopped(LaneConnection connection) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (connection.isStopped()) idleByNode[connection.peer.node] = null;
            return connection.isStopped();
        } finally {
            lock.unlock(ticket);
        }
    }

    /** Returns the connection if it has room for a request, or else null. */
    private @Nullable LaneConnection admit(RemoteNodeState peer) {
        idleByNode[peer.node] = null;
        LaneConnection connection = peer.open;
        return connection != null && connection.hasRoom() ? connection : admitSlowly(peer);
    }

    /**
     * Polls for completions when the send queue is full, so that unsignalled work flows although the user never polls.
     */
    private @Nullable LaneConnection admitSlowly(RemoteNodeState peer) {
        if (state.isClosing) throw new IllegalStateException("This lane is closed.");
        if (peer.open == null || !peer.open.refreshRoom()) state.pollCompletions();
        LaneConnection connection = peer.open;
        return connection != null && connection.refreshRoom() ? connection : null;
    }

    private boolean rejectOrFail(RemoteNodeState peer, Operation operation, long id) {
        if (state.pending.size() < state.maxPending && peer.acceptAsFailed(operation, id)) {
            accepted++;
            return true;
        }
        refused++;
        wasRefused = true;
        state.hasProgressed = false;
        return false;
    }

    private Outcome countDone(Operation operation, LaneConnection connection, long bytes) {
        done++;
        count(operation, connection.peer, bytes);
        return Outcome.DONE;
    }

    private boolean count(Operation operation, RemoteNodeState peer, long bytes) {
        accepted++;
        bytesAccepted += bytes;
        if (trace != null) trace.record(operation.label, label, peer.label, bytes);
        return true;
    }
}
