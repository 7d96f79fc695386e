package io.verbena.memory;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.util.BiasedLock;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Checks a lane's operations and hands them to their connections. On the lane's thread. */
final class OperationSubmitter {
    /** An operation has been pushed back, and the user may sleep until there is room. */
    boolean wasRefused;

    // Counts of operations.
    long accepted;
    long refused;
    long bytesAccepted;

    private final LaneState works;
    private final BiasedLock lock;
    private final @Nullable RemoteNodeState[] byNode;
    private final LocalBuffers.Finder sources;
    private final LocalBuffers.Finder targets;
    private final @Nullable WireTrace trace;
    private final String label;
    private final long maxBytes;
    private final boolean hasAtomics;
    private final RemoteRangeList single = new RemoteRangeList();

    OperationSubmitter(LaneState works) {
        NodeResources home = works.home;
        this.works = works;
        this.lock = works.lock;
        this.byNode = works.byNode;
        this.sources = home.buffers.newFinder(false);
        this.targets = home.buffers.newFinder(true);
        this.maxBytes = works.maxBytes;
        this.trace = home.contextState.trace;
        this.label = Integer.toString(home.member.id());
        this.hasAtomics = home.adapter.device.supports(Capability.ATOMICS);
    }

    RemoteNodeState linkTo(int node) {
        RemoteNodeState link = node >= 0 && node < byNode.length ? byNode[node] : null;
        if (link == null) throw unreached(node);
        return link;
    }

    private IllegalArgumentException unreached(int node) {
        return new IllegalArgumentException("Lane %d does not reach node %d, only %s."
                .formatted(
                        works.number,
                        node,
                        works.links.stream().map(link -> link.node).toList()));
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
        RemoteNodeState link = linkTo(GlobalAddress.node(remote));
        LocalBuffers.Buffer buffer = (operation == Operation.READ ? targets : sources).find(local, offset, length);
        if (length > maxBytes) {
            single.clear().add(local, offset, length, 0);
            return chain(operation, id, single, remote, immediate, signaling);
        }
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(link);
            if (connection == null) return turnAway(link, operation, id);
            long at = connection.locate(GlobalAddress.offset(remote), length);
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
        return count(operation, link, length);
    }

    /** The pieces' remote places count from {@code origin}. */
    boolean chain(
            Operation operation, long id, RemoteRangeList pieces, long origin, int immediate, Signaling signaling) {
        RemoteNodeState link = linkTo(GlobalAddress.node(origin));
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(link);
            if (connection == null) return turnAway(link, operation, id);
            MultiRequestOperation chain = connection.chain();
            chain.load(pieces, GlobalAddress.offset(origin), operation == Operation.READ ? targets : sources);
            chain.begin(operation, id, signaling == Signaling.SIGNALED, immediate);
            link.resume(chain);
        } finally {
            lock.unlock(ticket);
        }
        return count(operation, link, pieces.bytes);
    }

    boolean doorbell(long id, int node, int value, Signaling signaling) {
        RemoteNodeState link = linkTo(node);
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(link);
            if (connection == null) return turnAway(link, Operation.DOORBELL, id);
            connection.transfer(Operation.DOORBELL, id, signaling == Signaling.SIGNALED, works.scratch, 0, 0, 0, value);
        } finally {
            lock.unlock(ticket);
        }
        return count(Operation.DOORBELL, link, 0);
    }

    boolean atomic(Operation operation, long id, long remote, long operand, long expected, Signaling signaling) {
        RemoteNodeState link = linkTo(GlobalAddress.node(remote));
        if (!hasAtomics)
            throw new RdmaException(
                    RdmaException.Kind.UNSUPPORTED, works.home.adapter + " has no atomics. Use another device.");
        BiasedLock.Ticket ticket = lock.lock();
        try {
            LaneConnection connection = admit(link);
            if (connection == null) return turnAway(link, operation, id);
            connection.atomic(
                    operation,
                    id,
                    signaling == Signaling.SIGNALED,
                    connection.locate(GlobalAddress.offset(remote), Long.BYTES),
                    operand,
                    expected);
        } finally {
            lock.unlock(ticket);
        }
        return count(operation, link, Long.BYTES);
    }

    /** The connection, if it has room for a request. */
    private @Nullable LaneConnection admit(RemoteNodeState link) {
        LaneConnection connection = link.open;
        return connection != null && connection.hasRoom() ? connection : admitSlowly(link);
    }

    /** A full queue is emptied here, so that unsignalled work flows although nobody polls. */
    private @Nullable LaneConnection admitSlowly(RemoteNodeState link) {
        if (works.isClosing) throw new IllegalStateException("This lane is closed.");
        if (link.open == null || !link.open.lookForRoom()) works.collect();
        LaneConnection connection = link.open;
        return connection != null && connection.lookForRoom() ? connection : null;
    }

    private boolean turnAway(RemoteNodeState link, Operation operation, long id) {
        if (works.pending.size() < works.maxPending && link.takeAsFailed(operation, id)) {
            accepted++;
            return true;
        }
        refused++;
        wasRefused = true;
        works.hasMoved = false;
        return false;
    }

    private boolean count(Operation operation, RemoteNodeState link, long bytes) {
        accepted++;
        bytesAccepted += bytes;
        if (trace != null) trace.record(operation.label, label, link.label, bytes);
        return true;
    }
}
