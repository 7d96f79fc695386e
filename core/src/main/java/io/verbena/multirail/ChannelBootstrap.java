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
    private final MultirailState shared;
    private final List<HandshakeAcceptor> doormen = new ArrayList<>();

    ChannelBootstrap(MultirailState shared) {
        this.shared = shared;
    }

    private HandshakeFields ownTerms() {
        return HandshakeFields.NONE
                .with(MultirailProtocol.FIRST_SEQUENCE, shared.firstSequence)
                .with(MultirailProtocol.BUFFERS, shared.options.queueDepth());
    }

    Channel connect(HandshakeDialer.Target target) {
        shared.checkRoom();
        var channel = new Channel(shared, true, target.toString());
        shared.add(channel);
        // A little sooner than the channel's own deadline, because it knows better what went wrong.
        Duration timeout =
                shared.context.options().connectTimeout().multipliedBy(15).dividedBy(16);
        var caller = new HandshakeDialer(
                shared.loop, shared.self, target, ownTerms(), timeout, new HandshakeDialer.Outcome() {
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
        if (shared.enter(channel, handshake))
            channel.rails.seek(peer, handshake.theirs().number(MultirailProtocol.DOORS_WITH_UC));
        else channel.onViolation();
    }

    InetSocketAddress listen(InetSocketAddress address) {
        doormen.add(new HandshakeAcceptor(
                shared.loop, shared.self, address, shared.context.options().connectTimeout(), this));
        return doormen.getLast().address();
    }

    /** Plain {@code udp} waits at the address to which the peer came by TCP. */
    private List<RailQueues> doorsAt(InetAddress local) {
        Adapters adapters = shared.contextState.adapters;
        List<RailQueues> doors = new ArrayList<>();
        for (RailQueues first : shared.firstHarbours) {
            try {
                doors.add(adapters.followsPeers(first.adapter) ? shared.harbourOn(adapters.udpAt(local)) : first);
            } catch (RdmaException failure) {
                if (shared.firstHarbours.size() == 1) throw failure;
            }
        }
        return doors;
    }

    @Override
    public HandshakeFields termsFor(Sockets.Channel socket, HandshakeFields theirs) {
        shared.checkRoom();
        List<RailQueues> doors = doorsAt(socket.localAddress());
        if (!doors.isEmpty()) doors.getFirst().checkRoomForRail();
        var address = new PeerAddress(
                shared.self.identity,
                shared.contextState.platform.place(),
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
            shared.checkRoom();
            List<RailQueues> doors = doorsAt(socket.localAddress());
            var channel = new Channel(shared, false, socket.remoteAddress().getHostAddress());
            shared.add(channel);
            if (shared.enter(channel, handshake)) channel.rails.await(doors);
            else channel.onViolation();
        } catch (RdmaException _) {
            // Another caller has taken the last place. This one's probes stay unanswered.
        }
    }

    @Override
    public void onTurnedAway() {
        shared.turnedAway++;
    }

    void close() {
        doormen.forEach(HandshakeAcceptor::close);
    }
}
