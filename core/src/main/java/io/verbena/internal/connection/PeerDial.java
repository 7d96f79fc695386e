package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A {@link PeerConnector}'s call to one peer. A call by host and port learns who the peer is before it is {@link #start}ed, so that
 * its user can keep to a connection that it has already.
 */
public final class PeerDial implements ConnectionOwner {
    final OutboundHandshake connection;

    private final PeerConnector connector;
    private final @Nullable PeerAddress address;
    private UUID peer;
    private Consumer<PeerDial> onIdentified = _ -> {};
    private Consumer<RdmaException> onFailed = _ -> {};
    private @Nullable RdmaException failure;
    private boolean isStarted;

    PeerDial(PeerConnector connector, @Nullable PeerAddress address, boolean isIndependent) {
        this.connector = connector;
        this.address = address;
        this.peer = address == null ? HandshakeMessage.NOBODY : address.identity();
        this.connection = new OutboundHandshake(connector.context, this, connector.context.connectTimeout);
        if (isIndependent)
            connection.connectionNumber =
                    connector.context.self.platform.random().nextLong() | 1;
        connector.allDials.add(this);
    }

    void identify(TcpTarget target, Consumer<PeerDial> identified, Consumer<RdmaException> failed) {
        onIdentified = identified;
        onFailed = failed;
        connection.dial(target);
    }

    public ConnectionId id() {
        return new ConnectionId(peer, connection.connectionNumber);
    }

    /** Stops the connect timeout, which then begins anew with {@link #start}. */
    public void postpone() {
        connection.deadline.stop();
    }

    /** Ends in {@link PeerConnector.Owner#onEstablished} or in {@code failed}, perhaps within this call, unless it is cancelled. */
    public void start(Consumer<RdmaException> failed) {
        onFailed = failed;
        if (failure != null) {
            failed.accept(failure);
        } else if (peer.equals(connector.context.self.identity)) {
            cancel();
            connector.connectToSelf(id(), failed);
        } else {
            isStarted = true;
            if (!connection.deadline.isRunning()) connection.startDeadline();
            connector.dials.put(id(), this);
            if (address != null) connection.dial(address, connector.datagrams);
        }
    }

    public void cancel() {
        connection.cancel();
        connector.forget(this);
    }

    @Override
    public boolean mayProceed(ConnectionId id) {
        if (peer.equals(HandshakeMessage.NOBODY)) {
            peer = id.peer();

            onFailed = _ -> {};
            onIdentified.accept(this);
        }
        return isStarted && !connection.isOver && !connector.arriving().contains(id);
    }

    @Override
    public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel channel) {
        return connector.owner.fieldsFor(Objects.requireNonNull(channel).adapter());
    }

    @Override
    public void onEstablished(EstablishedConnection established) {
        // A call of the peer's that has lost must not hold up a later one of this end's.
        connector.context.dropInboundBefore(id(), null);
        connector.onEstablished(established);
    }

    @Override
    public void onFailed(RdmaException cause) {
        failure = cause;
        connector.forget(this);
        onFailed.accept(cause);
    }
}
