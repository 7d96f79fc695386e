package io.verbena.memory;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * One member of a deployment: its region, its other local buffers, and its lanes. Thread-safe. The node has a
 * background thread, which runs no user code, watches the other nodes, and answers when they rebuild a lane or open a
 * one-sided one.
 */
public final class MemoryNode implements AutoCloseable {
    private final NodeResources resources;
    private final ChosenPath path;
    private final MemorySegment region;
    private final RegionAllocator allocator;
    private final Map<Integer, Lane> lanes = new TreeMap<>();
    private final NodeCounters counters;
    private final ReentrantLock closing = new ReentrantLock();
    private final ContextState.CloseHook closeHook;
    final LaneAcceptor acceptor;
    private volatile @Nullable RemoteMemory remoteMemory;
    private boolean isClosed;

    MemoryNode(NodeResources resources, ChosenPath path) {
        this.resources = resources;
        this.path = path;
        this.region = resources.region.segment();
        this.allocator = new RegionAllocator(id(), resources.options);
        this.acceptor = new LaneAcceptor(resources);
        this.counters = new NodeCounters(acceptor);
        this.closeHook = resources.contextState.adopt(this::close);
        counters.open();
        resources.background().onFailure(this::onBroken);
        FlightRecorderEvents.connected(
                "memory", resources.membership.deployment().id(), path.device(), path.passedOver());
        var _ = resources
                .membership
                .claim()
                .lost()
                .thenAccept(cause -> resources.background().execute(() -> onClaimLost(cause)));
        if (role() == Role.SERVER && resources.options.servesAtOnce()) acceptor.start();
    }

    public static MemoryNode join(Context context, Deployment deployment, int id, ControlPlane plane)
            throws InterruptedException {
        return join(context, deployment, id, plane, NodeOptions.defaults());
    }

    /**
     * Claims the id, and waits until every node has started, in any order; or, if the deployment is running, only for
     * one of them. Dynamic clients are not waited for. A server then answers {@link RemoteMemory} and one-sided lanes,
     * unless {@link NodeOptions#servesAtOnce} is off. Otherwise no other node can reach the region before a lane has been
     * opened.
     *
     * @throws RdmaException of kind {@code REFUSED} if a living node has the id or a node does not match, and
     *     {@code TIMED_OUT} if some are missing
     */
    public static MemoryNode join(
            Context context, Deployment deployment, int id, ControlPlane plane, NodeOptions options)
            throws InterruptedException {
        return bootstrap(context, deployment, id, plane, options).await();
    }

    /** Joins without blocking, so that one thread can start several nodes. Cancelling the future gives up the id. */
    public static CompletableFuture<MemoryNode> joinAsync(
            Context context, Deployment deployment, int id, ControlPlane plane, NodeOptions options) {
        return bootstrap(context, deployment, id, plane, options).future();
    }

    private static Promise<MemoryNode> bootstrap(
            Context context, Deployment deployment, int id, ControlPlane plane, NodeOptions options) {
        var _ = deployment.roleOf(id); // This validates the id.
        return new NodeBootstrap(context, deployment, id, plane, options).begin();
    }

    /** Joins with a region of 4 KiB, because no other node reaches the region of a dynamic client. */
    public static MemoryNode joinAsClient(Context context, Deployment deployment, ControlPlane plane)
            throws InterruptedException {
        return joinAsClient(
                context,
                deployment,
                plane,
                NodeOptions.builder().regionBytes(4096).build());
    }

    /**
     * Joins a deployment with {@linkplain Deployment.Builder#dynamicClients dynamic clients} under any free id, which an
     * earlier client may have had. It waits until one server is running.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} if the deployment has all the clients that it takes, {@code REFUSED}
     *     if a server does not match, and {@code TIMED_OUT} if none is running
     */
    public static MemoryNode joinAsClient(
            Context context, Deployment deployment, ControlPlane plane, NodeOptions options)
            throws InterruptedException {
        return bootstrapClient(context, deployment, plane, options).await();
    }

    /** Like {@link #joinAsClient}, without blocking. Cancelling the future gives up the id. */
    public static CompletableFuture<MemoryNode> joinAsClientAsync(
            Context context, Deployment deployment, ControlPlane plane, NodeOptions options) {
        return bootstrapClient(context, deployment, plane, options).future();
    }

    private static Promise<MemoryNode> bootstrapClient(
            Context context, Deployment deployment, ControlPlane plane, NodeOptions options) {
        if (!deployment.hasDynamicClients())
            throw new IllegalArgumentException(
                    "This deployment declares its clients. Join with an id, or build it with dynamicClients.");
        return new NodeBootstrap(context, deployment, NodeBootstrap.ANY_ID, plane, options).begin();
    }

    public Context context() {
        return resources.context;
    }

    public NodeOptions options() {
        return resources.options;
    }

    public Deployment deployment() {
        return resources.membership.deployment();
    }

    public int id() {
        return resources.membership.id();
    }

