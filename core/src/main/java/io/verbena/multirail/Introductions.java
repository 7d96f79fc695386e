package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.link.Caller;
import io.verbena.link.Doorman;
import io.verbena.link.Handshake;
import io.verbena.link.Terms;
import io.verbena.mesh.Address;
import io.verbena.site.Adapters;
import io.verbena.site.Sockets;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** The handshakes over TCP by which channels begin. The connection ends with its handshake. */
final class Introductions implements Doorman.Host {
    private final Hub hub;
    private final List<Doorman> doormen = new ArrayList<>();

    Introductions(Hub hub) {
        this.hub = hub;
    }

    private Terms ownTerms() {
        return Terms.NONE.with(Wire.FIRST_SEQUENCE, hub.firstSequence).with(Wire.BUFFERS, hub.options.queueDepth());
    }

    Channel connect(Caller.Target target) {
        hub.checkRoom();
        var channel = new Channel(hub, true, target.toString());
        hub.add(channel);
        // A little sooner than the channel's own deadline, because it knows better what went wrong.
        Duration timeout =
                hub.context.options().connectTimeout().multipliedBy(15).dividedBy(16);
        var caller = new Caller(hub.loop, hub.self, target, ownTerms(), timeout, new Caller.Outcome() {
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
        Address peer;
        try {
            peer = Address.fromBytes(handshake.theirs().bytes(Wire.ADDRESS));
        } catch (IllegalArgumentException _) {
            channel.onViolation();
            return;
        }
        if (hub.enter(channel, handshake))
            channel.rails.seek(peer, handshake.theirs().number(Wire.DOORS_WITH_UC));
        else channel.onViolation();
    }

    InetSocketAddress listen(InetSocketAddress address) {
        doormen.add(
                new Doorman(hub.loop, hub.self, address, hub.context.options().connectTimeout(), this));
        return doormen.getLast().address();
    }

    /** Plain {@code udp} waits at the address to which the peer came by TCP. */
    private List<Harbour> doorsAt(InetAddress local) {
        Adapters adapters = hub.site.adapters;
        List<Harbour> doors = new ArrayList<>();
        for (Harbour first : hub.firstHarbours) {
            try {
                doors.add(adapters.followsPeers(first.adapter) ? hub.harbourOn(adapters.udpAt(local)) : first);
            } catch (RdmaException failure) {
                if (hub.firstHarbours.size() == 1) throw failure;
            }
        }
        return doors;
    }

    @Override
    public Terms termsFor(Sockets.Channel socket, Terms theirs) {
        hub.checkRoom();
        List<Harbour> doors = doorsAt(socket.localAddress());
        if (!doors.isEmpty()) doors.getFirst().checkRoomForRail();
        var address = new Address(
                hub.self.identity,
                hub.site.world.place(),
                doors.stream()
                        .map(harbour -> new Address.Door(harbour.adapter.kind, harbour.door.address()))
                        .toList());
        return ownTerms()
                .with(Wire.ADDRESS, address.toBytes())
                .with(
                        Wire.DOORS_WITH_UC,
                        IntStream.range(0, doors.size())
                                .map(door -> doors.get(door).hasUc() ? 1 << door : 0)
                                .sum());
    }

    @Override
    public void onAdmitted(Sockets.Channel socket, Handshake handshake) {
        try (socket) {
            hub.checkRoom();
            List<Harbour> doors = doorsAt(socket.localAddress());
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
        doormen.forEach(Doorman::close);
    }
}
