package io.verbena.memory;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.KeepAlive;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.PromiseOwner;
import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * A lane's queues, its state for each remote node, and the events that wait for a poll. The user's thread and the
 * node's background loop share all this under a lock that is biased to the user. In a simulation the background loop
 * may run during any poll of the completion queue.
 */
final class LaneState implements CompletionHandler {
    private static final int POLL_BATCH = 256;

    final NodeResources resources;
    final int number;
    final int remoteLane;
    final boolean isOneSided;
    final BiasedLock lock = new BiasedLock();
    final List<RemoteNodeState> peers = new ArrayList<>();
    final @Nullable RemoteNodeState[] byNode;

    /** How many requests each connection can track: a power of two. */
    final int slots;

    final long maxBytes;

    /** How many events may be pending before operations are refused. Immediates alone never reach this limit. */
    final int maxPending;

    /** Holds the results of atomics and then the data of probes, and is the buffer of requests that need none. */
    final Region scratch;

    final CompletionChannel channel;
    final CompletionQueue completions;
    final LaneQueuePairs queuePairs;
    final ConnectWaiters waiters;
    final PromiseOwner promises;
    final List<Poller.Membership> pollers = new CopyOnWriteArrayList<>();

    final LaneEventQueue pending = new LaneEventQueue();

    /** Whether a request has completed since the user was last pushed back. */
    boolean hasProgressed;

    // The stages of a close: no operations are accepted, the queue pairs have stopped, the queues must not be used.
    boolean isClosing;
    boolean isStopped;
    volatile boolean isClosed;

    private final List<LaneConnection> awaitingRepost;
    private final KeepAlive keepAlive;
    private Runnable stopFollowingPorts = () -> {};

    /** Throws {@link RdmaException} if the device lacks the queues. */
    LaneState(NodeResources resources, int number, LaneOptions options, List<Integer> nodes, int pairsInUse) {
        this.resources = resources;
        this.number = number;
        this.remoteLane = options.remoteLane().orElse(number);
        this.isOneSided = options.isOneSided();
        this.byNode = new RemoteNodeState[resources.membership.deployment().nodes()];

        this.awaitingRepost = new ArrayList<>(2 * nodes.size());
        this.waiters = new ConnectWaiters(this);
        this.promises = resources.background().newPromiseOwner();
        this.keepAlive = new KeepAlive(
                resources.background().loop,
                resources.contextState.platform.random(),
                resources.context.options().peerTimeout(),
                () -> runInBackground(this::checkPeers));

        // Every request may end in an error at once, and the completion queue must hold them all.
        Adapter adapter = resources.adapter;
        long share = Math.max(1, adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY) / (2L * nodes.size()));
        int sendDepth = adapter.fit(Math.min(options.sendDepth(), share), Limit.QUEUE_DEPTH);
        int receiveDepth = adapter.fit(Math.min(options.receiveDepth(), share), Limit.QUEUE_DEPTH);
        QueuePairOptions pairOptions = resources.pairOptions.toBuilder()
                .sendDepth(sendDepth)
                .receiveDepth(receiveDepth)
                .build();
        this.slots = PowersOfTwo.atLeast(sendDepth);
        this.maxBytes = adapter.device.limit(Limit.MESSAGE_BYTES);
        this.maxPending = nodes.size() * (sendDepth + receiveDepth + 1);

