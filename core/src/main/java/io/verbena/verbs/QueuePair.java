package io.verbena.verbs;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.QueueSizes;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import org.jspecify.annotations.Nullable;

/**
 * One end of RDMA communication ({@code ibv_qp}), comparable to a socket: a send queue and a receive queue. The program
 * posts requests to these queues, the device runs them asynchronously, and a {@link CompletionQueue} reports the
 * results. A new queue pair is in {@link QueuePairState#RESET}. Only one thread at a time may use a queue pair, but
 * other threads may poll its completion queues.
 *
 * <p>A method named {@code try...} does nothing and returns false when the queue is full: poll for completions, and try
 * again. An accepted request ends exactly once. The caller chooses each request's {@code id}, which comes back in
 * {@link Completion#id}.
 */
public abstract class QueuePair implements AutoCloseable {
    record Dependencies(
            ProtectionDomain domain,
            OpenResources.Entry entry,
            CompletionQueue sendCompletions,
            CompletionQueue receiveCompletions,
            QueuePairOptions options) {}

    final SendQueue sends;

    /** Only {@link WindowTable} uses this count. */
    int boundWindows;

    /** The connection that closes with this queue pair. Only {@link ManagedQueuePair} changes it. */
    volatile @Nullable Connection connection;

    private volatile @Nullable LocalPath path;

    private final ReceiveQueue receives;
    private final QueuePairHandle handle;
    private final QueuePairType type;
    private final QueueSizes sizes;
    private final Dependencies dependencies;
    private final Device device;
    private QueuePairAttributes requested = QueuePairAttributes.none();
    private int firstPsn;

    QueuePair(QueuePairType type, Dependencies dependencies) {
        this.type = type;
        this.dependencies = dependencies;
        this.device = dependencies.domain.device;
        QueuePairOptions options = dependencies.options;
        SharedReceiveQueue shared = options.sharedReceiveQueue().orElse(null);
        int receiveDepth = shared == null ? options.receiveDepth() : 0;
        var spec = new QueuePairSpec(
                type,
                QueueSizes.of(
                        options.sendDepth(),
                        receiveDepth,
                        options.sendPieces(),
                        options.receivePieces(),
                        options.inlineBytes()),
                dependencies.sendCompletions.handle,
                dependencies.receiveCompletions.handle,
                shared == null ? null : shared.handle);
        handle = dependencies.domain.handle.newQueuePair(spec, this);
        // A device may round the depths up. Ignore the extra room: using it could overrun a completion queue that was
        // sized for the requested depths.
        sizes = QueueSizes.of(
                options.sendDepth(),
                receiveDepth,
                options.sendPieces(),
                options.receivePieces(),
                handle.sizes().inlineBytes());
        sends = new SendQueue(device, dependencies.entry, handle, sizes.sendDepth(), sizes.sendPieces());
        receives = new ReceiveQueue(
                device,
                dependencies.entry,
                handle,
                sizes.receivePieces(),
                () -> device.tagTable.openOrdered(receiveDepth));
        onStateEntered(QueuePairState.RESET);
    }

    public final QueuePairType type() {
        return type;
    }

    public final int number() {
        return handle.number();
    }

    public final ProtectionDomain domain() {
        return dependencies.domain;
    }

    public final CompletionQueue sendCompletions() {
        return dependencies.sendCompletions;
    }

    public final CompletionQueue receiveCompletions() {
        return dependencies.receiveCompletions;
    }

    public final QueuePairOptions options() {
        return dependencies.options;
    }

    /** Returns the sizes in effect. The device decides the inline size, which may differ from the requested size. */
    public final QueueSizes sizes() {
        return sizes;
    }

    /** Returns the local port and GID that this queue pair uses. They stay the same until a reset, whatever the port does. */
    public final LocalPath path() {
        LocalPath chosen = path;
        if (chosen == null) path = chosen = options().path().orElseGet(device::defaultPath);
        return chosen;
    }

