package io.verbena.roce;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import io.verbena.spi.RouteHandle;

/** Where packets go, and how they are marked. It is also the address handle. */
public record Peer(Gid gid, int port, int trafficClass, int hopLimit) implements RouteHandle {
    /** The only port that a NIC or Soft-RoCE answers to. */
    public static final int ROCE_PORT = 4791;

    // RoCE leaves the LID unused, so a device on another port gives that as its LID. Above these, NICs send from.
    static final int FIRST_OTHER_PORT = 1024;
    static final int LAST_OTHER_PORT = 0xBFFF;

    static Peer of(Route route) {
        int lid = lidOf(route.destinationLid());
        return new Peer(
                route.destinationGid().orElseThrow(),
                lid == 0 ? ROCE_PORT : lid,
                route.trafficClass(),
                Math.max(1, route.hopLimit()));
    }

    static int lidOf(int port) {
        return port >= FIRST_OTHER_PORT && port <= LAST_OTHER_PORT && port != ROCE_PORT ? port : 0;
    }

    boolean hasSent(Envelope envelope) {
        return envelope.sourceLow == gid.low()
                && envelope.sourceHigh == gid.high()
                && (port == ROCE_PORT || port == envelope.sourcePort);
    }

    @Override
    public void close() {}
}
