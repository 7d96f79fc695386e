package io.verbena.provider.cm;

import io.verbena.base.GidEntry;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.RejectReasons;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The connection manager of one device. It hands each message to its connection or listener, or answers it itself. One thread at a time. */
public final class CmAgent {
    /** A late copy of a REQ must not pass for a new caller, so this many connections are remembered after their end. */
    private static final int MAX_ENDED = 4096;

    private static final int FIRST_EPHEMERAL_PORT = 0x8000;
    private static final int PORTS = 1 << 16;

    /** The peer's name for a connection, which is its communication ID or the number of its queue pair. */
    private record PeerKey(CmLink link, long guid, int number) {}

    final RandomGenerator random;
    /** It is new for each agent, so that no peer takes a restarted process's connections for stale ones. */
    final long guid;

    final CmTimers timers = new CmTimers();
    /** The connections that have sent a REP and have no RTU yet, by their own queue pair. */
    final Map<Integer, CmConnection> awaitingData = new HashMap<>();

    final CmCounters counters;

    private final Supplier<Port> port;
    private final Map<InetSocketAddress, CmListener> listeners = new HashMap<>();
    private final Map<Integer, CmConnection> byId = new HashMap<>();
    private final Map<PeerKey, CmConnection> byPeerId = new HashMap<>();
    private final Map<PeerKey, CmConnection> byPeerQueuePair = new HashMap<>();
    /** For each, the REJ that ended it, which may have been lost. */
    private final SequencedMap<PeerKey, Optional<CmMessage>> ended = new LinkedHashMap<>();

    public CmAgent(RandomGenerator random, Supplier<Port> port, CmCounters counters) {
        this.random = random;
        this.guid = random.nextLong();
        this.port = port;
        this.counters = counters;
    }

    GidEntry gidEntry() {
        return port.get().gids().getFirst();
    }

    public int randomPort() {
        return random.nextInt(FIRST_EPHEMERAL_PORT, PORTS);
    }

    /** Returns false if the address is taken. */
    public boolean tryListen(CmListener listener) {
        return listeners.putIfAbsent(keyOf(listener.handle.address()), listener) == null;
    }

    public void stopListening(InetSocketAddress address) {
        listeners.remove(keyOf(address));
    }

    /** The wildcards of IPv4 and IPv6 are one address, as they are for Java's sockets. */
    private static InetSocketAddress keyOf(InetSocketAddress address) {
        return address.getAddress().isAnyLocalAddress() ? new InetSocketAddress(address.getPort()) : address;
    }

    public CmConnection connect(
            CmLink link,
            InetAddress source,
            InetSocketAddress remote,
            ConnectionParameters own,
            CmConnection.Observer observer,
            long now) {
        var connection =
                new CmConnection(this, link, new InetSocketAddress(source, randomPort()), remote, own, observer);
        connection.connect(now);
        return connection;
    }

    /** Takes any bytes that a peer has sent. Returns the connection that they are for, if there is one. */
    public @Nullable CmConnection onMessage(CmLink link, byte[] bytes, long now) {
        CmMessage message = CmMessage.decode(bytes);
        if (message == null || (message.senderId() == 0 && message.type() != CmType.REJ)) {
            counters.malformed.incrementAndGet();
            return null;
        }
        CmConnection connection = find(link, message);
        if (connection != null) connection.onMessage(message, now);
        else if (message.type() == CmType.REQ) return onRequest(link, message, now);
        else if (message.type() == CmType.DREQ)
            link.send(answer(CmType.DREP, message).bytes());
        else if (message.type() == CmType.REP)
            link.send(rejection(message, RejectReasons.TIMEOUT).bytes());
        else if (message.type() == CmType.REJ && message.reason() == RejectReasons.TIMEOUT && message.receiverId() == 0)
            remember(idKey(link, message), null);
        return connection;
    }

    private @Nullable CmConnection find(CmLink link, CmMessage message) {
        if (message.type() == CmType.REQ || (message.type() == CmType.REJ && message.receiverId() == 0))
            return byPeerId.get(idKey(link, message));
        CmConnection connection = byId.get(message.receiverId());
        return connection != null && connection.isFromPeer(link, message) ? connection : null;
    }