    /** Returns what the peer needs to reach this queue pair. Each reset changes it, as the first PSN is random. */
    public final QueuePairAddress address() {
        dependencies.entry.checkOpen();
        LocalPath path = path();
        return QueuePairAddress.builder(type, path.port().linkLayer())
                .mtu(path.port().mtu().min(options().maxMtu()))
                .lid(path.port().lid())
                .gid(path.gid().gid())
                .requiresGlobalRoute(path.port().requiresGlobalRoute())
                .number(number())
                .psn(firstPsn)
                .queueKey(
                        type != QueuePairType.UD
                                ? 0
                                : requested.has(Name.QUEUE_KEY)
                                        ? requested.queueKey()
                                        : options().queueKey())
                .requesterReadDepth(readDepth(Limit.REQUESTER_READ_DEPTH))
                .responderReadDepth(readDepth(Limit.RESPONDER_READ_DEPTH))
                .build();
    }

    /** Returns the route from this queue pair's {@link #path} to {@code peer}, according to the {@link #options}. */
    public final Route routeTo(QueuePairAddress peer) {
        return RouteResolver.toPeer(peer, path(), options());
    }

    private int readDepth(Limit limit) {
        return (int) Math.min(options().readDepth(), device.limit(limit));
    }

    /** Queries the state from the device, which enters an error state by itself. Too slow for the data path. */
    public final QueuePairState state() {
        return dependencies.entry.whileOpen("query a queue pair", handle::state);
    }

    /** Queries the device for every attribute that has been set since the last reset. */
    public final QueuePairAttributes attributes() {
        return dependencies.entry.whileOpen("query a queue pair", () -> handle.query(requested));
    }

    /**
     * Moves from RESET to INIT according to the {@link #options}, so that receives can be posted before the peer is
     * known. A connected queue pair will then serve every remote operation that the target region allows.
     */
    public final void initialize() {
        QueuePairAttributes.Builder attributes = QueuePairAttributes.builder()
                .port(path().port().number())
                .partitionKeyIndex(options().partitionKeyIndex());
        if (type == QueuePairType.UD) attributes.queueKey(options().queueKey());
        else if (type == QueuePairType.UC) attributes.access(Access.REMOTE_WRITE);
        else if (!device.supports(Capability.ATOMICS)) attributes.access(Access.REMOTE_WRITE, Access.REMOTE_READ);
        else attributes.access(Access.REMOTE_WRITE, Access.REMOTE_READ, Access.REMOTE_ATOMIC);
        modify(QueuePairState.INIT, attributes.build());
    }

    /** Moves to INIT if necessary, because {@code connect} and {@code activate} may start in RESET or in INIT. */
    final void ensureInitialized() {
        QueuePairState state = state();
        if (state == QueuePairState.RESET) initialize();
        else if (state != QueuePairState.INIT) {
            throw new IllegalStateException(
                    "This queue pair is in %s already. Move it to RESET first.".formatted(state));
        }
    }

    /**
     * Makes a state change that needs no attributes. Moving to ERROR flushes all requests. Moving to RESET discards all
     * requests, and those of their completions that have not been polled.
     */
    public final void modify(QueuePairState target) {
        modify(target, QueuePairAttributes.none());
    }

    /**
     * Makes one state change, like {@code ibv_modify_qp}. A rejected change has no effect. Most programs call {@link
     * ConnectedQueuePair#connect} or {@link UdQueuePair#activate} instead.
     *
     * @throws IllegalStateException if {@code target} cannot be reached from the current state in one step
     * @throws IllegalArgumentException if an attribute is missing, does not apply, or exceeds the device's limits
     * @throws RdmaException if the device cannot make the change. Not every NIC has SQD, or can leave RESET twice
     */
    public final void modify(QueuePairState target, QueuePairAttributes attributes) {
        if (target == QueuePairState.RESET) closeConnection();
        dependencies.entry.whileOpen("move a queue pair to " + target, () -> {
            QueuePairTransitions.check(type, handle.state(), target, attributes);
            if (target == QueuePairState.SQD) device.require(Capability.SEND_QUEUE_DRAIN);
            checkAgainstDevice(attributes);
            handle.modify(target, attributes);
            return onModified(target, attributes);
        });
        if (target == QueuePairState.RESET) closeWindows();
    }

    /** Takes a step with a connection manager's attributes. A step without any is one that the driver takes by itself. */
    final void modifyAsManaged(QueuePairState target, QueuePairAttributes attributes) {
        dependencies.entry.whileOpen("move a queue pair to " + target, () -> {
            checkDepthsAndMtu(attributes);
            if (!attributes.names().isEmpty()) handle.modify(target, attributes);
            return onModified(target, attributes);
        });
    }

