package io.verbena.internal.connection;

import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.ChosenPath;
import java.net.InetAddress;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A connection that both ends have.
 *
 * @param remoteHost null on InfiniBand, if the handshake was by datagrams
 * @param channel null if the path is TCP, and the owner takes the socket itself
 * @param socket the connection that carried the handshake, or null if datagrams did or the channel has taken it
 * @param fields what the peer's transport has said
 * @param peerNonce a random number that the peer drew for this connection, as this end drew {@code ownNonce}
 */
public record EstablishedConnection(
        ConnectionId id,
        @Nullable InetAddress remoteHost,
        @Nullable VerbsFrameChannel channel,
        Sockets.@Nullable Channel socket,
        HandshakeFields fields,
        UUID ownNonce,
        UUID peerNonce,
        ChosenPath path) {}
