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
import io.verbena.base.Route;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import org.jspecify.annotations.Nullable;

/**
 * A send queue and a receive queue, with their state. A new one is in {@link QueuePairState#RESET}. One thread at a
 * time; its completion queues may be polled by others.
 *
 * <p>A method named {@code try...} returns false, and does nothing, when the queue is full: poll, and try again. A
 * request that it accepts ends exactly once. The {@code id} is the caller's own, and comes back in the completion.
 */
public abstract class QueuePair implements AutoCloseable {
    record Dependencies(
            ProtectionDomain domain,
            OpenResources.Entry entry,
            CompletionQueue sendCompletions,
            CompletionQueue receiveCompletions,
            QueuePairOptions options) {}

    final SendQueue sends;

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
        // A device may round the queues up. Using that would overrun a completion queue sized by what was asked.
        sizes = QueueSizes.of(
                options.sendDepth(),
                receiveDepth,
                options.sendPieces(),
                options.receivePieces(),
                handle.sizes().inlineBytes());
        sends = new SendQueue(device, dependencies.entry, handle, sizes.sendDepth(), sizes.sendPieces());
        receives = new ReceiveQueue(
                device, dependencies.entry, handle, sizes.receivePieces(), () -> device.tagTable.openOrdered(receiveDepth));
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

    /** The sizes in force. The inline size is the device's grant, which may be more or less than was asked. */
    public final QueueSizes sizes() {
        return sizes;
    }

    /** The port and GID in the {@link #address}. */
    public final LocalPath path() {
        return options().path().orElseGet(device::defaultPath);
    }

    /** What the peer needs. It has an unpredictable first PSN, and so changes with each reset. */
    public final QueuePairAddress address() {
        dependencies.entry.checkOpen();
        LocalPath path = path();
        return QueuePairAddress.builder(type, path.port().linkLayer())
                .mtu(path.port().mtu().min(options().maxMtu()))
                .lid(path.port().lid())
                .gid(path.gid().gid())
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

    /** The route from this queue pair's {@link #path} to {@code peer}, by the options. */
    public final Route routeTo(QueuePairAddress peer) {
        return RouteResolver.toPeer(peer, path(), options());
    }

    private int readDepth(Limit limit) {
        return (int) Math.min(options().readDepth(), device.limit(limit));
    }

    /** Asks the device, which moves a queue pair to an error state by itself. Not for the data path. */
    public final QueuePairState state() {
        return dependencies.entry.whileOpen("query a queue pair", handle::state);
    }

    /** Asks the device for every attribute that has been set since the last reset. */
    public final QueuePairAttributes attributes() {
        return dependencies.entry.whileOpen("query a queue pair", () -> handle.query(requested));
    }

    /**
     * Goes from RESET to INIT by the options, so that receives can be posted before the peer is known. A connected
     * queue pair will serve every remote operation that a region allows.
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

    /** For the one-call methods, which begin in RESET or INIT. */
    final void ensureInitialized() {
        QueuePairState state = state();
        if (state == QueuePairState.RESET) initialize();
        else if (state != QueuePairState.INIT) {
            throw new IllegalStateException(
                    "This queue pair is in %s already. Move it to RESET first.".formatted(state));
        }
    }

    /**
     * A change of state that needs no attributes. ERROR flushes all work. RESET discards it, along with its completions
     * that have not been polled.
     */
    public final void modify(QueuePairState target) {
        modify(target, QueuePairAttributes.none());
    }

    /**
     * Takes one step in the state machine. A refused step changes nothing.
     *
     * @throws IllegalStateException if there is no such step from the present state
     * @throws IllegalArgumentException if an attribute is missing, out of place or beyond the device's limits
     */
    public final void modify(QueuePairState target, QueuePairAttributes attributes) {
        dependencies.entry.whileOpen("move a queue pair to " + target, () -> {
            QueuePairTransitions.check(type, handle.state(), target, attributes);
            checkAgainstDevice(attributes);
            handle.modify(target, attributes);
            requested = requested.toBuilder().setAll(attributes).build();
            if (target == QueuePairState.RESET) {
                sends.reset();
                receives.reset();
            }
            onStateEntered(target);
            return target;
        });
    }

    private void checkAgainstDevice(QueuePairAttributes attributes) {
        if (attributes.has(Name.PORT)) RouteResolver.port(device, attributes.port());
        if (attributes.has(Name.PARTITION_KEY_INDEX)) {
            device.checkLimit("partitionKeyIndex + 1", attributes.partitionKeyIndex() + 1L, 1, Limit.PARTITION_KEYS);
        }
        if (attributes.has(Name.REQUESTER_READ_DEPTH)) {
            device.checkLimit("requesterReadDepth", attributes.requesterReadDepth(), 0, Limit.REQUESTER_READ_DEPTH);
        }
        if (attributes.has(Name.RESPONDER_READ_DEPTH)) {
            device.checkLimit("responderReadDepth", attributes.responderReadDepth(), 0, Limit.RESPONDER_READ_DEPTH);
        }
        if (!attributes.has(Name.ROUTE)) return;
        RouteResolver.check(device, attributes.route());
        Mtu portMtu = RouteResolver.port(device, attributes.route().port()).mtu();
        if (attributes.pathMtu().bytes() > portMtu.bytes()) {
            throw new IllegalArgumentException("pathMtu must be at most the port's MTU of %d, not %d."
                    .formatted(portMtu.bytes(), attributes.pathMtu().bytes()));
        }
    }

    private void onStateEntered(QueuePairState state) {
        if (state == QueuePairState.RESET) {
            requested = QueuePairAttributes.none();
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

    /** How many more requests the send queue takes now. Polling their completions makes room. */
    public final int sendRoom() {
        return sends.room();
    }

    /** How many more receives can be posted now. */
    public final int receiveRoom() {
        return receives.room();
    }

    /** Posts a buffer for one message. The region needs {@link Access#LOCAL_WRITE}. */
    public final boolean tryReceive(long id, Region region, long offset, long length) {
        return receives.tryReceive(id, region, offset, length);
    }

    public final ReceiveBatch newReceiveBatch(int capacity) {
        return new ReceiveBatch(receives, capacity);
    }

    /** Discards all work, along with its completions that have not been polled. The device lets go of its buffers. */
    @Override
    public final void close() {
        dependencies.entry.close(() -> {
            handle.close();
            sends.close();
            receives.close();
        });
    }

    @Override
    public final String toString() {
        return "%s queue pair 0x%06x".formatted(type, number());
    }

    final boolean hasPeerStoppedWriting() {
        return dependencies.entry.whileOpen("query a queue pair", handle::isSettled);
    }
}
