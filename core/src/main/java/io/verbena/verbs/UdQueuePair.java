package io.verbena.verbs;

import io.verbena.base.Port;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import java.lang.foreign.MemorySegment;

/**
 * An unreliable datagram (UD) queue pair, which exchanges messages of at most the port's MTU with any number of peers.
 * A datagram is silently dropped if no receive is posted, the receive is too small, or the Q_Key does not match.
 */
public final class UdQueuePair extends QueuePair {
    /** The number of bytes at the start of each receive buffer that hold the network header. The payload follows. */
    public static final int HEADER_BYTES = 40;

    private final UdBatch single = newSendBatch(1);

    UdQueuePair(Dependencies dependencies) {
        super(QueuePairType.UD, dependencies);
    }

    /** Makes the queue pair ready to send and receive: moves from RESET or INIT to RTS, according to the options. */
    public void activate() {
        ensureInitialized();
        modify(QueuePairState.RTR);
        modify(
                QueuePairState.RTS,
                QueuePairAttributes.builder().sendPsn(address().psn()).build());
    }

    /** Returns the route to the sender of a received datagram, whose receive buffer starts at {@code offset}. */
    public Route routeToSender(Completion received, Region buffer, long offset) {
        if (!received.isSuccess() || !received.isReceive() || received.queuePairNumber() != number()) {
            throw new IllegalArgumentException(
                    "Only a datagram that %s received has a sender, not: %s.".formatted(this, received));
        }
        MemorySegment header = buffer.segment().asSlice(offset, HEADER_BYTES);
        Port port = RouteResolver.port(domain().device, attributes().port());
        return RouteResolver.toSender(received, header, port, path(), options().hopLimit());
    }

    /** Creates an address handle for {@code peer}. The handle stays open until the caller closes it or the device. */
    public Destination newDestination(QueuePairAddress peer) {
        if (peer.type() != QueuePairType.UD) {
            throw new IllegalArgumentException("A datagram goes to a UD queue pair, not to an " + peer + ".");
        }
        return domain().newAddressHandle(routeTo(peer)).destination(peer.number(), peer.queueKey());
    }

    /** Creates an address handle for a datagram's sender, which is assumed to have this queue pair's Q_Key. */
    public Destination newDestination(Completion received, Region buffer, long offset) {
        return domain().newAddressHandle(routeToSender(received, buffer, offset))
                .destination(received.sourceQueuePairNumber(), address().queueKey());
    }

    public boolean trySend(long id, Region region, long offset, long length, Destination destination) {
        return trySend(id, region, offset, length, destination, SendFlags.SIGNALED);
    }

    public boolean trySend(long id, Region region, long offset, long length, Destination destination, SendFlags flags) {
        single.clear();
        single.send(id, destination).add(region, offset, length).flags(flags);
        return single.tryPost();
    }

    public boolean trySendWithImmediate(
            long id, Region region, long offset, long length, Destination destination, int immediate, SendFlags flags) {
        single.clear();
        single.send(id, destination)
                .add(region, offset, length)
                .immediate(immediate)
                .flags(flags);
        return single.tryPost();
    }

    /** Creates a reusable batch, for posting several datagrams at once and for datagrams with several buffers. */
    public UdBatch newSendBatch(int capacity) {
        return new UdBatch(sends, capacity, domain());
    }
}
