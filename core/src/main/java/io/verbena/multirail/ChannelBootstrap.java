package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.DeviceAddress;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeAcceptor;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.OutboundConnection;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.Sockets;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The handshakes over TCP by which channels begin. The connection ends with its handshake. */
final class ChannelBootstrap {
    private final MultirailState shared;
    private final List<HandshakeAcceptor> acceptors = new ArrayList<>();

    ChannelBootstrap(MultirailState shared) {
        this.shared = shared;
    }

    private HandshakeFields ownTerms() {
        return HandshakeFields.NONE
                .with(MultirailProtocol.FIRST_SEQUENCE, shared.firstSequence)
                .with(MultirailProtocol.BUFFERS, shared.options.queueDepth());
    }

    Channel connect(TcpTarget target) {
        shared.checkRoom();
        var channel = new Channel(shared, true, target.toString());
        shared.add(channel);
        // A little sooner than the channel's own deadline, because it knows better what went wrong.
        Duration timeout =
                shared.context.options().connectTimeout().multipliedBy(15).dividedBy(16);
        var caller = new OutboundConnection(
                shared.handshakes,
                new ConnectionOwner() {
                    @Override
                    public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel none) {
                        return ownTerms();
                    }

                    @Override
                    public void onEstablished(EstablishedConnection connection) {
                        Objects.requireNonNull(connection.socket()).close();
                        seek(channel, connection);
                    }

                    @Override
                    public void onFailed(RdmaException failure) {
                        channel.fail(failure.kind(), failure.getMessage());
                    }
                },
                timeout);
        channel.whileGreeting(caller::cancel);
        caller.dial(target);
        return channel;
    }

    private void seek(Channel channel, EstablishedConnection handshake) {
        PeerAddress peer;
        try {
            peer = PeerAddress.fromBytes(handshake.fields().bytes(MultirailProtocol.ADDRESS));
        } catch (IllegalArgumentException _) {
            channel.onViolation();
            return;
        }
        if (shared.enter(channel, handshake))
            channel.rails.seek(peer, handshake.fields().number(MultirailProtocol.DEVICES_WITH_UC));
        else channel.onViolation();
    }

    InetSocketAddress listen(InetSocketAddress address) {
        acceptors.add(new HandshakeAcceptor(shared.handshakes, address, socket -> new ConnectionOwner() {
            @Override
            public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel none) {
                return termsFor(socket);
            }

            @Override
            public void onEstablished(EstablishedConnection connection) {
                onAdmitted(socket, connection);
            }
        }));
        return acceptors.getLast().address();
    }

    /** Plain {@code udp} waits at the address from which this host reaches the peer. */
    private List<RailDevice> devicesTowards(InetAddress peer) {
        List<RailDevice> devices = new ArrayList<>();
        for (RailDevice first : shared.initialDevices) {
            try {
                devices.add(shared.deviceFor(DeviceAddress.towards(peer, first.adapter, shared.contextState)));
            } catch (RdmaException failure) {
                if (shared.initialDevices.size() == 1) throw failure;
            }
        }
        return devices;
    }

    private HandshakeFields termsFor(Sockets.Channel socket) {
        shared.checkRoom();
        List<RailDevice> devices = devicesTowards(socket.remoteAddress());
        if (!devices.isEmpty()) devices.getFirst().checkRoomForRail();
        var address = new PeerAddress(
                shared.self.identity,
                shared.contextState.platform.place(),
                devices.stream()
                        .map(device -> new DeviceAddress(device.adapter.kind, device.probePair.address()))
                        .toList());
        return ownTerms()
                .with(MultirailProtocol.ADDRESS, address.toBytes())
                .with(
                        MultirailProtocol.DEVICES_WITH_UC,
                        IntStream.range(0, devices.size())
                                .map(door -> devices.get(door).hasUc() ? 1 << door : 0)
                                .sum());
    }

    private void onAdmitted(Sockets.Channel socket, EstablishedConnection handshake) {
        try (socket) {
            shared.checkRoom();
            List<RailDevice> devices = devicesTowards(socket.remoteAddress());
            var channel = new Channel(shared, false, socket.remoteAddress().getHostAddress());
            shared.add(channel);
            if (shared.enter(channel, handshake)) channel.rails.await(devices);
            else channel.onViolation();
        } catch (RdmaException _) {
            // Another caller has taken the last place. This one's probes stay unanswered.
        }
    }

    void close() {
        acceptors.forEach(HandshakeAcceptor::close);
    }
}