    private @Nullable CmConnection onRequest(CmLink link, CmMessage request, long now) {
        PeerKey key = idKey(link, request);
        if (ended.containsKey(key)) {
            ended.get(key).ifPresent(rejection -> link.send(rejection.bytes()));
            return null;
        }
        CmListener listener = listenerFor(request);
        if (listener == null) return refuse(link, request, RejectReasons.NO_LISTENER);
        Mtu proposed = request.mtu();
        if (!request.isForRc()) return refuse(link, request, RejectReasons.TRANSPORT);
        if (!request.senderGid().equals(link.gid())
                || !link.isAt(request.senderAddress().getAddress())) return refuse(link, request, RejectReasons.GID);
        if (proposed == null || proposed.bytes() > port.get().mtu().bytes())
            return refuse(link, request, RejectReasons.MTU);
        if (endStale(link, request)) return refuse(link, request, RejectReasons.STALE_CONNECTION);
        if (listener.halfOpen >= listener.backlog) return refuse(link, request, RejectReasons.NO_RESOURCES);
        listener.halfOpen++;
        var connection = new CmConnection(this, link, request, listener);
        assignId(connection);
        indexByPeer(connection);
        connection.announce(listener.handle, now);
        return connection;
    }

    private @Nullable CmListener listenerFor(CmMessage request) {
        if (request.port() < 0 || !request.hasIpHeader()) return null;
        CmListener exact = listeners.get(request.receiverAddress());
        return exact != null ? exact : listeners.get(new InetSocketAddress(request.port()));
    }

    /** The caller acts on the first answer, so a later copy of the REQ gets the same one. */
    private @Nullable CmConnection refuse(CmLink link, CmMessage request, int reason) {
        CmMessage rejection = rejection(request, reason);
        counters.refused.incrementAndGet();
        remember(idKey(link, request), rejection);
        link.send(rejection.bytes());
        return null;
    }

    private CmMessage rejection(CmMessage message, int reason) {
        int about = message.type() == CmType.REQ ? CmMessage.ABOUT_REQ : CmMessage.ABOUT_REP;
        return answer(CmType.REJ, message).rejecting(about, reason, guid, new byte[0]);
    }

    private static CmMessage answer(CmType type, CmMessage message) {
        return CmMessage.of(
                type,
                message.transaction(),
                message.type() == CmType.REQ ? 0 : message.receiverId(),
                message.senderId());
    }

    /** A queue pair has one peer, so an older connection to the one that this message names has ended unnoticed. */
    private boolean endStale(CmLink link, CmMessage proposal) {
        CmConnection older = byPeerQueuePair.get(queuePairKey(link, proposal));
        if (older == null) return false;
        counters.stale.incrementAndGet();
        older.onPeerGone();
        return true;
    }

    /** Tells that a packet from its peer has reached this queue pair, which stands in for an RTU that is late or lost. */
    public void onFirstPacket(int queuePair) {
        CmConnection connection = awaitingData.get(queuePair);
        if (connection != null) connection.onConfirmed();
    }

    /** Returns {@link Long#MAX_VALUE} if no timer runs. */
    public long nanosUntilDue(long now) {
        return timers.nanosUntilDue(now);
    }

    public void runTimers(long now) {
        timers.runDue(now);
    }

    void assignId(CmConnection connection) {
        timers.clear(connection);
        if (byId.remove(connection.id) == null) counters.connections.incrementAndGet();
        do connection.id = random.nextInt();
        while (connection.id == 0 || byId.putIfAbsent(connection.id, connection) != null);
    }

    void indexByPeer(CmConnection connection) {
        CmMessage theirs = Objects.requireNonNull(connection.theirs);
        endStale(connection.link, theirs);
        byPeerId.put(idKey(connection.link, theirs), connection);
        byPeerQueuePair.put(queuePairKey(connection.link, theirs), connection);
    }

    void forget(CmConnection connection, @Nullable CmMessage rejection) {
        timers.clear(connection);
        byId.remove(connection.id);
        counters.connections.decrementAndGet();
        CmMessage theirs = connection.theirs;
        if (theirs == null) return;
        byPeerId.remove(idKey(connection.link, theirs), connection);
        byPeerQueuePair.remove(queuePairKey(connection.link, theirs), connection);
        if (theirs.type() == CmType.REQ) remember(idKey(connection.link, theirs), rejection);
    }

    private void remember(PeerKey key, @Nullable CmMessage rejection) {
        if (key.link.isReliable()) return;
        ended.put(key, Optional.ofNullable(rejection));
        if (ended.size() > MAX_ENDED) ended.pollFirstEntry();
    }

    private static PeerKey idKey(CmLink link, CmMessage message) {
        return new PeerKey(link, message.guid(), message.senderId());
    }

    private static PeerKey queuePairKey(CmLink link, CmMessage message) {
        return new PeerKey(link, message.guid(), message.queuePair());
    }
}
