package io.verbena.provider.roce;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import io.verbena.provider.spi.ProviderAddressHandle;

/** Where packets go, and how they are marked. It is also the address handle. */
public final class RoceAddressHandle implements ProviderAddressHandle {
    /** The only port that a NIC or Soft-RoCE answers to. */
    public static final int ROCE_PORT = 4791;

    // RoCE leaves the LID unused, so a device on another port gives that as its LID. Above these, NICs send from.
    static final int FIRST_OTHER_PORT = 1024;
    static final int LAST_OTHER_PORT = 0xBFFF;

    private final Gid gid;
    private final int port;
    private final int trafficClass;
    private final int hopLimit;

    /** Guarded by the engine's lock. It never goes back to false, so no packet can weaken the check of later ones. */
    private boolean isVerbena;

    RoceAddressHandle(Gid gid, int port, int trafficClass, int hopLimit) {
        this.gid = gid;
        this.port = port;
        this.trafficClass = trafficClass;
        this.hopLimit = hopLimit;
        this.isVerbena = port != ROCE_PORT;
    }

    public Gid gid() {
        return gid;
    }

    public int port() {
        return port;
    }

    public int trafficClass() {
        return trafficClass;
    }

    public int hopLimit() {
        return hopLimit;
    }

    static RoceAddressHandle of(Route route) {
        int lid = lidOf(route.destinationLid());
        return new RoceAddressHandle(
                route.destinationGid().orElseThrow(),
                lid == 0 ? ROCE_PORT : lid,
                route.trafficClass(),
                Math.max(1, route.hopLimit()));
    }

    static int lidOf(int port) {
        return port >= FIRST_OTHER_PORT && port <= LAST_OTHER_PORT && port != ROCE_PORT ? port : 0;
    }

    boolean isSourceOf(IpUdpHeader ipHeader) {
        return ipHeader.sourceLow == gid.low()
                && ipHeader.sourceHigh == gid.high()
                && (port == ROCE_PORT || port == ipHeader.sourcePort);
    }

    /** Whether the peer is known to be Verbena: by its port, which no other stack receives on, or by a packet. */
    boolean isVerbena() {
        return isVerbena;
    }

    /** A packet that {@link #looksLikeVerbena} has come from the peer, and has passed the check for such packets. */
    void confirmVerbena() {
        isVerbena = true;
    }

    /**
     * Verbena sends from the port that it receives on, and leaves MigReq clear. Soft-RoCE sends from the ports above
     * those, as most NICs do, and NICs set MigReq.
     */
    static boolean looksLikeVerbena(PacketHeaders packet, IpUdpHeader ipHeader, int receivingPort) {
        return ipHeader.sourcePort == receivingPort && (packet.flags & PacketHeaders.MIGRATION_REQUEST) == 0;
    }

    @Override
    public void close() {}
}
