package io.verbena.internal.util;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import org.jspecify.annotations.Nullable;

/**
 * An IPv6 link-local address names a host only together with a scope, which is the interface that leads there. GIDs and
 * records carry no scope, since it means nothing on another host, so their reader has to supply its own.
 */
public final class LinkLocal {
    private LinkLocal() {}

    /** Returns the address's scope, or 0 if it has none. */
    public static int scopeOf(@Nullable InetAddress address) {
        return address instanceof Inet6Address six && six.isLinkLocalAddress() ? six.getScopeId() : 0;
    }

    public static boolean lacksScope(InetAddress address) {
        return address instanceof Inet6Address six && six.isLinkLocalAddress() && six.getScopeId() == 0;
    }

    /** Gives the address this scope, if it lacks one. */
    public static InetAddress withScope(InetAddress address, int scope) {
        try {
            return scope != 0 && lacksScope(address)
                    ? Inet6Address.getByAddress(null, address.getAddress(), scope)
                    : address;
        } catch (UnknownHostException impossible) {
            throw new AssertionError("16 bytes are an address", impossible);
        }
    }
}
