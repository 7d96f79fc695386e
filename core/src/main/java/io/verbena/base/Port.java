package io.verbena.base;

import java.util.List;

/** A port of a device, as it was when it was queried. */
public final class Port {
    private final int number;
    private final PortState state;
    private final LinkLayer linkLayer;
    private final Mtu mtu;
    private final int lid;
    private final List<GidEntry> gids;

    private Port(int number, PortState state, LinkLayer linkLayer, Mtu mtu, int lid, List<GidEntry> gids) {
        this.number = number;
        this.state = state;
        this.linkLayer = linkLayer;
        this.mtu = mtu;
        this.lid = lid;
        this.gids = List.copyOf(gids);
    }

    public static Port of(int number, PortState state, LinkLayer linkLayer, Mtu mtu, int lid, List<GidEntry> gids) {
        return new Port(number, state, linkLayer, mtu, lid, gids);
    }

    /** Ports count from 1. */
    public int number() {
        return number;
    }

    public PortState state() {
        return state;
    }

    public LinkLayer linkLayer() {
        return linkLayer;
    }

    /** The active MTU. */
    public Mtu mtu() {
        return mtu;
    }

    /** The address within an InfiniBand subnet, or 0 where there is none. */
    public int lid() {
        return lid;
    }

    /** The filled slots of the GID table, in order. Their indexes may have gaps. */
    public List<GidEntry> gids() {
        return gids;
    }

    @Override
    public String toString() {
        return "port " + number + " (" + state + ", " + linkLayer + ")";
    }
}
