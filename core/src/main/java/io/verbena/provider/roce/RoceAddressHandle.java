package io.verbena.provider.roce;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import io.verbena.provider.spi.ProviderAddressHandle;
import org.jspecify.annotations.Nullable;

/** A peer's address and UDP port, with the traffic class and hop limit of the packets that are sent to it. */
public final class RoceAddressHandle implements ProviderAddressHandle {
    /** The only port that a NIC or Soft-RoCE answers to. */
    public static final int ROCE_PORT = 4791;

    // RoCE leaves the LID unused, so a device on another port reports the port as its LID. NICs send from higher ports.
    static final int FIRST_OTHER_PORT = 1024;
    static final int LAST_OTHER_PORT = 0xBFFF;

    // The engine's lock guards these three.
    @Nullable
    PathMtu path;

    /** Whether a packet has shown that the peer is a NIC or Soft-RoCE, which answer no probes. */
    boolean isOtherStack;

    /** Whether the system has refused a packet to the peer as too long, since the peer last acknowledged one. */
    boolean wasRefusedAsTooLong;

    private final Gid gid;
    private final int port;
    private final int trafficClass;
    private final int hopLimit;

    /** Guarded by the engine's lock. It never returns to false, so that no packet can weaken later ICRC checks. */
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

    /** Whether the peer is known to be Verbena, either from a packet or because no other stack receives on its port. */
    boolean isVerbena() {
        return isVerbena;
    }

    /** Records that the peer sent a packet that {@link #looksLikeVerbena} and that passed the stricter ICRC check. */
    void confirmVerbena() {
        isVerbena = true;
    }

    /**
     * Verbena sends from the port that it receives on, and leaves MigReq clear. Soft-RoCE and most NICs send from ports
     * above {@link #LAST_OTHER_PORT}, and NICs set MigReq.
     */
    static boolean looksLikeVerbena(PacketHeaders packet, IpUdpHeader ipHeader, int receivingPort) {
        return ipHeader.sourcePort == receivingPort && (packet.flags & PacketHeaders.MIGRATION_REQUEST) == 0;
    }

    @Override
    public void close() {}
}
