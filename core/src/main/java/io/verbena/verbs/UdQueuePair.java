package io.verbena.verbs;

import io.verbena.base.Port;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import java.lang.foreign.MemorySegment;

/**
 * Unreliable datagrams of at most the port's MTU, to and from any number of peers. One that finds no receive, too small
 * a receive or another Q_Key is dropped without a word.
 */
public final class UdQueuePair extends QueuePair {
    /** Each receive begins with this much room for the network header. The payload follows it. */
    public static final int HEADER_BYTES = 40;

    private final UdBatch single = newSendBatch(1);

    UdQueuePair(Dependencies dependencies) {
        super(QueuePairType.UD, dependencies);
    }

    /** Goes from RESET or INIT to RTS, by the options. */
    public void activate() {
        ensureInitialized();
        modify(QueuePairState.RTR);
        modify(
                QueuePairState.RTS,
                QueuePairAttributes.builder().sendPsn(address().psn()).build());
    }

    /** The route back to the sender of a datagram, whose receive buffer starts at {@code offset}. */
    public Route routeToSender(Completion received, Region buffer, long offset) {
        if (!received.isSuccess() || !received.isReceive() || received.queuePairNumber() != number()) {
            throw new IllegalArgumentException(
                    "Only a datagram that %s received has a sender, not: %s.".formatted(this, received));
        }
        MemorySegment header = buffer.segment().asSlice(offset, HEADER_BYTES);
        Port port = RouteResolver.port(domain().device, attributes().port());
        return RouteResolver.toSender(received, header, port, path(), options().hopLimit());
    }

    /** Makes an address handle for {@code peer}. It stays open until it, or the device, is closed. */
    public Destination newDestination(QueuePairAddress peer) {
        if (peer.type() != QueuePairType.UD) {
            throw new IllegalArgumentException("A datagram goes to a UD queue pair, not to an " + peer + ".");
        }
        return domain().newAddressHandle(routeTo(peer)).destination(peer.number(), peer.queueKey());
    }

    /** Makes an address handle for the sender of a datagram, which is taken to have this queue pair's Q_Key. */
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

    /** Makes a reusable batch, for chains of requests and for gather lists. */
    public UdBatch newSendBatch(int capacity) {
        return new UdBatch(sends, capacity, domain());
    }
}
