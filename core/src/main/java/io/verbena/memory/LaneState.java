package io.verbena.memory;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PendingFutures;
import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * The inside of a lane: its queues, its links, and the events that wait for a poll. Its user and the node's agent share
 * it under a lock that favours the user. In a simulation the agent may come in during any poll of the queue.
 */
final class LaneState implements CompletionHandler {
    private static final int COLLECT_LIMIT = 256;

    final NodeResources home;
    final int number;
    final int remoteLane;
    final BiasedLock lock = new BiasedLock();
    final List<RemoteNodeState> links = new ArrayList<>();
    final @Nullable RemoteNodeState[] byNode;

    /** The size of each link's ledger: a power of two. */
    final int slots;

    final long maxBytes;

    /** How many events may wait before operations are refused. Immediates alone never come to as many. */
    final int maxPending;

    /** Takes the results of atomics, and stands in for a buffer in requests that need none. */
    final Region scratch;

    final CompletionChannel channel;
    final CompletionQueue completions;
    final ConnectWaiters waits;
    final PendingFutures promised;
    final List<Poller.Membership> sleepers = new CopyOnWriteArrayList<>();

    final LaneEventQueue pending = new LaneEventQueue();

    /** A request has completed since the user was last pushed back. */
    boolean hasMoved;

    // The steps of a close: it takes no operations, its queue pairs have stopped, and its queues are not to be used.
    boolean isClosing;
    boolean isStopped;
    volatile boolean isClosed;

    private final QueuePairOptions pairOptions;
    private final List<LaneConnection> owed;
    private final EventLoop.Timer keepAlive;
    private final int pairsNeeded;

    /** Throws {@link RdmaException} if the device lacks the queues. */
    LaneState(NodeResources home, int number, LaneOptions options, List<Integer> nodes, int pairsInUse) {
        this.home = home;
        this.number = number;
        this.remoteLane = options.remoteLane().orElse(number);
        this.byNode = new RemoteNodeState[home.member.deployment().nodes()];
        this.pairsNeeded = pairsInUse + nodes.size();
        this.owed = new ArrayList<>(2 * nodes.size());
        this.waits = new ConnectWaiters(this);
        this.promised = new PendingFutures(home.contextState.platform);
        this.keepAlive = home.agent().loop.newTimer(() -> visit(this::keepAlive));

        // Every request may end in an error at once, and the completion queue must hold them all.
        Adapter adapter = home.adapter;
        long share = Math.max(1, adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY) / (2L * nodes.size()));
        int sendDepth = adapter.fit(Math.min(options.sendDepth(), share), Limit.QUEUE_DEPTH);
        int receiveDepth = adapter.fit(Math.min(options.receiveDepth(), share), Limit.QUEUE_DEPTH);
        this.pairOptions = home.pairOptions.toBuilder()
                .sendDepth(sendDepth)
                .receiveDepth(receiveDepth)
                .build();
        this.slots = PowersOfTwo.atLeast(sendDepth);
        this.maxBytes = adapter.device.limit(Limit.MESSAGE_BYTES);
        this.maxPending = nodes.size() * (sendDepth + receiveDepth + 1);

