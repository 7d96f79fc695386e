package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.DeviceAddress;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeAcceptor;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.OutboundHandshake;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Platform;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Begins channels with the handshake that all transports share. The handshake runs over TCP, and tells the caller where
 * the listener's devices wait for probes. {@link RailHandshake} does the rest, and may keep the connection as a rail.
 */
final class ChannelBootstrap {
    private final MultirailState shared;
    private final List<HandshakeAcceptor> acceptors = new ArrayList<>();

    ChannelBootstrap(MultirailState shared) {
        this.shared = shared;
    }

    Channel connect(TcpTarget target) {
        shared.checkRoom();
        Channel channel = shared.newChannel(true, target.toString());
        var handshake = new OutboundHandshake(shared.handshakes, new Caller(channel), shared.handshakes.connectTimeout);
        // A dial can fail at once. It waits for the next poll, so that the new channel takes sends in any case.
        EventLoop.Timer dial = shared.loop.newTimer(() -> handshake.dial(target));
        channel.cancelHandshake = () -> {
            dial.stop();
            handshake.cancel();
        };
        dial.start(0);
        return channel;
    }

    InetSocketAddress listen(InetSocketAddress address) {
        acceptors.add(
                new HandshakeAcceptor(shared.handshakes, address, socket -> new Listener(socket.remoteAddress())));
        return acceptors.getLast().address();
    }

    void close() {
        acceptors.forEach(HandshakeAcceptor::close);
    }

    private HandshakeFields commonFields() {
        return HandshakeFields.NONE
                .with(MultirailProtocol.FIRST_SEQUENCE, shared.firstSequence)
                .with(MultirailProtocol.BUFFERS, shared.options.queueDepth())
                .with(MultirailProtocol.TAKES_TCP, shared.contextState.adapters.allowsTcp() ? 1 : 0)
                .with(MultirailProtocol.NEEDS_SIGNALLING, shared.needsSignalling() ? 1 : 0);
    }

    private final class Caller implements ConnectionOwner {
        private final Channel channel;

        Caller(Channel channel) {
            this.channel = channel;
        }

        @Override
        public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel none) {
            return commonFields();
        }

        @Override
        public void onEstablished(EstablishedConnection connection) {
            InetAddress via = Objects.requireNonNull(connection.socket()).remoteAddress();
            if (!channel.tryStart(connection)) return;
            PeerAddress peer;
            try {
                byte[] address = connection.fields().bytes(MultirailProtocol.ADDRESS);
                peer = address.length == 0
                        ? new PeerAddress(connection.id().peer(), Platform.UNKNOWN_HOST, List.of())
                        : PeerAddress.fromBytes(address);
            } catch (IllegalArgumentException _) {
                channel.onViolation();
                return;
            }
            channel.rails.startAsCaller(new RailSelector(channel, connection, peer, via));
        }

        @Override
        public void onFailed(RdmaException failure) {
            channel.fail(failure);
        }
    }

    /** Its two methods run within one call, so no other caller can take the place that the answer has promised. */
    private final class Listener implements ConnectionOwner {
        private final InetAddress caller;
        private final List<RailDevice> devices = new ArrayList<>();

        Listener(InetAddress caller) {
            this.caller = caller;
        }

        @Override
        public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel none) {
            shared.checkRoom();
            List<DeviceAddress> addresses = new ArrayList<>();
            long devicesWithUc = 0;
            for (Adapter adapter : shared.adapters.usable) {
                try {
                    RailDevice device = shared.deviceFor(DeviceAddress.towards(caller, adapter, shared.contextState));
                    if (device.hasUc()) devicesWithUc |= 1L << devices.size();
                    devices.add(device);
                    addresses.add(new DeviceAddress(
                            adapter.kind,
                            adapter.hasUd() ? device.probePair().address() : device.adapter.portAddress()));
                } catch (RdmaException failure) {
                    if (shared.adapters.usable.size() == 1 && !shared.contextState.adapters.allowsTcp()) throw failure;
                }
            }
            if (addresses.isEmpty()) return commonFields();
            var address = new PeerAddress(shared.self.identity, shared.contextState.platform.hostId(), addresses);
            return commonFields()
                    .with(MultirailProtocol.ADDRESS, address.toBytes())
                    .with(MultirailProtocol.DEVICES_WITH_UC, devicesWithUc)
                    .with(MultirailProtocol.USER, Linux.userId());
        }

        @Override
        public void onEstablished(EstablishedConnection connection) {
            Channel channel = shared.newChannel(false, caller.getHostAddress());
            if (channel.tryStart(connection)) channel.rails.startAsListener(devices);
        }
    }
}