    public Role role() {
        return deployment().roleOf(id());
    }

    /** The device that the deployment has chosen. */
    public ChosenPath path() {
        return path;
    }

    /** The memory that other nodes reach. It serves as a local buffer too. */
    public MemorySegment region() {
        return region;
    }

    public RegionAllocator allocator() {
        return allocator;
    }

    /** The bytes at a {@link GlobalAddress} of this node. */
    public MemorySegment segmentAt(long address, long length) {
        long offset = GlobalAddress.offset(address) - resources.options.baseOffset();
        if (GlobalAddress.node(address) != id() || (offset | length) < 0 || length > region.byteSize() - offset) {
            throw new IndexOutOfBoundsException("%d bytes at %s do not lie in the region of this node, %d."
                    .formatted(length, GlobalAddress.format(address), id()));
        }
        return region.asSlice(offset, length);
    }

    /** The {@link GlobalAddress} of a part of the region. */
    public long addressOf(MemorySegment part) {
        long offset = part.address() - region.address();
        if (!part.isNative() || offset < 0 || part.byteSize() > region.byteSize() - offset) {
            throw new IllegalArgumentException(
                    "This segment does not lie in the node's region, so it has no global address.");
        }
        return GlobalAddress.of(id(), resources.options.baseOffset() + offset);
    }

    /**
     * Allocates a zeroed, registered buffer that only this node's lanes reach. It lasts until {@link #release} or the
     * node's end.
     */
    public MemorySegment allocateBuffer(long bytes) {
        return resources.buffers.allocate(bytes);
    }

    /**
     * Makes native memory of the caller's a local buffer. Its arena cannot close until {@link #release} or the node's
     * end.
     *
     * @return false, having done nothing, if the memory lies within a buffer already
     * @throws IllegalArgumentException for a heap, confined or empty segment
     */
    public boolean register(MemorySegment segment) {
        return resources.buffers.register(segment);
    }

    /**
     * Undoes a {@link #register} or an {@link #allocateBuffer}. An operation that still uses the buffer fails.
     *
     * @return false, having done nothing, unless the segment is exactly such a buffer
     */
    public boolean release(MemorySegment segment) {
        return resources.buffers.release(segment);
    }

    /** Has a server whose {@link NodeOptions#servesAtOnce} is off begin to answer. Until then its callers wait. */
    public synchronized void startServing() {
        if (role() != Role.SERVER)
            throw new IllegalStateException("Node " + id() + " is a client, and only servers serve.");
        checkUsable();
        acceptor.start();
    }

    /**
     * Returns the node's one thread-safe handle on the servers' regions. The first call opens its lanes, and returns
     * without waiting for them.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} if the device lacks the queues
     */
    public RemoteMemory remoteMemory() {
        RemoteMemory known = remoteMemory;
        if (known != null) return known;
        closing.lock(); // A close must either find the handle, or keep it from being made.
        try {
            return openRemoteMemory();
        } finally {
            closing.unlock();
        }
    }

    private RemoteMemory openRemoteMemory() {
        RemoteMemory handle = remoteMemory;
        if (handle != null) return handle;
        LaneOptions options =
                LaneOptions.builder().oneSided(true).receiveDepth(1).build();
        // Its lanes have negative numbers, which leaves all others to the user.
        handle = new RemoteMemory(
                resources,
                nodesOf(options),
                index -> open(-1 - index, options),
                cause -> resources.background().execute(() -> onBroken(cause)));
        remoteMemory = handle;
        return handle;
    }

    public Lane openLane(int number) {
        return openLane(number, LaneOptions.defaults());
    }

    /**
     * Returns at once. The lane connects to each node as soon as that opens its end, or for a {@linkplain
     * LaneOptions#isOneSided one-sided} lane as soon as that node serves: see {@link Lane#awaitConnected}.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} if the device lacks the queues
     */
    public synchronized Lane openLane(int number, LaneOptions options) {
        OptionChecks.check("A lane's number", number, 0, Integer.MAX_VALUE);
        return open(
                number,
                deployment().isDynamicClient(id())
                        ? options.toBuilder().oneSided(true).build()
                        : options);
    }

    private void checkUsable() {
        if (isClosed) throw new IllegalStateException("This node is closed.");
        RdmaException nodeFailure = resources.failure;
        if (nodeFailure != null) throw new RdmaException(nodeFailure.kind(), nodeFailure.getMessage(), nodeFailure);
    }