        Deque<Runnable> undo = new ArrayDeque<>();
        try {
            scratch = home.domain.allocate((long) nodes.size() * slots * Long.BYTES, Access.LOCAL_WRITE);
            undo.push(scratch::close);
            channel = adapter.device.newCompletionChannel();
            undo.push(channel::close);
            completions = adapter.device.newCompletionQueue(
                    nodes.size() * (sendDepth + receiveDepth),
                    CompletionQueueOptions.builder().channel(channel).build());
            undo.push(completions::close);
            for (int node : nodes) {
                var link = new RemoteNodeState(this, node, links.size());
                link.pairing.prepare();
                undo.push(link.pairing::closePairs);
                links.add(link);
                byNode[node] = link;
            }
        } catch (RuntimeException failure) {
            undo.forEach(Runnable::run);
            throw failure;
        }
    }

    void begin() {
        home.agent()
                .execute(() -> visit(() -> {
                    links.forEach(link -> link.pairing.begin());
                    keepAlive();
                }));
    }

    RcQueuePair newPair() {
        try {
            return home.domain.newRcQueuePair(completions, pairOptions);
        } catch (RdmaException failure) {
            if (failure.kind() != RdmaException.Kind.EXHAUSTED) throw failure;
            throw new RdmaException(
                    failure.kind(),
                    ("Node %d needs %d queue pairs, one for each lane and each node that it reaches, and one more for each that is being rebuilt. "
                                    + "Open fewer lanes, or narrow them with Deployment.Builder.connect or LaneOptions.nodes. %s")
                            .formatted(home.member.id(), pairsNeeded, failure.getMessage()),
                    failure);
        }
    }

    /** The agent's way in. */
    void visit(Runnable action) {
        locked(() -> {
            if (isClosed) return;
            action.run();
            waits.review();
            if (pending.size() > 0 || hasMoved) sleepers.forEach(Poller.Membership::wakeup);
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

    void tendAll() {
        visit(() -> links.forEach(link -> link.pairing.advance()));
    }

    private void keepAlive() {
        collect();
        for (RemoteNodeState link : links) {
            LaneConnection connection = link.connection;
            if (link.isUp && link.node != home.member.id() && connection != null && !connection.takeHeard())
                connection.ping();
            // The lane's thread may have run out of memory before it could tell the agent of a break.
            if (link.isDraining) link.pairing.advance();
        }
        keepAlive.start(home.context.options().peerTimeout().dividedBy(4));
    }

    /** Empties the completion queue into {@link #pending}. */
    void collect() {
        int polled;
        do polled = collect(COLLECT_LIMIT);
        while (polled == COLLECT_LIMIT);
    }

    /** Takes up to {@code limit} completions, and returns how many there were. */
    int collect(int limit) {
        int batch = Math.min(limit, COLLECT_LIMIT);
        // Each completion gives at most one event, and the first from a node may give that of its connection too.
        pending.reserve(2 * batch);
        return completions.poll(this, batch);
    }

    @Override
    public void onCompletion(Completion completion) {
        hasMoved = true;
        RemoteNodeState link = Objects.requireNonNull(byNode[LaneConnection.nodeOf(completion)]);
        Objects.requireNonNull(link.connection).onCompletion(completion);
    }

    void owe(LaneConnection connection) {
        owed.add(connection);
    }

    /** Receives are posted again only as the user takes their events, which bounds those. */
    void repay() {
        while (!owed.isEmpty()) owed.removeLast().repay();
    }

    /** One step of a graceful close. Returns whether every operation has ended. */
    boolean windDown() {
        collect();
        boolean isQuiet = true;
        for (RemoteNodeState link : links) {
            link.update();
            LaneConnection connection = link.connection;
            if (!link.isUp || connection == null || !connection.hasUnconfirmed()) continue;
            connection.ping();
            isQuiet = false;
        }
        // The other end may be closing too, and waiting for its immediates to be taken. They stay for a poll.
        if (!isQuiet && pending.size() < maxPending + LaneOptions.MAX_DEPTH) repay();
        return isQuiet;
    }

    void stop() {
        isStopped = true;
        links.forEach(RemoteNodeState::stop);
    }

    void close() {
        isClosed = true;
        stop();
        for (Poller.Membership sleeper : sleepers) {
            sleeper.close();
            sleeper.wakeup();
        }
        home.remains.add(this);
        promised.failAll(new RdmaException(RdmaException.Kind.DISCONNECTED, "This lane is closed."));
        home.agent().execute(() -> {
            keepAlive.stop();
            waits.close();
            links.forEach(link -> link.pairing.leave());
        });
    }

    /** Once it is closed: whether a writer of this node's could still be at work. */
    boolean mayBeWrittenBy(int node) {
        RemoteNodeState link = byNode[node];
        return link != null && link.connection != null && !link.connection.isSettled();
    }

    void freeQueues() {
        links.forEach(link -> link.pairing.closePairs());
        completions.close();
        channel.close();
        scratch.close();
    }
}
