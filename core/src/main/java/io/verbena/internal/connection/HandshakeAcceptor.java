package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Sockets;
import java.net.InetSocketAddress;
import java.util.function.Function;

/** A TCP listener on which every caller must speak Verbena's handshake. */
public final class HandshakeAcceptor {
    private final TcpAcceptor acceptor;

    /**
     * Throws {@link RdmaException} if it cannot listen.
     *
     * @param owners gives the owner of each caller's handshake
     */
    public HandshakeAcceptor(
            HandshakeContext context, InetSocketAddress address, Function<Sockets.Channel, ConnectionOwner> owners) {
        this.acceptor = new TcpAcceptor(context, address, socket -> begin(context, owners.apply(socket), socket));
    }

    private void begin(HandshakeContext context, ConnectionOwner owner, Sockets.Channel socket) {
        new InboundHandshake(context, owner, acceptor.handshakes).accept(new HandshakeIo(socket));
    }

    public InetSocketAddress address() {
        return acceptor.address();
    }

    /** Accepts again after a failure in the loop, which may have struck before the listener was watched anew. */
    public void resume() {
        acceptor.pause();
        acceptor.resume();
    }

    /** Callers that are in their handshakes dial again, and so find out whether another listener has taken over. */
    public void close() {
        close(HandshakeRefusal.FORGOTTEN);
    }

    void close(HandshakeRefusal refusal) {
        acceptor.close();
        finishOrRefuseAll(refusal);
    }

    void finishOrRefuseAll(HandshakeRefusal refusal) {
        acceptor.handshakes.finishOrRefuseAll(refusal);
    }
}
