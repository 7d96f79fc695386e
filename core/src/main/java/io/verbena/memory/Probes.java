package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.link.Agent;
import io.verbena.link.Insides;
import io.verbena.link.Party;
import io.verbena.link.Terms;
import io.verbena.mesh.Address;
import io.verbena.mesh.Connection;
import io.verbena.mesh.Dock;
import io.verbena.mesh.Established;
import io.verbena.mesh.Mesh;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.time.Duration;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Finds the best kind of device by which a node really reaches node 0, by connecting as messaging does. */
final class Probes implements Mesh.Owner {
    private static final int RECEIVE_DEPTH = 16;

    /** Where this end takes probes. */
    final Address address;

    private final Agent agent;
    private final Mesh mesh;
    private final Consumer<Established> onEstablished;

    /** The listeners are called on an agent of the probes' own. */
    Probes(
            Context context,
            int nodes,
            InetAddress local,
            Consumer<Established> onEstablished,
            Consumer<Throwable> onFailure) {
        this.agent = new Agent(Insides.site(context).world, "probes");
        this.onEstablished = onEstablished;
        var settings = new Mesh.Settings(
                Party.Service.PROBES, nodes, RECEIVE_DEPTH, context.options().serviceLevel());
        this.mesh = new Mesh(context, agent.loop, settings, this);
        this.address = mesh.addressAt(local);
        agent.onFailure(onFailure);
        agent.start(mesh::poll);
    }

    void dial(Address target, Duration timeout, Consumer<RdmaException> onFailed) {
        agent.execute(() -> mesh.dial(target, timeout.toNanos(), onFailed));
    }

    @Override
    public Terms terms(Dock dock) {
        return Terms.NONE;
    }

    @Override
    public @Nullable String whyNoRoomFor(UUID peer) {
        return null;
    }

    @Override
    public Connection.Listener onEstablished(Established established) {
        onEstablished.accept(established);
        return Connection.NOBODY;
    }

    void close() {
        agent.stop(mesh::close);
    }
}
