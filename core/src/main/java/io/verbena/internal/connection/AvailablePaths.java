package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.ContextState;
import java.net.InetAddress;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The paths that one end can take.
 *
 * @param adapters its RDMA devices, best first
 * @param unusable why further devices are not among them
 * @param channels opens a channel on a device, or throws {@link RdmaException}
 * @param tcpAdapter the device of the channel that takes over a TCP connection, or null if the owner takes the socket
 * @param contextState null only if there are no devices, and the connection may stay on the handshake's network
 */
public record AvailablePaths(
        Tcp tcp,
        List<Adapter> adapters,
        List<String> unusable,
        Function<Adapter, VerbsFrameChannel> channels,
        @Nullable Adapter tcpAdapter,
        @Nullable ContextState contextState) {
    /** For a service that wants only the TCP connection of the handshake. */
    public static final AvailablePaths TCP_ONLY = tcpOnly(null);

    /** Like {@link #TCP_ONLY}, but the connection may carry data, and so moves to the context's network. */
    public static AvailablePaths tcpOnly(@Nullable ContextState contextState) {
        return new AvailablePaths(
                Tcp.LAST_RESORT,
                List.of(),
                List.of(),
                adapter -> {
                    throw new IllegalArgumentException(adapter + " is not among the devices");
                },
                null,
                contextState);
    }

    /** Returns this host's address in the network to which a TCP path has to move, or null if it may stay. */
    @Nullable
    InetAddress networkAddress() {
        return contextState != null && contextState.adapters.allowsTcp()
                ? contextState.adapters.networkAddress()
                : null;
    }

    /** Whether TCP may become the path. The positions are on the wire. */
    public enum Tcp {
        REFUSED,
        LAST_RESORT,
        /** It comes before {@code udp}, unless the peer refuses TCP. */
        BEFORE_UDP;

        public static Tcp of(Adapters adapters) {
            return adapters.isAuto() ? BEFORE_UDP : adapters.allowsTcp() ? LAST_RESORT : REFUSED;
        }
    }
}
