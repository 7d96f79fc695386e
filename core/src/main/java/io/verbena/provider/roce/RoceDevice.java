package io.verbena.provider.roce;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Mtu;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.Route;
import io.verbena.base.Status;
import io.verbena.provider.soft.SoftDevice;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.NativeMemory;
import java.util.List;
import java.util.Objects;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A software RoCEv2 device. One engine drives all of its completion queues, since they share one {@link PacketIo}. */
public abstract class RoceDevice extends SoftDevice {
    private static final int GID_INDEXES = 256;

    private final PacketIo packetIo;
    private final Mtu mtu;
    private final @Nullable String networkInterface;
    private @Nullable RoceEngine engine;
    private int gidIndex;

    protected RoceDevice(RandomGenerator random, PacketIo packetIo, Mtu mtu, @Nullable String networkInterface) {
        super(random, new RoceCounters());
        this.packetIo = packetIo;
        this.mtu = mtu;
        this.networkInterface = networkInterface;
    }

    /** Call this once, as soon as {@link #service} is usable. */
    protected final Worker startEngine() {
        var started = new RoceEngine(this, service(), packetIo);
        engine = started;
        addWorker(started);
        return started;
    }

    /** Sets whether an arriving packet wakes the service. */
    protected abstract void setWakeOnPacket(boolean watching);

    /** Whether an arriving packet has woken the service. */
    protected abstract boolean hasPacketsWaiting();

    /** A paused device accepts posts, and does nothing else. Only the simulator pauses devices. */
    protected boolean isPaused() {
        return false;
    }

    /** Whether it finds each path's MTU. A simulated device that stands for a NIC does not. */
    protected boolean probesPaths() {
        return true;
    }

    /** Returns how long a failed queue pair takes to flush. Only a simulated NIC takes any time. */
    protected long flushDelayNanos() {
        return 0;
    }

    /** Tells that a queue pair with a shared receive has closed before it has flushed. Returns whether that receive is lost. */
    protected boolean onUnflushedReceive() {
        return false;
    }

    /** Returns the acknowledgement timeout that the device applies in place of the one that a queue pair has asked for. */
    protected long ackTimeoutNanos(long asked) {
        return asked;
    }

    /** Lets a simulated NIC wait for the peer's link-layer address, and throw if there is no answer. */
    protected void resolve(Route route) {}

    protected PortState portState() {
        return PortState.ACTIVE;
    }

    /** Gives a simulated device another address. A new GID gets a new index, as on a NIC. */
    protected final void setAddress(Gid gid, int port) {
        if (!gid.equals(packetIo.gid)) gidIndex = (gidIndex + 1) % GID_INDEXES;
        packetIo.gid = gid;
        packetIo.port = port;
        acquireWorker().onAddressChanged();
    }

    final Mtu mtu() {
        return mtu;
    }

    @Override
    public final List<Port> ports() {
        List<GidEntry> gids = List.of(GidEntry.of(gidIndex, packetIo.gid, Fabric.ROCE_V2, networkInterface));
        return List.of(Port.of(1, portState(), LinkLayer.ETHERNET, mtu, RoceAddressHandle.lidOf(packetIo.port), gids));
    }

    @Override
    public final ConnectionManagerHandle newConnectionManager() {
        return new RoceConnectionManager(this, acquireWorker(), onEmptyPoll());
    }

    @Override
    public final NativeMemory allocate(long bytes) {
        return NativeMemory.allocatePrivate(bytes);
    }

    @Override
    public final String explain(Status status, int vendorError) {
        if (status != Status.RETRY_EXC_ERR) return status.explanation();
        return switch (vendorError) {
            case ReliableRequester.PACKETS_TOO_LONG ->
                "The system refuses the packets to the peer as longer than the path's MTU. Connect with a smaller MTU, or raise the path's.";
            case ReliableRequester.PEER_NEVER_RESPONDED ->
                "Nothing at all came back from the peer to UDP port %d. Check that it runs and has connected; `verbena doctor` tests the network.%s"
                        .formatted(
                                packetIo.port,
                                packetIo.port == RoceAddressHandle.ROCE_PORT
                                        ? ""
                                        : " A NIC or Soft-RoCE answers only to port 4791.");
            default -> status.explanation();
        };
    }

    @Override
    protected final RoceEngine acquireWorker() {
        return Objects.requireNonNull(engine);
    }

    @Override
    protected final void releaseWorker(Worker worker) {}

    @Override
    protected final SoftQueuePair newQueuePair(SoftQueuePair.Arguments arguments) {
        return new RoceQueuePair(this, acquireWorker(), arguments);
    }

    @Override
    protected final RoceAddressHandle newRoute(Route route) {
        resolve(route);
        RoceAddressHandle peer = RoceAddressHandle.of(route);
        if (peer.gid().isIpv4() == packetIo.gid.isIpv4()) return peer;
        throw new IllegalArgumentException("%s is at %s and the peer at %s. Use IPv4 or IPv6 at both ends."
                .formatted(name(), packetIo.gid, peer.gid()));
    }
}
