package io.verbena.provider.spi;

import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import java.net.InetSocketAddress;

/** The failures that the connection managers of all providers share. */
public final class ConnectionErrors {
    private ConnectionErrors() {}

    /** Returns the address as users write it. */
    public static String describe(InetSocketAddress address) {
        Gid gid = Gid.of(address.getAddress());
        return (gid.isIpv4() ? address.getAddress().getHostAddress() : "[" + gid + "]") + ":" + address.getPort();
    }

    public static RdmaException addressInUse(InetSocketAddress local) {
        return cannotListen(local, "the port is in use. Choose another, or 0 for any free port");
    }

    public static RdmaException cannotListen(InetSocketAddress local, String why) {
        return new RdmaException(
                RdmaException.Kind.UNAVAILABLE, "Cannot listen on %s: %s.".formatted(describe(local), why));
    }

    public static RdmaException cannotReach(InetSocketAddress remote, String why) {
        return new RdmaException(
                RdmaException.Kind.UNAVAILABLE, "Cannot reach %s: %s.".formatted(describe(remote), why));
    }
}
