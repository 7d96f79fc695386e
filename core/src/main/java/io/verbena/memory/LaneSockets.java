package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.AvailablePaths;
import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeAcceptor;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeStateMachine;
import io.verbena.internal.connection.OutboundHandshake;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.provider.spi.ByteStream;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Makes the TCP connections of a node's queue pairs on {@code tcp}. Of two nodes the one with the higher id dials, so a
 * client needs no open port towards the servers. A one-sided lane is dialled by the node that opens it. The handshake
 * names the token of the queue pair that it wants. Used on the background loop.
 */
final class LaneSockets {
    private static final int TOKEN = HandshakeStateMachine.FIRST_TRANSPORT_FIELD;

    /** Where this node takes connections, or null if no node dials it. */
    final @Nullable InetSocketAddress address;

    private final HandshakeContext handshakes;
    private final Adapters adapters;
    private final InetAddress local;
    private final @Nullable HandshakeAcceptor acceptor;
    private final Map<Long, Consumer<ByteStream>> expected = new HashMap<>();
    private final Map<Long, OutboundHandshake> dialling = new HashMap<>();

    /** Throws {@link RdmaException} if it cannot listen. */
    LaneSockets(Context context, Membership membership, InetAddress local) {
        BackgroundLoop background = membership.background();
        this.adapters = InternalAccess.contextState(context).adapters;
        this.local = local;
        this.handshakes = new HandshakeContext(
                background.loop,
                new HandshakeCredentials(HandshakeCredentials.Service.LANES, background.platform, context.options()),
                AvailablePaths.TCP_ONLY,
                context.options().connectTimeout());
        boolean isDialled = membership.deployment().roleOf(membership.id()) == Role.SERVER
                || membership.deployment().neighboursOf(membership.id()).getLast() > membership.id();
        this.acceptor = isDialled
                ? new HandshakeAcceptor(handshakes, new InetSocketAddress(local, 0), _ -> this::onAccepted)
                : null;
        this.address = acceptor == null ? null : acceptor.address();
    }

    /** Has {@code onConnected} take the connection that names this end's token. */
    void expect(long token, Consumer<ByteStream> onConnected) {
        expected.put(token, onConnected);
    }

    private void onAccepted(EstablishedConnection connection) {
        ByteStream socket = Objects.requireNonNull(connection.socket());
        Consumer<ByteStream> taker = expected.remove(connection.fields().number(TOKEN));
        if (taker != null) taker.accept(socket);
        else socket.close();
    }

    /**
     * Ends in one of the two actions, perhaps within this call, unless the token is {@link #forget forgotten} first.
     *
     * @throws RdmaException if the peer's address cannot be used
     */
    void dial(long token, LaneRecord peer, Consumer<ByteStream> onConnected, Consumer<RdmaException> onFailed) {
        InetSocketAddress target = peer.tcp();
        if (target == null) throw new IllegalArgumentException("its record has no TCP address");
        var scoped = new InetSocketAddress(adapters.withScope(target.getAddress(), local), target.getPort());
        var owner = new ConnectionOwner() {
            @Override
            public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel none) {
                return HandshakeFields.NONE.with(TOKEN, peer.token());
            }

            @Override
            public void onEstablished(EstablishedConnection connection) {
                dialling.remove(token);
                onConnected.accept(Objects.requireNonNull(connection.socket()));
            }

            @Override
            public void onFailed(RdmaException failure) {
                dialling.remove(token);
                onFailed.accept(failure);
            }
        };
        var handshake = new OutboundHandshake(handshakes, owner, handshakes.connectTimeout);
        dialling.put(token, handshake);
        handshake.dial(TcpTarget.of(scoped));
    }

    /** The queue pair with this token wants no connection any more. */
    void forget(long token) {
        expected.remove(token);
        OutboundHandshake handshake = dialling.remove(token);
        if (handshake != null) handshake.cancel();
    }

    void close() {
        dialling.values().forEach(OutboundHandshake::cancel);
        if (acceptor != null) acceptor.close();
    }
}