    private QueuePairState onModified(QueuePairState target, QueuePairAttributes attributes) {
        requested = requested.toBuilder().setAll(attributes).build();
        if (target == QueuePairState.RESET) {
            sends.reset();
            receives.reset();
        }
        onStateEntered(target);
        return target;
    }

    private void checkAgainstDevice(QueuePairAttributes attributes) {
        if (attributes.has(Name.PORT)) RouteResolver.port(device, attributes.port());
        if (attributes.has(Name.PARTITION_KEY_INDEX)) {
            device.checkLimit("partitionKeyIndex + 1", attributes.partitionKeyIndex() + 1L, 1, Limit.PARTITION_KEYS);
        }
        if (attributes.has(Name.ROUTE)) RouteResolver.check(device, attributes.route());
        checkDepthsAndMtu(attributes);
    }

    private void checkDepthsAndMtu(QueuePairAttributes attributes) {
        if (attributes.has(Name.REQUESTER_READ_DEPTH)) {
            device.checkLimit("requesterReadDepth", attributes.requesterReadDepth(), 0, Limit.REQUESTER_READ_DEPTH);
        }
        if (attributes.has(Name.RESPONDER_READ_DEPTH)) {
            device.checkLimit("responderReadDepth", attributes.responderReadDepth(), 0, Limit.RESPONDER_READ_DEPTH);
        }
        if (!attributes.has(Name.ROUTE)) return;
        Mtu portMtu = RouteResolver.port(device, attributes.route().port()).mtu();
        if (attributes.pathMtu().bytes() > portMtu.bytes()) {
            throw new IllegalArgumentException("pathMtu must be at most the port's MTU of %d, not %d."
                    .formatted(portMtu.bytes(), attributes.pathMtu().bytes()));
        }
    }

    private void onStateEntered(QueuePairState state) {
        if (state == QueuePairState.RESET) {
            requested = QueuePairAttributes.none();
            path = null;
            firstPsn = device.handle.random().nextInt(1 << 24);
        }
        boolean maySend = state != QueuePairState.RESET && state != QueuePairState.INIT && state != QueuePairState.RTR;
        sends.rejectPosts(
                maySend ? null : "A queue pair in %s cannot send. Connect it, or bring it to RTS.".formatted(state));
        sends.allowReads(!requested.has(Name.REQUESTER_READ_DEPTH) || requested.requesterReadDepth() > 0);
        receives.rejectPosts(receiveRejection(state));
    }

    private @Nullable String receiveRejection(QueuePairState state) {
        if (options().sharedReceiveQueue().isPresent())
            return "This queue pair has a shared receive queue. Post there.";
        if (sizes.receiveDepth() == 0) return "This queue pair has no receive queue. Make it with a receiveDepth.";
        return state == QueuePairState.RESET
                ? "A queue pair in RESET takes no receives. Call initialize() first."
                : null;
    }

    /** Returns how many more requests the send queue accepts now. Polling completions makes room. */
    public final int sendRoom() {
        return sends.room();
    }

    /** Returns how many more receives can be posted now. */
    public final int receiveRoom() {
        return receives.room();
    }

    /** Posts a buffer for one incoming message. The region needs {@link Access#LOCAL_WRITE}. */
    public final boolean tryReceive(long id, Region region, long offset, long length) {
        return receives.tryReceive(id, region, offset, length);
    }

    public final ReceiveBatch newReceiveBatch(int capacity) {
        return new ReceiveBatch(receives, capacity);
    }

    /** Discards all requests and their unpolled completions. The device stops using the requests' buffers. */
    @Override
    public final void close() {
        closeConnection();
        closeWindows();
        dependencies.entry.close(() -> {
            handle.close();
            sends.close();
            receives.close();
        });
    }

    private void closeConnection() {
        Connection managed = connection;
        if (managed != null) managed.close();
    }

    final void checkUsableOn(Device other) {
        dependencies.entry.checkUsableOn(other.resources);
    }

    /** Returns whether a completion of this queue pair has been polled since its last reset. */
    final boolean hasCompletedRequests() {
        return sends.hasRetired() || receives.hasRetired();
    }

    private void closeWindows() {
        for (MemoryWindow window : device.windows.boundTo(this)) window.close();
    }

    @Override
    public final String toString() {
        return "%s queue pair 0x%06x".formatted(type, number());
    }

    final boolean hasPeerStoppedWriting() {
        return dependencies.entry.whileOpen("query a queue pair", handle::isSettled);
    }
}
