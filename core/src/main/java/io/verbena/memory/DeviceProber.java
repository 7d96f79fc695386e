package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.Connector;
import io.verbena.internal.connection.DeviceQueues;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.LocalIdentity;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.RcConnection;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.time.Duration;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Finds the best kind of device by which a node really reaches node 0, by connecting as messaging does. */
final class DeviceProber implements Connector.Owner {
    private static final int RECEIVE_DEPTH = 16;

    /** Where this end takes probes. */
    final PeerAddress address;

    private final BackgroundLoop agent;
    private final Connector mesh;
    private final Consumer<EstablishedConnection> onEstablished;

    /** The listeners are called on an agent of the probes' own. */
    DeviceProber(
            Context context,
            int nodes,
            InetAddress local,
            Consumer<EstablishedConnection> onEstablished,
            Consumer<Throwable> onFailure) {
        this.agent = new BackgroundLoop(InternalAccess.contextState(context).platform, "probes");
        this.onEstablished = onEstablished;
        var settings = new Connector.Settings(
                LocalIdentity.Service.PROBES,
                nodes,
                RECEIVE_DEPTH,
                context.options().serviceLevel());
        this.mesh = new Connector(context, agent.loop, settings, this);
        this.address = mesh.addressAt(local);
        agent.onFailure(onFailure);
        agent.start(mesh::poll);
    }

    void dial(PeerAddress target, Duration timeout, Consumer<RdmaException> onFailed) {
        agent.execute(() -> mesh.dial(target, timeout.toNanos(), onFailed));
    }

    @Override
    public HandshakeFields terms(DeviceQueues dock) {
        return HandshakeFields.NONE;
    }

    @Override
    public @Nullable String whyNoRoomFor(UUID peer) {
        return null;
    }

    @Override
    public RcConnection.Listener onEstablished(EstablishedConnection established) {
        onEstablished.accept(established);
        return RcConnection.NOBODY;
    }

    void close() {
        agent.stop(mesh::close);
    }
}
