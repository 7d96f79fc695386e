package io.verbena.base;

import java.util.List;

/** A snapshot of one of a device's network ports. */
public final class Port {
    private final int number;
    private final PortState state;
    private final LinkLayer linkLayer;
    private final Mtu mtu;
    private final int lid;
    private final List<GidEntry> gids;

    private final boolean requiresGlobalRoute;

    private Port(
            int number,
            PortState state,
            LinkLayer linkLayer,
            Mtu mtu,
            int lid,
            List<GidEntry> gids,
            boolean requiresGlobalRoute) {
        this.requiresGlobalRoute = requiresGlobalRoute;
        this.number = number;
        this.state = state;
        this.linkLayer = linkLayer;
        this.mtu = mtu;
        this.lid = lid;
        this.gids = List.copyOf(gids);
    }

    public static Port of(int number, PortState state, LinkLayer linkLayer, Mtu mtu, int lid, List<GidEntry> gids) {
        return new Port(number, state, linkLayer, mtu, lid, gids, false);
    }

    /** Returns a copy for which {@link #requiresGlobalRoute} is true. */
    public Port requiringGlobalRoute() {
        return new Port(number, state, linkLayer, mtu, lid, gids, true);
    }

    /** Returns whether routes need the peer's GID even within an InfiniBand subnet, as on a virtual function. */
    public boolean requiresGlobalRoute() {
        return requiresGlobalRoute;
    }

    /** Returns the port's number. The first port is 1. */
    public int number() {
        return number;
    }

    public PortState state() {
        return state;
    }

    public LinkLayer linkLayer() {
        return linkLayer;
    }

    /** Returns the active MTU, which can be lower than the hardware's maximum. */
    public Mtu mtu() {
        return mtu;
    }

    /**
     * Returns the port's address within an InfiniBand subnet (its LID). On {@code udp} this is the UDP port, or 0 for
     * port 4791. Other ports return 0.
     */
    public int lid() {
        return lid;
    }

    /** Returns the entries of the port's GID table in index order. The indexes may have gaps. */
    public List<GidEntry> gids() {
        return gids;
    }

    @Override
    public String toString() {
        return "port " + number + " (" + state + ", " + linkLayer + ")";
    }
}
