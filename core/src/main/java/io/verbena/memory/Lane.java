package io.verbena.memory;

import io.verbena.base.Counters;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.runtime.Promise;
import java.lang.System.Logger.Level;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * One thread's connections to the other nodes, with queue pairs and a completion queue of its own. One thread at a
 * time, but any may close it, read its state, or call {@link #rebuildAsync}.
 *
 * <p>Each {@code try...} method returns false, and does nothing, while the lane is full: poll, and try again. An
 * operation that the lane accepts ends exactly once, and its local bytes are the lane's until then. Operations to one
 * node run in order, except that a write may pass an earlier read or atomic. On a broken lane an operation is accepted,
 * and fails.
 *
 * <p>{@link #get}, {@link #put}, {@link #fetchAndAdd} and {@link #compareAndSwap} follow the same rules, but end within
 * the call where the device allows that, and then have no event. Their {@link Outcome} says which happened. On any
 * device, a caller must be ready for each of the three outcomes.
 *
 * <p>Local bytes must lie in the node's region or in one of its buffers, and remote ones, given as a
 * {@link GlobalAddress}, in the remote region. Otherwise the call throws, and nothing is sent. The {@code id} is the
 * caller's own. Where no {@link Signaling} is given, the operation is signalled.
 */
public final class Lane implements AutoCloseable {
    static final CounterSchema<Lane> COUNTERS = CounterSchema.<Lane>empty()
            .count("operations.accepted", "Operations accepted", it -> it.submitter.accepted)
            .count("operations.done_in_call", "Operations that ended within their call", it -> it.submitter.done)
            .count("operations.failed", "Operations that failed", it -> it.dispatcher.failures)
            .count("operations.back_pressured", "Attempts that met a full lane", it -> it.submitter.refused)
            .count("bytes.accepted", "Bytes of the accepted operations", it -> it.submitter.bytesAccepted)
            .count("immediates.received", "Immediates and doorbells received", it -> it.dispatcher.immediates)
            .count("breaks", "Times that a lane lost a node", it -> it.dispatcher.breaks);

    final LaneState state;
    final OperationSubmitter submitter;
    private final LaneEventDispatcher dispatcher;
    private final List<Integer> nodes;
    private final Runnable onClosed;
    private final ReentrantLock closing = new ReentrantLock();
    private volatile boolean isAborting;

    Lane(LaneState state, Runnable onClosed) {
        this.state = state;
        this.submitter = new OperationSubmitter(state);
        this.dispatcher = new LaneEventDispatcher(state, submitter);
        this.nodes = state.peers.stream().map(peer -> peer.node).toList();
        this.onClosed = onClosed;
        state.begin();
    }

    public int number() {
        return state.number;
    }

    /** The ids of the nodes that this lane reaches, in order. */
    public List<Integer> nodes() {
        return nodes;
    }

    public Outcome get(long id, MemorySegment target, long offset, long length, long source) {
        return get(id, target, offset, length, source, Signaling.SIGNALED);
    }

    /** Reads remote bytes. The id and the signaling matter only if the outcome is {@link Outcome#PENDING}. */
    public Outcome get(long id, MemorySegment target, long offset, long length, long source, Signaling signaling) {
        return submitter.transferOrPost(Operation.READ, id, target, offset, length, source, signaling);
    }

    public Outcome put(long id, MemorySegment source, long offset, long length, long target) {
        return put(id, source, offset, length, target, Signaling.SIGNALED);
    }

    /** Writes remote bytes. The id and the signaling matter only if the outcome is {@link Outcome#PENDING}. */
    public Outcome put(long id, MemorySegment source, long offset, long length, long target, Signaling signaling) {
        return submitter.transferOrPost(Operation.WRITE, id, source, offset, length, target, signaling);
    }

    public Outcome fetchAndAdd(long id, long address, long addend) {
        return fetchAndAdd(id, address, addend, Signaling.SIGNALED);
    }

    /**
     * Adds to eight aligned bytes, in their owner's byte order. {@link #oldValue} has the old value if the outcome is
     * {@link Outcome#DONE}, and {@link LaneHandler#onAtomic} gets it if the outcome is {@link Outcome#PENDING}.
     */
    public Outcome fetchAndAdd(long id, long address, long addend, Signaling signaling) {
        return submitter.atomicOrPost(Operation.FETCH_AND_ADD, id, address, addend, 0, signaling);
    }

    public Outcome compareAndSwap(long id, long address, long expected, long update) {
        return compareAndSwap(id, address, expected, update, Signaling.SIGNALED);
    }

    /** Like {@link #fetchAndAdd(long, long, long, Signaling)}. It has swapped if the old value is {@code expected}. */
    public Outcome compareAndSwap(long id, long address, long expected, long update, Signaling signaling) {
        return submitter.atomicOrPost(Operation.COMPARE_AND_SWAP, id, address, update, expected, signaling);
    }

    /**
     * Returns the value that this lane's last {@link #fetchAndAdd} or {@link #compareAndSwap} found.
     *
     * @throws IllegalStateException unless that call answered {@link Outcome#DONE}
     */
    public long oldValue() {
        return submitter.oldValue();
    }

    public boolean tryWrite(long id, MemorySegment source, long offset, long length, long target) {
        return tryWrite(id, source, offset, length, target, Signaling.SIGNALED);
    }

    public boolean tryWrite(long id, MemorySegment source, long offset, long length, long target, Signaling signaling) {
        return submitter.transfer(Operation.WRITE, id, source, offset, length, target, 0, signaling);
    }

    public boolean tryWrite(long id, Gather source, long target, Signaling signaling) {
        return submitter.multiRequest(Operation.WRITE, id, source.pieces, target, 0, signaling);
    }

    /**
     * Writes, and then gives the remote lane an {@link LaneHandler#onImmediate}. The operation waits while that lane
     * has too many unpolled immediates. On a {@linkplain LaneOptions#isOneSided one-sided} lane this throws {@link
     * IllegalStateException}, as every call with an immediate does.
     */
    public boolean tryWriteWithImmediate(
            long id, MemorySegment source, long offset, long length, long target, int value, Signaling signaling) {
        return submitter.transfer(Operation.WRITE_WITH_IMMEDIATE, id, source, offset, length, target, value, signaling);
    }

    public boolean tryWriteWithImmediate(long id, Gather source, long target, int value, Signaling signaling) {
        return submitter.multiRequest(Operation.WRITE_WITH_IMMEDIATE, id, source.pieces, target, value, signaling);
    }

    /** Sends an immediate with no data. */
    public boolean tryDoorbell(long id, int node, int value, Signaling signaling) {
        return submitter.doorbell(id, node, value, signaling);
    }

    public boolean tryRead(long id, MemorySegment target, long offset, long length, long source) {
        return tryRead(id, target, offset, length, source, Signaling.SIGNALED);
    }

    public boolean tryRead(long id, MemorySegment target, long offset, long length, long source, Signaling signaling) {
        return submitter.transfer(Operation.READ, id, target, offset, length, source, 0, signaling);
    }

    public boolean tryRead(long id, ReadBatch batch, Signaling signaling) {
        return submitter.multiRequest(
                Operation.READ, id, batch.pieces, GlobalAddress.of(batch.node(), 0), 0, signaling);
    }

    /** Acts on eight aligned bytes, in their owner's byte order. {@link LaneHandler#onAtomic} gets the old value. */
    public boolean tryCompareAndSwap(long id, long address, long expected, long update, Signaling signaling) {
        return submitter.atomic(Operation.COMPARE_AND_SWAP, id, address, update, expected, signaling);
    }

    /** Like {@link #tryCompareAndSwap}. */
    public boolean tryFetchAndAdd(long id, long address, long addend, Signaling signaling) {
        return submitter.atomic(Operation.FETCH_AND_ADD, id, address, addend, 0, signaling);
    }

    /**
     * Hands up to {@code limit} events to the handler, without waiting or allocating. Returns how many.
     *
     * @throws IllegalStateException if the lane has closed and all of its events have been polled
     */
    public int poll(LaneHandler handler, int limit) {
        return dispatcher.poll(handler, limit);
    }

    /**
     * Like {@link #poll}, but sleeps until there is an event. Returns 0 if none comes in time; or sooner, once an
     * operation that was pushed back is worth trying again.
     */
    public int await(LaneHandler handler, int limit, Duration timeout) throws InterruptedException {
        return dispatcher.await(handler, limit, timeout);
    }

    /** Has {@code poller} wake whenever {@link #await} would. The polling thread does the waiting. */
    public Poller.Membership join(Poller poller) {
        return dispatcher.join(poller);
    }

    /**
     * Waits until the lane is connected to all of its nodes: both ends have connected their queue pairs, and a packet
     * of full size has crossed the path each way. Events stay for the next poll.
     *
     * @throws RdmaException of kind {@code TIMED_OUT}, which names the missing nodes and the cause, or {@code REFUSED}
     */
    public void awaitConnected(Duration timeout) throws InterruptedException {
        whenUp(state.peers, timeout, () -> {}).await();
        acknowledge(state.peers);
    }

    public boolean isConnected(int node) {
        return submitter.peerOf(node).isUp;
    }

    /**
     * The generation is 0 until the lane first connects to this node, and rises with each rebuild. Both ends have the
     * same.
     */
    public long generation(int node) {
        return submitter.peerOf(node).generation;
    }

    /** Breaks the lane to one node, as after a timeout of the caller's own. What is under way fails. */
    public void abort(int node) {
        RemoteNodeState peer = submitter.peerOf(node);
        state.locked(() -> {
            if (state.isClosed) return;

            peer.abort();
        });
    }

    /**
     * Makes a broken lane to one node work again, while the others carry on. That node's user need do nothing. If the
     * lane works, or is being rebuilt, this only waits for it. Afterwards no write of the old generation can land at
     * either end, and each of its operations has its event, ahead of any new one.
     *
     * @return the generation
     * @throws RdmaException of kind {@code TIMED_OUT}; the rebuild goes on, and {@link LaneHandler#onConnected} tells
     *     of its end
     */
    public long rebuild(int node, Duration timeout) throws InterruptedException {
        RemoteNodeState peer = submitter.peerOf(node);
        whenUp(List.of(peer), timeout, peer.exchange::rebuild).await();
        long generation = peer.generation;
        acknowledge(List.of(peer));
        return generation;
    }

    private void acknowledge(List<RemoteNodeState> peers) {
        state.locked(() -> peers.forEach(peer -> peer.acknowledge(Long.MAX_VALUE)));
    }

    /** Like {@link #rebuild}, except that operations go on failing until a poll has told of the break. */
    public CompletableFuture<Long> rebuildAsync(int node, Duration timeout) {
        RemoteNodeState peer = submitter.peerOf(node);
        return whenUp(List.of(peer), timeout, peer.exchange::rebuild).future().thenApply(_ -> peer.generation);
    }

    /** Begins a rebuild, of whose end only {@link LaneHandler#onConnected} tells. */
    void rebuildSoon(int node) {
        RemoteNodeState peer = submitter.peerOf(node);
        state.resources.background().execute(() -> state.runInBackground(peer.exchange::rebuild));
    }

    private Promise<Boolean> whenUp(List<RemoteNodeState> peers, Duration timeout, Runnable first) {
        Promise<Boolean> result = state.promises.newPromise();
        state.resources
                .background()
                .execute(() -> state.runInBackground(() -> {
                    state.pollCompletions();
                    first.run();
                    state.waiters.add(peers, timeout, result);
                }));
        return result;
    }

    /**
     * {@code operations.accepted}, {@code operations.done_in_call}, {@code operations.failed}, {@code
     * operations.back_pressured}, {@code bytes.accepted}, {@code immediates.received} and {@code breaks}.
     */
    public Counters counters() {
        return COUNTERS.of(this);
    }

    /**
     * Lets the operations that are under way finish, unsignalled ones too. It gives up after the peer timeout without
     * progress, or on an interrupt. Events that have not been polled stay for {@link #poll}, and the log warns if
     * immediates are among them, because their senders count them as delivered.
     *
     * @throws RdmaException if operations have failed and no poll has told of it. The lane is closed all the same
     */
    @Override
    public void close() {
        LaneCloser closed = closeOnce();
        if (closed == null || isAborting()) return;
        if (closed.unpolledImmediates > 0) {
            System.getLogger(Lane.class.getName())
                    .log(
                            Level.WARNING,
                            "The %s has closed with %d immediates that nobody has polled. Poll it for them, or close it with a handler."
                                    .formatted(this, closed.unpolledImmediates));
        }
        RdmaException unreportedFailure = closed.unreportedFailure();
        if (unreportedFailure != null) throw unreportedFailure;
    }

    /**
     * Closes as {@link #close()} does, and then hands every remaining event to the handler: each immediate that its
     * sender counts as delivered, and each failure. The handler cannot start operations. Call it on the lane's thread,
     * and before the node closes and frees its region.
     */
    public void close(LaneHandler handler) {
        var _ = closeOnce();
        dispatcher.deliverRemaining(handler);
    }

    /**
     * Closes without waiting for the other nodes, and cuts short a close that is under way. What is under way fails.
     */
    public void abort() {
        isAborting = true;
        var _ = closeOnce();
    }

    private boolean isAborting() {
        return isAborting || state.resources.isAborting || state.resources.contextState.isAborting();
    }

    /** Closes the lane, or returns null if it was closed already. */
    private @Nullable LaneCloser closeOnce() {
        closing.lock();
        try {
            if (state.isClosed) return null;
            var attempt = new LaneCloser(state, dispatcher.taken, this::isAborting);
            try {
                attempt.run();
            } finally {
                dispatcher.close();
                onClosed.run();
            }
            return attempt;
        } finally {
            closing.unlock();
        }
    }

    @Override
    public String toString() {
        return "lane %d of node %d".formatted(number(), state.resources.membership.id());
    }
}
