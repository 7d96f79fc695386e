package io.verbena.mesh;

import io.verbena.base.RdmaException;
import io.verbena.link.Caller;
import io.verbena.link.Doorman;
import io.verbena.link.Handshake;
import io.verbena.link.Terms;
import io.verbena.site.Sockets;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** Hands out an endpoint's address over TCP, and fetches those of others. The connection ends with the handshake. */
public final class Directory implements Doorman.Host {
    private static final int ADDRESS = 1;

    private final Mesh mesh;
    private final List<Doorman> doormen = new ArrayList<>();
    private final Set<Caller> callers = new LinkedHashSet<>();

    Directory(Mesh mesh) {
        this.mesh = mesh;
    }

    public InetSocketAddress listen(InetSocketAddress address) {
        doormen.add(new Doorman(mesh.loop, mesh.self, address, mesh.options.connectTimeout(), this));
        return doormen.getLast().address();
    }

    @Override
    public Terms termsFor(Sockets.Channel channel, Terms theirs) {
        return Terms.NONE.with(ADDRESS, mesh.addressAt(channel.localAddress()).toBytes());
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
    public void fetch(Caller.Target target, Consumer<Address> onFetched, Consumer<RdmaException> onFailed) {
        callers.removeIf(Caller::isOver);
        callers.add(new Caller(
                mesh.loop, mesh.self, target, Terms.NONE, mesh.options.connectTimeout(), new Caller.Outcome() {
                    @Override
                    public void onAdmitted(Sockets.Channel channel, Handshake handshake) {
                        channel.close();
                        Address address;
                        try {
                            address = Address.fromBytes(handshake.theirs().bytes(ADDRESS));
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
        doormen.forEach(Doorman::close);
    }

    void close() {
        stopListening();
        callers.forEach(Caller::cancel);
    }
}
