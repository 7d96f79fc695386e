package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The paths that one end can take.
 *
 * @param adapters its devices, best first
 * @param unusable why further devices are not among them
 * @param channels opens a channel on a device, or throws {@link RdmaException}
 * @param contextState null only if there are no devices
 */
public record AvailablePaths(
        Tcp tcp,
        List<Adapter> adapters,
        List<String> unusable,
        Function<Adapter, VerbsFrameChannel> channels,
        @Nullable ContextState contextState) {
    /** For a service that wants only the TCP connection of the handshake. */
    public static final AvailablePaths TCP_ONLY = new AvailablePaths(
            Tcp.LAST_RESORT,
            List.of(),
            List.of(),
            adapter -> {
                throw new IllegalArgumentException(adapter + " is not among the devices");
            },
            null);

    /** Whether the handshake's TCP connection may become the path. The positions are on the wire. */
    public enum Tcp {
        REFUSED,
        LAST_RESORT,
        /** It takes the place of {@code udp}, unless the peer refuses TCP. */
        BEFORE_UDP
    }
}
