package io.verbena.provider.ibverbs;

import io.verbena.base.Fabric;
import io.verbena.base.Port;
import io.verbena.internal.util.IpRoutes;
import io.verbena.internal.util.LinkLocal;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Chooses the IP address from which a NIC calls a peer, since that address decides which NIC the kernel takes. */
final class SourceAddresses {
    private SourceAddresses() {}

    /**
     * Returns the address that this host's routes choose if the NIC has it, and otherwise another of the NIC's. Returns null
     * if the NIC's GIDs are no IP addresses, as on InfiniBand.
     */
    static @Nullable InetAddress choose(List<Port> ports, InetSocketAddress remote) {
        InetAddress peer = remote.getAddress();
        List<InetAddress> own = ports.stream()
                .flatMap(port -> port.gids().stream())
                .filter(entry -> entry.fabric() != Fabric.INFINIBAND)
                .map(entry -> LinkLocal.withScope(entry.gid().toInetAddress(), LinkLocal.scopeOf(peer)))
                .filter(address -> address.getClass() == peer.getClass()
                        && address.isLinkLocalAddress() == peer.isLinkLocalAddress())
                .toList();
        if (own.isEmpty()) return null;
        try {
            InetAddress routed = IpRoutes.localAddressFor(peer);
            return own.contains(routed) ? routed : own.getFirst();
        } catch (IOException _) {
            return own.getFirst();
        }
    }
}
