package io.verbena.provider.tcp;

import io.verbena.base.Capability;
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
import io.verbena.provider.spi.ByteStream;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.provider.spi.ProviderAddressHandle;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.random.RandomGenerator;

/** The {@code tcp} device, apart from the service that drives it: a thread, or the simulator's clock. */
public abstract class TcpDevice extends SoftDevice {
    public static final String NAME = "tcp";

    private final List<Port> ports;

    protected TcpDevice(RandomGenerator random) {
        super(random, new TcpCounters());
        // The verbs want a GID in every route, although the attached connection decides who the peer is.
        var gid = GidEntry.of(0, Gid.of(random.nextLong() | Long.MIN_VALUE, random.nextLong()), Fabric.TCP, null);
        this.ports = List.of(Port.of(1, PortState.ACTIVE, LinkLayer.ETHERNET, Mtu.MTU_4096, 0, List.of(gid)));
    }

    /** Returns the stream to use in place of this one, whose readiness reaches the device's service. */
    protected abstract ByteStream adopt(ByteStream stream) throws IOException;

    /** Has the service look at the parked workers. Any thread may call this. */
    protected abstract void wakeService();

    /** Has the service drive a new worker. */
    protected abstract void start(Worker worker);

    /** A paused device accepts posts, and does nothing else. Only the simulator pauses devices. */
    protected boolean isPaused() {
        return false;
    }

    @Override
    public final String name() {
        return NAME;
    }

    @Override
    public final List<Port> ports() {
        return ports;
    }

    @Override
    public final Set<Capability> capabilities() {
        return Set.of(
                Capability.UC_QUEUE_PAIRS,
                Capability.SHARED_RECEIVE_QUEUES,
                Capability.ATOMICS,
                Capability.FAST_REGISTRATION,
                Capability.CONNECT_BY_ADDRESS,
                Capability.MEMORY_WINDOWS,
                Capability.EXACT_TIMEOUTS);
    }

    @Override
    public final NativeMemory allocate(long bytes) {
        return NativeMemory.allocatePrivate(bytes);
    }

    @Override
    public final String explain(Status status, int vendorError) {
        if (status == Status.BAD_RESP_ERR)
            return "The peer broke the protocol. Check that both ends run the same release of Verbena.";
        if (status != Status.RETRY_EXC_ERR) return status.explanation();
        return vendorError == TcpQueuePair.CONNECTION_ENDED
                ? "The peer has died, or has dropped the connection."
                : "The peer has stopped answering. Check that it runs, and the network.";
    }

    @Override
    protected final Worker acquireWorker() {
        var worker = new TcpWorker(this);
        start(worker);
        return worker;
    }

    @Override
    protected void releaseWorker(Worker worker) {
        worker.retire();
        removeWorker(worker);
    }

    @Override
    protected final SoftQueuePair newQueuePair(SoftQueuePair.Arguments arguments) {
        return new TcpQueuePair(this, arguments);
    }

    @Override
    protected final ProviderAddressHandle newRoute(Route route) {
        return () -> {};
    }

    @Override
    public final ConnectionManagerHandle newConnectionManager() {
        throw new UnsupportedOperationException("A queue pair on tcp gets its connection from a handshake.");
    }
}
