package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Sockets;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** Hands out an endpoint's address over TCP, and fetches those of others. The connection ends with the handshake. */
public final class AddressExchange implements HandshakeAcceptor.Host {
    private static final int ADDRESS = 1;

    private final Connector mesh;
    private final List<HandshakeAcceptor> doormen = new ArrayList<>();
    private final Set<HandshakeDialer> callers = new LinkedHashSet<>();

    AddressExchange(Connector mesh) {
        this.mesh = mesh;
    }

    public InetSocketAddress listen(InetSocketAddress address) {
        doormen.add(new HandshakeAcceptor(mesh.loop, mesh.self, address, mesh.options.connectTimeout(), this));
        return doormen.getLast().address();
    }

    @Override
    public HandshakeFields termsFor(Sockets.Channel channel, HandshakeFields theirs) {
        return HandshakeFields.NONE.with(
                ADDRESS, mesh.addressAt(channel.localAddress()).toBytes());
    }

    @Override
    public void onAdmitted(Sockets.Channel channel, Handshake handshake) {
        channel.close();
    }

    @Override
    public void onTurnedAway() {
        mesh.tally.turnedAway++;
    }

    /** Exactly one of the two is called, in a later poll, unless the directory closes first. */
    public void fetch(
            HandshakeDialer.Target target, Consumer<PeerAddress> onFetched, Consumer<RdmaException> onFailed) {
        callers.removeIf(HandshakeDialer::isOver);
        callers.add(new HandshakeDialer(
                mesh.loop,
                mesh.self,
                target,
                HandshakeFields.NONE,
                mesh.options.connectTimeout(),
                new HandshakeDialer.Outcome() {
                    @Override
                    public void onAdmitted(Sockets.Channel channel, Handshake handshake) {
                        channel.close();
                        PeerAddress address;
                        try {
                            address = PeerAddress.fromBytes(handshake.theirs().bytes(ADDRESS));
                        } catch (IllegalArgumentException wrong) {
                            onFailed(new RdmaException(
                                    RdmaException.Kind.FAILED, target + " gave no usable address.", wrong));
                            return;
                        }
                        onFetched.accept(address);
                    }

                    @Override
                    public void onFailed(RdmaException failure) {
                        onFailed.accept(failure);
                    }
                }));
    }

    void stopListening() {
        doormen.forEach(HandshakeAcceptor::close);
    }

    void close() {
        stopListening();
        callers.forEach(HandshakeDialer::cancel);
    }
}