        Deque<Runnable> undo = new ArrayDeque<>();
        try {
            scratch = resources.domain.allocate(
                    (long) nodes.size() * slots * Long.BYTES + Mtu.MTU_4096.bytes(), Access.LOCAL_WRITE);
            undo.push(scratch::close);
            channel = adapter.device.newCompletionChannel();
            undo.push(channel::close);
            completions = adapter.device.newCompletionQueue(
                    nodes.size() * (sendDepth + receiveDepth),
                    CompletionQueueOptions.builder().channel(channel).build());
            undo.push(completions::close);
            queuePairs = new LaneQueuePairs(resources, completions, scratch, pairOptions, nodes.size(), pairsInUse);
            undo.push(queuePairs::close);
            for (int node : nodes) {
                var peer = new RemoteNodeState(this, node, peers.size());
                undo.push(peer.exchange::closePairs);
                peer.exchange.prepare();
                peers.add(peer);
                byNode[node] = peer;
            }
        } catch (RuntimeException failure) {
            undo.forEach(Runnable::run);
            throw failure;
        }
    }

    void begin() {
        resources
                .background()
                .execute(() -> runInBackground(() -> {
                    peers.forEach(peer -> peer.exchange.begin());
                    keepAlive.start();
                    stopFollowingPorts = resources.contextState.adapters.onPortChanged(
                            () -> peers.forEach(peer -> peer.exchange.advanceSoon()));
                }));
    }

    /** Runs an action of the background loop under the lock, and then wakes whoever waits for its effects. */
    void runInBackground(Runnable action) {
        locked(() -> {
            if (isClosed) return;
            action.run();
            waiters.check();
            if (pending.size() > 0 || hasProgressed) pollers.forEach(Poller.Membership::wakeup);
        });
    }

    void locked(Runnable action) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock(ticket);
        }
    }

    void advanceAll() {
        runInBackground(() -> peers.forEach(peer -> peer.exchange.advance()));
    }

    private void checkPeers() {
        pollCompletions();
        queuePairs.pollProbes();
        for (RemoteNodeState peer : peers) {
            LaneConnection connection = peer.connection;
            if (connection != null
                    && peer.node != resources.membership.id()
                    && (peer.isUp || connection.probe.isAnswered())
                    && !connection.takeActivity()) connection.sendKeepAlive();
            peer.exchange.checkLiveness();
            // The lane's thread may have run out of memory before it could tell the background loop of a break.
            if (peer.isDraining) peer.exchange.advance();
        }
    }

    /** Empties the completion queue into {@link #pending}. */
    void pollCompletions() {
        int polled;
        do polled = pollCompletions(POLL_BATCH);
        while (polled == POLL_BATCH);
    }

    /** Takes up to {@code limit} completions, and returns how many there were. */
    int pollCompletions(int limit) {
        int batch = Math.min(limit, POLL_BATCH);
        // Each completion gives at most one event, and the first from a node may add that node's onConnected.
        pending.reserve(2 * batch);
        return completions.poll(this, batch);
    }

    @Override
    public void onCompletion(Completion completion) {
        hasProgressed = true;
        RemoteNodeState peer = Objects.requireNonNull(byNode[LaneConnection.nodeOf(completion)]);
        Objects.requireNonNull(peer.connection).onCompletion(completion);
    }

    void scheduleRepost(LaneConnection connection) {
        awaitingRepost.add(connection);
    }

    /** Receives are posted again only as the user takes their events, which bounds the number of pending immediates. */
    void repostReceives() {
        while (!awaitingRepost.isEmpty()) awaitingRepost.removeLast().repostReceives();
    }

    /** One step of a graceful close. Returns whether every operation has ended. */
    boolean drain() {
        pollCompletions();
        boolean isQuiet = true;
        for (RemoteNodeState peer : peers) {
            peer.update();
            LaneConnection connection = peer.connection;
            if (!peer.isUp || connection == null || !connection.hasUnconfirmed()) continue;
            connection.sendKeepAlive();
            isQuiet = false;
        }
        // The other end may be closing too, and waiting for its immediates to be taken. They stay for a poll.
        if (!isQuiet && pending.size() < maxPending + LaneOptions.MAX_DEPTH) repostReceives();
        return isQuiet;
    }

    void stop() {
        isStopped = true;
        peers.forEach(RemoteNodeState::stop);
    }

    void close() {
        isClosed = true;
        stop();
        for (Poller.Membership poller : pollers) {
            poller.close();
            poller.wakeup();
        }
        resources.closedLanes.add(this);
        promises.failAll(new RdmaException(RdmaException.Kind.DISCONNECTED, "This lane is closed."));
        resources.background().execute(() -> {
            keepAlive.stop();
            stopFollowingPorts.run();
            peers.forEach(peer -> peer.exchange.leave());
        });
    }

    /** Whether that node could still write to the region through this closed lane. */
    boolean mayBeWrittenBy(int node) {
        RemoteNodeState peer = byNode[node];
        return !isOneSided && peer != null && peer.connection != null && !peer.connection.isSettled();
    }

    void freeQueues() {
        peers.forEach(peer -> peer.exchange.closePairs());
        queuePairs.close();
        completions.close();
        channel.close();
        scratch.close();
    }
}
