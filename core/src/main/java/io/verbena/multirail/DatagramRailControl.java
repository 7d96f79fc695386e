package io.verbena.multirail;

import io.verbena.base.Route;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.verbs.AddressHandle;
import io.verbena.verbs.Destination;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Sends a rail's control datagrams over UD. A rail gets a control queue pair of its own with its first data queue pairs, and
 * keeps it. Until then it uses its device's probe queue pair. An end whose address changes says so in its probes, and its peer
 * then sends to where those come from.
 */
final class DatagramRailControl extends RailControl {
    private final Runnable reopen;
    private Route route;

    /** The peer's probe queue pair, until a probe has come from the peer's control queue pair for this rail. */
    private int peerNumber;

    private @Nullable Destination destination;
    private @Nullable DatagramQueuePair ownPair;
    private boolean knowsPeersOwnPair;
    private boolean hasMoved;
    private boolean isClosed;

    DatagramRailControl(Rail rail, Route route, int peerNumber) {
        super(rail);
        this.route = route;
        this.peerNumber = peerNumber;
        this.reopen = rail.channel.shared.loop.newSignal(this::reopen);
    }

    /** Returns the queue pair that sends this rail's datagrams. */
    DatagramQueuePair pair() {
        return ownPair != null ? ownPair : rail.device.probePair();
    }

    boolean receivesOn(DatagramQueuePair pair) {
        return pair.equals(ownPair) || pair.equals(rail.device.probePair());
    }

    @Override
    MemorySegment memory() {
        return pair().memory;
    }

    @Override
    long claim() {
        return pair().claim();
    }

    @Override
    void send(long at, long bytes) {
        if (destination != null) pair().send(at, bytes, destination);
    }

    @Override
    void open() {
        if (destination != null || isClosed) return;
        AddressHandle handle = pair().tryNewAddressHandle(pair().fromPresentGid(route), reopen);
        if (handle == null) return;
        destination = handle.destination(peerNumber, pair().pair().options().queueKey());
        failure = null;
    }

    private void reopen() {
        if (destination != null || isClosed) return;
        tryOpen();
        if (destination != null && !rail.channel.state().hasEnded()) rail.handshake.onControlOpened();
    }

    @Override
    void onChosen() {
        if (ownPair == null) ownPair = rail.device.newControlPair();
    }

    @Override
    int probeFlags() {
        return (ownPair != null ? MultirailProtocol.OWN_PAIR : 0) | (hasMoved ? MultirailProtocol.MOVED : 0);
    }

    @Override
    void onProbe(int flags, int source) {
        if ((flags & MultirailProtocol.WANTS_ANSWER) == 0) hasMoved = false;
        boolean isFromOwnPair = (flags & MultirailProtocol.OWN_PAIR) != 0;
        if ((flags & MultirailProtocol.MOVED) == 0 && (knowsPeersOwnPair || !isFromOwnPair)) return;
        knowsPeersOwnPair = isFromOwnPair;
        peerNumber = source;
        if (destination != null) destination = destination.addressHandle().destination(source, destination.queueKey());
    }

    void onPeerMoved(Route toSender) {
        if (toSender.destinationGid().equals(route.destinationGid())
                && toSender.destinationLid() == route.destinationLid()) return;
        route = toSender;
        closeAddressHandle();
        tryOpen();
    }

    /** The queue pair that sends this rail's datagrams has got another number. */
    void onPairReplaced() {
        hasMoved = true;
    }

    @Override
    void onAddressChanged() {
        hasMoved = true;
        closeAddressHandle();
    }

    /** A datagram may still be in the send queue, so the closing waits for the device. */
    private void closeAddressHandle() {
        if (destination != null) rail.device.queues.runAfterDrain(destination.addressHandle()::close);
        destination = null;
    }

    @Override
    void close() {
        isClosed = true;
        DatagramQueuePair own = ownPair;
        if (own != null) rail.device.queues.runAfterDrain(() -> rail.device.closeControlPair(own));
        closeAddressHandle();
    }
}
