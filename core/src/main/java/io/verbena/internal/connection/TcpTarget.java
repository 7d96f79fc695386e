package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.OptionChecks;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.List;

/** A host and port as the user named them, with the addresses that the name resolved to. */
public record TcpTarget(String host, List<InetAddress> addresses, int port) {
    /** May block, while the name is looked up. */
    public static TcpTarget resolve(Platform platform, String host, int port) {
        OptionChecks.check("A port", port, 0, 0xFFFF);
        try {
            return new TcpTarget(host, platform.sockets().resolve(host), port);
        } catch (UnknownHostException failure) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "The host '" + host + "' is unknown. Check its name, or give its address.",
                    failure);
        }
    }

    public static TcpTarget of(InetSocketAddress address) {
        return new TcpTarget(address.getAddress().getHostAddress(), List.of(address.getAddress()), address.getPort());
    }

    @Override
    public String toString() {
        return (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host) + ":" + port;
    }
}
