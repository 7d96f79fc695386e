package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.Handshake;
import io.verbena.internal.connection.HandshakeAcceptor;
import io.verbena.internal.connection.HandshakeDialer;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.Sockets;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** The handshakes over TCP by which channels begin. The connection ends with its handshake. */
final class ChannelBootstrap implements HandshakeAcceptor.Host {
    private final MultirailState hub;
    private final List<HandshakeAcceptor> doormen = new ArrayList<>();

    ChannelBootstrap(MultirailState hub) {
        this.hub = hub;
    }

    private HandshakeFields ownTerms() {
        return HandshakeFields.NONE
                .with(MultirailProtocol.FIRST_SEQUENCE, hub.firstSequence)
                .with(MultirailProtocol.BUFFERS, hub.options.queueDepth());
    }

    Channel connect(HandshakeDialer.Target target) {
        hub.checkRoom();
        var channel = new Channel(hub, true, target.toString());
        hub.add(channel);
        // A little sooner than the channel's own deadline, because it knows better what went wrong.
        Duration timeout =
                hub.context.options().connectTimeout().multipliedBy(15).dividedBy(16);
        var caller =
                new HandshakeDialer(hub.loop, hub.self, target, ownTerms(), timeout, new HandshakeDialer.Outcome() {
                    @Override
                    public void onAdmitted(Sockets.Channel socket, Handshake handshake) {
                        socket.close();
                        seek(channel, handshake);
                    }

                    @Override
                    public void onFailed(RdmaException failure) {
                        channel.fail(failure.kind(), failure.getMessage());
                    }
                });
        channel.whileGreeting(caller::cancel);
        return channel;
    }

    private void seek(Channel channel, Handshake handshake) {
        PeerAddress peer;
        try {
            peer = PeerAddress.fromBytes(handshake.theirs().bytes(MultirailProtocol.ADDRESS));
        } catch (IllegalArgumentException _) {
            channel.onViolation();
            return;
        }
        if (hub.enter(channel, handshake))
            channel.rails.seek(peer, handshake.theirs().number(MultirailProtocol.DOORS_WITH_UC));
        else channel.onViolation();
    }

    InetSocketAddress listen(InetSocketAddress address) {
        doormen.add(new HandshakeAcceptor(
                hub.loop, hub.self, address, hub.context.options().connectTimeout(), this));
        return doormen.getLast().address();
    }

    /** Plain {@code udp} waits at the address to which the peer came by TCP. */
    private List<RailQueues> doorsAt(InetAddress local) {
        Adapters adapters = hub.site.adapters;
        List<RailQueues> doors = new ArrayList<>();
        for (RailQueues first : hub.firstHarbours) {
            try {
                doors.add(adapters.followsPeers(first.adapter) ? hub.harbourOn(adapters.udpAt(local)) : first);
            } catch (RdmaException failure) {
                if (hub.firstHarbours.size() == 1) throw failure;
            }
        }
        return doors;
    }

    @Override
    public HandshakeFields termsFor(Sockets.Channel socket, HandshakeFields theirs) {
        hub.checkRoom();
        List<RailQueues> doors = doorsAt(socket.localAddress());
        if (!doors.isEmpty()) doors.getFirst().checkRoomForRail();
        var address = new PeerAddress(
                hub.self.identity,
                hub.site.world.place(),
                doors.stream()
                        .map(harbour -> new PeerAddress.Door(harbour.adapter.kind, harbour.door.address()))
                        .toList());
        return ownTerms()
                .with(MultirailProtocol.ADDRESS, address.toBytes())
                .with(
                        MultirailProtocol.DOORS_WITH_UC,
                        IntStream.range(0, doors.size())
                                .map(door -> doors.get(door).hasUc() ? 1 << door : 0)
                                .sum());
    }

    @Override
    public void onAdmitted(Sockets.Channel socket, Handshake handshake) {
        try (socket) {
            hub.checkRoom();
            List<RailQueues> doors = doorsAt(socket.localAddress());
            var channel = new Channel(hub, false, socket.remoteAddress().getHostAddress());
            hub.add(channel);
            if (hub.enter(channel, handshake)) channel.rails.await(doors);
            else channel.onViolation();
        } catch (RdmaException _) {
            // Another caller has taken the last place. This one's probes stay unanswered.
        }
    }

    @Override
    public void onTurnedAway() {
        hub.turnedAway++;
    }

    void close() {
        doormen.forEach(HandshakeAcceptor::close);
    }
}
