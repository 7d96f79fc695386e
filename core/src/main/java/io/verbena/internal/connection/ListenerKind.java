package io.verbena.internal.connection;

import io.verbena.internal.linux.AbstractName;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import java.net.InetSocketAddress;
import java.util.HexFormat;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What a TCP listener can do beyond plain TCP. A listener shows its kind by holding an {@link AbstractName} that is made
 * of its address and port, so a client finds out without sending the listener a byte. The positions are on the wire.
 */
public enum ListenerKind {
    /** The listener takes the handshake of a stream. */
    STREAM,
    /** The listener's process can move an accepted connection off TCP, and takes requests for that on a Unix socket. */
    SOCKETS;

    /** Returns the name that a listener with this local address holds. */
    public String nameOf(InetSocketAddress listener) {
        return nameOf(listener.getAddress().getAddress(), listener.getPort());
    }

    private String nameOf(byte[] address, int port) {
        return String.join(
                "-",
                "verbena",
                name().toLowerCase(Locale.ROOT),
                HexFormat.of().formatHex(address),
                Integer.toString(port));
    }

    /** Returns null if another listener has the name, or if this system has no such names. */
    public @Nullable AbstractName tryAdvertise(InetSocketAddress listener) {
        try {
            return Linux.IS_SUPPORTED ? AbstractName.tryHold(nameOf(listener)) : null;
        } catch (SystemCallException _) {
            return null;
        }
    }

    /** Returns the name of the listener of this kind that serves an address of this host, or null if there is none. */
    public @Nullable String find(InetSocketAddress server) {
        if (!Linux.IS_SUPPORTED) return null;
        byte[] address = server.getAddress().getAddress();
        // The JDK's wildcard socket is an IPv6 socket that takes IPv4 too.
        byte[][] candidates = {address, new byte[16], new byte[address.length]};
        try {
            for (byte[] candidate : candidates) {
                String name = nameOf(candidate, server.getPort());
                if (AbstractName.isHeld(name)) return name;
            }
        } catch (SystemCallException _) {
            // Without a descriptor to ask with, the listener counts as plain.
        }
        return null;
    }

    /** Returns whether both ends of a TCP connection are in this network namespace. */
    public static boolean isOnThisHost(InetSocketAddress local, InetSocketAddress remote) {
        return remote.getAddress().isLoopbackAddress() || remote.getAddress().equals(local.getAddress());
    }
}
