package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.ConnectionId;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.connection.PeerDial;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.CounterTotals;
import io.verbena.internal.pool.Adapter;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** An endpoint's sessions: for each id at most one that accepts sends, and those that are closing or have ended. */
final class SessionTable implements PeerConnector.Owner {
    static final CounterSchema<SessionTable> COUNTERS = PeerConnector.COUNTERS
            .<SessionTable>within(it -> it.connector)
            .level("peers.current", "Peers that are connected or connecting", it -> it.current.size())
            .count("peers.opened", "Connections that were begun", it -> it.opened)
            .count("peers.failed", "Connections that broke, or could not be made", it -> it.failed);

    final PeerConnector connector;
    final CounterTotals<Session> traffic;
    private final CounterTotals<SessionTable> endpoints;

    private final EndpointState shared;
    /** The newest session with each id, unless that session has ended. */
    private final Map<ConnectionId, Session> current = new LinkedHashMap<>();
    /** Closing sessions whose peer the user has connected to again. The new session dials once the old has ended. */
    private final Map<ConnectionId, Predecessor> predecessors = new LinkedHashMap<>();
    /** The sessions that have ended and wait for their channel to close, each with the failure for its sends. */
    private final SequencedMap<Session, RdmaException> ending = new LinkedHashMap<>();

    private long opened;
    private long failed;
    private boolean isClosing;

    private record Predecessor(Session session, PeerDial nextDial) {}

    SessionTable(EndpointState shared, Context context) {
        this.shared = shared;
        EndpointOptions options = shared.options;
        var settings = new PeerConnector.Settings(
                HandshakeCredentials.Service.MESSAGING,
                options.maxPeers(),
                options.receiveDepth(),
                options.connectServiceLevel());
        this.traffic = shared.contextState.counterRegistry.totalsOf("messaging", SessionCounters.COUNTERS);
        this.endpoints = shared.contextState.counterRegistry.totalsOf("messaging", COUNTERS);
        this.connector = new PeerConnector(context, shared.loop, settings, this);
        endpoints.add(this);
    }

    List<Session> sessions() {
        return Stream.concat(predecessors.values().stream().map(Predecessor::session), current.values().stream())
                .toList();
    }

    /** Returns the session with the dial's peer. If a usable session exists already, the dial is cancelled. */
    Session connect(PeerDial dial) {
        ConnectionId id = dial.id();
        Session known = current.get(id);
        if (known != null && known.state() != ConnectionState.CLOSING) {
            dial.cancel();
            return known;
        }
        if (whyNoRoomFor(id) != null || predecessors.containsKey(id)) {
            dial.cancel();
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "This endpoint has its limit of %d peers, or two closing connections to this one. Wait for some to close, or raise maxPeers."
                            .formatted(shared.options.maxPeers()));
        }
        Session session = open(id);
        if (known == null) {
            dial.start(session::fail);
        } else {
            dial.postpone();
            predecessors.put(id, new Predecessor(known, dial));
        }
        return session;
    }

    private Session open(ConnectionId id) {
        var session = new Session(shared, this, id, ++opened);
        traffic.add(session);
        current.put(id, session);
        return session;
    }

    @Override
    public HandshakeFields fieldsFor(Adapter adapter) {
        return HandshakeFields.NONE
                .with(Session.FIELD_MAX_MESSAGE_BYTES, shared.options.maxMessageBytes())
                .with(Session.FIELD_MAX_CHUNK_BYTES, MessageReceiver.maxChunkBytesOn(adapter))
                .with(Session.FIELD_TAKES_REPLY_FLOW, shared.isBlocking ? 1 : 0)
                .with(Session.FIELD_TAKES_WINDOWS, ChunkWindows.areUsableOn(adapter) ? 1 : 0);
    }

    @Override
    public @Nullable String whyNoRoomFor(ConnectionId id) {
        int room = shared.options.maxPeers() - current.size();
        // Admitted callers count against the limit too, unless they only replace a session.
        Set<ConnectionId> arriving = connector.arriving();
        boolean hasRoom = arriving.size() < room
                || current.containsKey(id)
                || arriving.stream()
                                .filter(other -> !other.equals(id) && !current.containsKey(other))
                                .count()
                        < room;
        return hasRoom ? null : "it has its limit of %d peers (maxPeers)".formatted(shared.options.maxPeers());
    }

    /** A shared connection does without a {@link LivenessSocket}, so that thousands of peers need no descriptors. */
    @Override
    public boolean keepsSocketOf(EstablishedConnection connection) {
        return connection.id().isIndependent();
    }

    @Override
    public void onEstablished(EstablishedConnection established) {
        ConnectionId id = established.id();
        Predecessor predecessor = predecessors.get(id);
        Session oldest = predecessor != null ? predecessor.session : current.get(id);
        if (oldest != null && oldest.path() != null) {
            oldest.fail(RdmaException.Kind.DISCONNECTED, oldest + " has given up this connection, and made a new one.");
            oldest = current.get(id);
        }
        Session session = oldest != null ? oldest : open(id);
        session.start(established);
        if (isClosing) session.close();
    }

    /** Removes a session that has ended. {@link #finish} follows when its channel has closed. */
    void onEnding(Session session, RdmaException cause) {
        ConnectionId id = session.id;
        ending.put(session, cause);
        if (session.state() == ConnectionState.FAILED) failed++;
        Predecessor predecessor = predecessors.remove(id);
        if (predecessor == null) {
            current.remove(id);
            connector.cancelDial(id);
        } else if (predecessor.session.equals(session)) {
            connector.cancelDial(id);
            Session successor = current.get(id);
            // The dial waits for a timer, because the peer's own new connection may be what ended the old session.
            shared.loop
                    .newTimer(() -> dialIfUnconnected(successor, predecessor.nextDial))
                    .start(0);
        } else {
            predecessor.nextDial.cancel();
            current.put(id, predecessor.session);
        }
    }

    private static void dialIfUnconnected(@Nullable Session session, PeerDial dial) {
        if (session != null && session.path() == null && !session.state().hasEnded()) dial.start(session::fail);
        else dial.cancel();
    }

    void finish(Session session) {
        RdmaException cause = ending.remove(session);
        if (cause != null) session.finish(cause);
    }

    boolean isEmpty() {
        return current.isEmpty() && ending.isEmpty();
    }

    /** Accepts no new peers, and closes each session gracefully. */
    void closeGracefully() {
        if (isClosing) return;
        isClosing = true;
        connector.shut();
        sessions().forEach(Session::close);
    }

    /** Ends the remaining sessions at once: as failed if there is a cause, and otherwise as closed. */
    void close(@Nullable RdmaException cause) {
        try {
            for (Session session : sessions().reversed()) {
                if (cause == null) session.closeNow();
                else session.end(ConnectionState.FAILED, cause);
            }
        } finally {
            connector.close();
            endpoints.remove(this);
        }
        while (!ending.isEmpty()) finish(ending.firstEntry().getKey());
    }

    /** Tells the handler of a call that failed before its peer was identified, as of a peer that never connected. */
    void onUnreachable(RdmaException cause) {
        new Session(shared, this, new ConnectionId(HandshakeMessage.NOBODY, ConnectionId.SHARED), 0).fail(cause);
    }
}
