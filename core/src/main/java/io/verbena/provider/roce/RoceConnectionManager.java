package io.verbena.provider.roce;

import io.verbena.base.Gid;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.cm.SoftConnectionManager;
import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A user's connection manager on a RoCE device. The engine runs the protocol, so it goes on while the user does not poll. */
final class RoceConnectionManager extends SoftConnectionManager {
    private final RoceDevice device;
    private final RoceEngine engine;
    private final @Nullable Runnable onEmptyPoll;

    RoceConnectionManager(RoceDevice device, RoceEngine engine, @Nullable Runnable onEmptyPoll) {
        super(engine.management.agent);
        this.device = device;
        this.engine = engine;
        this.onEmptyPoll = onEmptyPoll;
    }

    @Override
    protected void withAgent(LongConsumer action) {
        BiasedLock.Ticket ticket = engine.lock.lock();
        try {
            engine.readClock();
            action.accept(engine.now());
            engine.afterPost();
        } finally {
            engine.lock.unlock(ticket);
        }
    }

    @Override
    protected Runnable tryBind(InetSocketAddress local) {
        if (!local.getAddress().isAnyLocalAddress()
                && !Gid.of(local.getAddress()).equals(engine.packetIo.gid))
            throw ConnectionErrors.cannotListen(
                    local,
                    "%s is at %s. Open udp:ADDRESS with the address to listen on"
                            .formatted(device.name(), address().getHostAddress()));
        if (!hasRocePort())
            throw ConnectionErrors.cannotListen(
                    local,
                    "callers come to UDP port 4791, which %s does not hold, as a NIC or another udp device has it at %s. Use that device, or another address"
                            .formatted(device.name(), address().getHostAddress()));
        return () -> {};
    }

    @Override
    public ConnectionHandle connect(@Nullable InetAddress source, InetSocketAddress remote, ConnectionParameters own) {
        Gid peer = Gid.of(remote.getAddress());
        boolean isBeyondLoopback =
                address().isLoopbackAddress() && !remote.getAddress().isLoopbackAddress();
        if (peer.isIpv4() != engine.packetIo.gid.isIpv4() || isBeyondLoopback)
            throw ConnectionErrors.cannotReach(
                    remote,
                    "%s is at %s. Open udp:ADDRESS with the address from which this host reaches the peer"
                            .formatted(device.name(), address().getHostAddress()));
        return connect(engine.management.linkTo(peer), address(), remote, own, _ -> {});
    }

    @Override
    public String timeoutRemedy() {
        return "Check that its host is up and has an RDMA device at that address, and that UDP port 4791 is open both ways."
                + (hasRocePort()
                        ? ""
                        : " A NIC or Soft-RoCE answers only to that port, which %s does not hold here."
                                .formatted(device.name()));
    }

    @Override
    public void onEmptyPoll() {
        if (onEmptyPoll != null) onEmptyPoll.run();
    }

    private boolean hasRocePort() {
        return engine.packetIo.port == RoceAddressHandle.ROCE_PORT;
    }

    private InetAddress address() {
        return engine.packetIo.gid.toInetAddress();
    }
}