    private void checkRoomForOneSidedLane() {
        if (!resources.membership.claim().canWatch()) throw LaneAcceptor.cannotWatch();
        if (lanes.values().stream().filter(lane -> lane.state.isOneSided).count() < LaneAcceptor.MAX_LANES_PER_NODE)
            return;
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "A node can have %d one-sided lanes. Close one, or share remoteMemory() among the threads."
                        .formatted(LaneAcceptor.MAX_LANES_PER_NODE));
    }

    private synchronized Lane open(int number, LaneOptions options) {
        checkUsable();
        if (options.isOneSided()) checkRoomForOneSidedLane();
        if (lanes.containsKey(number))
            throw new IllegalStateException(
                    "Lane " + number + " is open already. Give each thread a number of its own.");
        int pairsInUse =
                lanes.values().stream().mapToInt(lane -> lane.nodes().size()).sum();
        var lane =
                new Lane(new LaneState(resources, number, options, nodesOf(options), pairsInUse), () -> forget(number));
        lanes.put(number, lane);
        counters.add(lane);
        return lane;
    }

    private List<Integer> nodesOf(LaneOptions options) {
        List<Integer> neighbours = deployment().neighboursOf(id()).stream()
                .filter(node -> !options.isOneSided() || deployment().roleOf(node) == Role.SERVER)
                .toList();
        if (neighbours.isEmpty())
            throw new IllegalArgumentException(
                    "Node %d reaches no server. See Deployment.Builder.connect.".formatted(id()));
        Collection<Integer> chosen =
                options.nodes().isPresent() ? options.nodes().get() : neighbours;
        if (Set.copyOf(neighbours).containsAll(chosen)) return List.copyOf(chosen);
        throw new IllegalArgumentException(
                "Node %d reaches only the nodes %s%s, not all of %s. See Deployment.Builder.connect."
                        .formatted(id(), neighbours, options.isOneSided() ? " by a one-sided lane" : "", chosen));
    }

    private synchronized void forget(int number) {
        Lane lane = lanes.remove(number);
        if (lane == null) return;
        counters.remove(lane);
    }

    /**
     * The sums of {@link Lane#counters} over its lanes, closed ones included. For the one-sided lanes that a server answers
     * there are the levels {@code clients.connected} and {@code lanes.answered}, and the count {@code lanes.refused}.
     */
    public Counters counters() {
        return counters.view();
    }

    synchronized List<Lane> lanes() {
        return List.copyOf(lanes.values());
    }

    private void onClaimLost(RdmaException cause) {
        resources.failure = new RdmaException(
                cause.kind(), "Node %d has lost its place. %s".formatted(id(), cause.getMessage()), cause);
        acceptor.close();
        lanes().forEach(lane -> lane.state.advanceAll());
    }

    /**
     * The failed task may have dropped a record or a timer, so the node stops its lanes. Their peers find them dead.
     */
    private void onBroken(Throwable cause) {
        RdmaException known = resources.failure;
        RdmaException failure = known != null
                ? known
                : new RdmaException(
                        RdmaException.Kind.FAILED,
                        "Node %d has broken: %s. Remove that cause, close the node, and join again."
                                .formatted(id(), cause),
                        cause);
        resources.failure = failure;
        for (Lane lane : lanes()) {
            lane.state.promises.failAll(failure);
            try {
                lane.state.locked(() -> lane.state.peers.forEach(peer -> peer.disconnect(failure.getMessage())));
                lane.state.advanceAll();
            } catch (RdmaException _) {
                // The lane's device has failed, and its own polls throw that.
            }
        }
        acceptor.close();
    }

    /**
     * Why this node has left the deployment, if it has. Most often a successor took its id while it was silent. A node
     * also leaves when its background thread throws, as when memory runs out.
     */
    public Optional<RdmaException> failure() {
        return Optional.ofNullable(resources.failure);
    }

    /**
     * Closes the lanes as {@link Lane#close()} says, gives up the id, and frees the memory that it allocated. Calls of
     * {@link RemoteMemory} that have been sent finish, and the others fail.
     *
     * @throws RdmaException if a lane had operations that failed unreported. The node is closed all the same
     */
    @Override
    public void close() {
        closing.lock();
        try {
            if (markClosed()) closeLanes();
        } finally {
            closeHook.leave();
            closing.unlock();
        }
    }

    private void closeLanes() {
        RemoteMemory handle = remoteMemory;
        try {
            if (handle != null) handle.close();
        } finally {
            closeInTurn(lanes().iterator());
        }
    }

    /** Closes the remaining lanes and the node's resources even if a lane's close throws. */
    private void closeInTurn(Iterator<Lane> open) {
        try {
            while (open.hasNext()) open.next().close();
        } finally {
            if (open.hasNext()) closeInTurn(open);
            else release();
        }
    }

    private void release() {
        resources.background().stop(() -> {});
        try {
            resources.membership.claim().close();
        } finally {
            acceptor.close();
            counters.close();
            resources.close();
        }
    }

    /**
     * Closes without waiting for the other nodes, and cuts short a close that is under way. What is under way fails.
     */
    public void abort() {
        resources.isAborting = true;
        close();
    }

    private synchronized boolean markClosed() {
        boolean wasOpen = !isClosed;
        isClosed = true;
        return wasOpen;
    }

    @Override
    public String toString() {
        return "node " + id() + " of " + deployment().id();
    }
}
