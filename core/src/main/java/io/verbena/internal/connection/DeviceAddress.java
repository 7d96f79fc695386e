package io.verbena.internal.connection;

import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Platform;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** A queue pair of a peer, and the kind of device that it is on. */
public record DeviceAddress(Adapter.Kind kind, QueuePairAddress queuePair) {
    static final String ONLY_ON_LOOPBACK =
            "the peer waits only on its own loopback; connect by host and port, or give it VERBENA_NETWORK or VERBENA_LOCAL_ADDRESS";

    /**
     * Returns the device from which this one is reached: {@code adapter}, or for plain {@code udp} that at the right address.
     *
     * @param hostId the peer's {@link Platform#hostId}
     * @param via the address at which TCP has reached the peer, if it has
     * @throws RdmaException whose message is why there is no route
     */
    public Adapter reachFrom(Adapter adapter, long hostId, @Nullable InetAddress via, ContextState contextState) {
        checkReachable(adapter, hostId, contextState.platform);
        if (!contextState.adapters.followsPeers(adapter)) return adapter;
        return towards(contextState.adapters.withScope(ipAddress(), via), adapter, contextState);
    }

    /** Returns whether a UD queue pair waits at this address. A device without UD gives only its port. */
    public boolean takesDatagrams() {
        return queuePair.type() == QueuePairType.UD;
    }

    InetAddress ipAddress() {
        return queuePair.gid().toInetAddress();
    }

    void checkReachable(Adapter adapter, long hostId, Platform platform) {
        if (queuePair.linkLayer() != adapter.path().port().linkLayer())
            throw unreachable("the peer is on " + queuePair.linkLayer());
        if (kind == Adapter.Kind.UDP && ipAddress().isLoopbackAddress() && platform.isOtherHost(hostId))
            throw unreachable(ONLY_ON_LOOPBACK);
    }

    /**
     * Returns {@code adapter}, or for plain {@code udp} the device at the address from which the system reaches the peer. That
     * depends on the routes alone, so a peer cannot have a device opened for each address that it dials.
     */
    public static Adapter towards(InetAddress peer, Adapter adapter, ContextState contextState) {
        if (!contextState.adapters.followsPeers(adapter)) return adapter;
        try {
            return contextState.adapters.udpAt(
                    contextState.platform.sockets().localAddressFor(contextState.adapters.withScope(peer, null)));
        } catch (IOException | RdmaException failure) {
            throw unreachable("no route to " + peer.getHostAddress() + ": " + failure.getMessage());
        }
    }

    private static RdmaException unreachable(String why) {
        return new RdmaException(RdmaException.Kind.UNAVAILABLE, why);
    }
}
