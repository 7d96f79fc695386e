package io.verbena.internal.util;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.DatagramChannel;

/** Asks this host's routing table. */
public final class IpRoutes {
    private static final int DISCARD_PORT = 9;

    private IpRoutes() {}

    /** Returns the address from which this host reaches the peer. Connecting a UDP socket finds it without sending a packet. */
    public static InetAddress localAddressFor(InetAddress peer) throws IOException {
        try (DatagramChannel socket = DatagramChannel.open()) {
            socket.connect(new InetSocketAddress(peer, DISCARD_PORT));
            return ((InetSocketAddress) socket.getLocalAddress()).getAddress();
        }
    }
}
