package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import org.jspecify.annotations.Nullable;

/** A transport's part in one handshake, at either end. It hears exactly once of the outcome, unless it cancels the handshake. */
public interface ConnectionOwner {
    /**
     * Returns what the peer is told with an offer or an answer, in fields from {@link HandshakeStateMachine#FIRST_TRANSPORT_FIELD}.
     * A listener refuses its TCP connection as the path by throwing {@link RdmaException}.
     *
     * @param channel null if the path is TCP, and the owner takes the socket itself
     */
    default HandshakeFields fieldsFor(@Nullable VerbsFrameChannel channel) {
        return HandshakeFields.NONE;
    }

    /** Throws {@link IllegalArgumentException} if no channel can be had with a peer that has said this. */
    default void checkFields(HandshakeFields theirs) {}

    /**
     * Asked before each offer is made or answered. Returns false to have it asked again shortly.
     *
     * @throws RdmaException at a listener, to refuse the peer
     */
    default boolean mayProceed(ConnectionId id) {
        return true;
    }

    /**
     * At a listener: the caller may now count the channel as connected, and send. Unless the owner sets a listener of its own,
     * the first frame establishes the connection.
     */
    default void onCommitted(VerbsFrameChannel channel, HandshakeFields theirs) {}

    /** The channel of the last offer has been closed. */
    default void onChannelDropped() {}

    /** The channel and the socket are now the owner's. */
    void onEstablished(EstablishedConnection connection);

    /** A listener need not care, because the failures of callers are counted. */
    default void onFailed(RdmaException failure) {}
}
