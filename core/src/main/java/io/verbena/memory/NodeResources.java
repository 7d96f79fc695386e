package io.verbena.memory;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.LinkLayer;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Context;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import java.net.InetAddress;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a node's lanes share: its device, its memory and its membership. */
final class NodeResources {
    final Context context;
    final ContextState contextState;
    final Membership membership;
    final NodeOptions options;
    final Adapter adapter;

    /** The node has its own domain, so that the peers of the context's other transports cannot reach the region. */
    final ProtectionDomain domain;

    final Region region;
    /**
     * What the node's records say about its region. Every node can read every record, so with read-only clients the key
     * only reads, and a server learns the other key from {@link #confirmationFor}.
     */
    final RemoteRegion published;

    final LocalBuffers buffers;
    final ClosedLanes closedLanes;
    /** A random name for this run of the node, which tells it from an earlier holder of its id. */
    final long incarnation;

    final String fabricDigest;
    final LinkLayer linkLayer;
    final QueuePairOptions pairOptions;

    /** Gives the port and GID for a new queue pair. */
    final Supplier<LocalPath> path;

    /** Only a node on {@code tcp} has sockets. */
    final @Nullable LaneSockets sockets;

    /** Why the node has lost its id or has broken, if it has. */
    volatile @Nullable RdmaException failure;

    volatile boolean isAborting;

    NodeResources(
            Context context,
            Membership membership,
            NodeOptions options,
            DeviceCandidates.Choice choice,
            InetAddress local) {
        this.context = context;
        this.contextState = InternalAccess.contextState(context);
        this.membership = membership;
        this.options = options;
        this.incarnation = contextState.platform.random().nextLong(1, Long.MAX_VALUE);
        this.adapter = choice.adapter();
        this.path = choice.path();
        this.fabricDigest =
                adapter.kind.name() + " " + choice.path().get().gid().fabric().name();
        this.linkLayer = choice.path().get().port().linkLayer();
        this.pairOptions = QueuePairs.optionsFor(adapter, context.options())
                .flowLabel(options.flowLabel())
                .inlineBytes(options.inlineBytes())
                .sendPieces(adapter.fit(Gather.MAX_PIECES, Limit.PIECES))
                .readDepth(128)
                .build();
        this.domain = adapter.device.newDomain();
        try {
            this.region = adapter.pin(this::openRegion);
        } catch (RuntimeException failure) {
            domain.close();
            throw failure;
        }
        try {
            this.published = membership.deployment().hasReadOnlyClients()
                    ? adapter.pin(() -> domain.register(region, 0, region.size(), Access.REMOTE_READ))
                            .remote()
                    : region.remote();
            this.sockets = adapter.kind == Adapter.Kind.TCP ? new LaneSockets(context, membership, local) : null;
        } catch (RuntimeException failure) {
            region.close();
            domain.close();
            throw failure;
        }
        this.buffers = new LocalBuffers(region);
        this.closedLanes = new ClosedLanes(membership.background());
    }

    private Region openRegion() {
        Access[] access = Stream.of(Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ, Access.REMOTE_ATOMIC)
                .filter(right -> right != Access.REMOTE_ATOMIC || adapter.device.supports(Capability.ATOMICS))
                .toArray(Access[]::new);
        return options.region()
                .map(own -> domain.register(own, access))
                .orElseGet(() -> domain.allocate(options.regionBytes(), access));
    }

    /** Returns the immediate that confirms a new queue pair to that node: the region's full key if it needs that, or 0. */
    int confirmationFor(int node) {
        return takesKeyFromConfirmation(node) ? region.remote().key() : 0;
    }

    boolean takesKeyFromConfirmation(int node) {
        return membership.deployment().hasReadOnlyClients()
                && membership.deployment().mayWrite(node);
    }

    BackgroundLoop background() {
        return membership.background();
    }

    void close() {
        if (sockets != null) sockets.close();
        closedLanes.close();
        buffers.close();
        domain.close();
    }
}
