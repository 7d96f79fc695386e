package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.Capability;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.ibverbs.RdmacmLayouts.Event;
import io.verbena.provider.ibverbs.RdmacmLayouts.Parameters;
import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.ListenerHandle;
import io.verbena.provider.spi.RejectReasons;
import io.verbena.provider.spi.SystemErrors;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Wraps an {@code rdma_event_channel}, and keeps its IDs to one device. The kernel runs the protocol. */
final class RdmacmManager implements ConnectionManagerHandle {
    /** In the order of {@code rdma_cm_event_type}, as far as they matter to a connection. */
    enum EventType {
        ADDR_RESOLVED,
        ADDR_ERROR,
        ROUTE_RESOLVED,
        ROUTE_ERROR,
        CONNECT_REQUEST,
        CONNECT_RESPONSE,
        CONNECT_ERROR,
        UNREACHABLE,
        REJECTED,
        ESTABLISHED,
        DISCONNECTED,
        DEVICE_REMOVAL
    }

    private static final int PORT_ATTEMPTS = 100;
    private static final List<EventType> TYPES = List.of(EventType.values());

    /** An event, copied so that it can be acknowledged at once. Destroying its ID would otherwise block. */
    private record RawEvent(long id, long listener, int type, int status, ConnectionEvent.Proposal proposal) {}

    private final LibIbverbs library;
    private final IbverbsDevice device;
    private final long channel;
    private final MemorySegment result = Arena.ofAuto().allocate(JAVA_LONG);
    private final Map<Long, RdmacmId> ids = new HashMap<>();
    private final Set<IwarpCall> unreleased = ConcurrentHashMap.newKeySet();

    /** The failures of {@link IwarpCall}s, of which the kernel raises no event. */
    private final Queue<ConnectionEvent> failedCalls = new ConcurrentLinkedQueue<>();

    private final List<Poller.Membership> pollers = new CopyOnWriteArrayList<>();

    RdmacmManager(IbverbsDevice device) {
        this.device = device;
        this.library = LibIbverbs.loadFile("librdmacm.so.1")
                .orElseThrow(
                        () -> unavailable(
                                "librdmacm.so.1 is not installed. Install it with `apt install librdmacm1` or `dnf install librdmacm`"));
        try {
            this.channel = library.create("rdma_create_event_channel", 0, 0, 0, 0);
        } catch (SystemCallException failure) {
            if (failure.errno() == Errno.EMFILE) throw failure;
            throw unavailable(
                    "/dev/infiniband/rdma_cm does not open (%s). Run `modprobe rdma_ucm`, and give a container that device too"
                            .formatted(failure.getMessage()));
        }
        FileDescriptorHandle.makeNonBlocking(descriptor());
    }

    private RdmaException unavailable(String why) {
        return new RdmaException(
                RdmaException.Kind.UNAVAILABLE,
                "Cannot use the connection manager on %s: %s.".formatted(device.name(), why));
    }

    private int descriptor() {
        return LibIbverbs.intAt(channel + RdmacmLayouts.Channel.DESCRIPTOR);
    }

    private RdmacmId newId(@Nullable ConnectionParameters proposal) {
        library.run("rdma_create_id", channel, result.address(), 0, RdmacmId.RC_PORT_SPACE);
        return adopt(result.get(JAVA_LONG, 0), proposal);
    }

    private RdmacmId adopt(long pointer, @Nullable ConnectionParameters proposal) {
        var id = new RdmacmId(library, pointer, proposal, () -> ids.remove(pointer));
        ids.put(pointer, id);
        return id;
    }

    @Override
    public ListenerHandle listen(InetSocketAddress local, int backlog) {
        // On iWARP, the free port that the kernel chooses may be one that a TCP socket has.
        for (int attempts = local.getPort() == 0 ? PORT_ATTEMPTS : 1; attempts > 0; attempts--) {
            ListenerHandle listener = tryListen(local, backlog);
            if (listener != null) return listener;
        }
        throw ConnectionErrors.addressInUse(local);
    }

    /** Returns null if the port is taken. */
    private @Nullable ListenerHandle tryListen(InetSocketAddress local, int backlog) {
        RdmacmId id = newId(null);
        try {
            id.bind(local);
            if (local.getAddress().isAnyLocalAddress() || device.name().equals(id.deviceName())) {
                library.run("rdma_listen", id.pointer, backlog, 0, 0);
                return id;
            }
        } catch (SystemCallException failure) {
            if (failure.errno() != Errno.ENODEV && failure.errno() != Errno.EADDRNOTAVAIL) {
                id.close();
                if (failure.errno() == Errno.EADDRINUSE) return null;
                throw failure;
            }
        }
        id.close();
        throw ConnectionErrors.cannotListen(
                local,
                "that is no address of %s. Name one of its network interface, or the wildcard"
                        .formatted(device.name()));
    }

    @Override
    public ConnectionHandle connect(@Nullable InetAddress source, InetSocketAddress remote, ConnectionParameters own) {
        RdmacmId id = newId(own);
        try {
            id.resolveAddress(source != null ? source : SourceAddresses.choose(device.ports(), remote), remote);
            return id;
        } catch (SystemCallException failure) {
            id.close();
            throw noRoute(remote, failure.errno());
        } catch (RuntimeException failure) {
            id.close();
            throw failure;
        }
    }

    private RdmaException noRoute(InetSocketAddress remote, int errno) {
        return ConnectionErrors.cannotReach(
                remote,
                errno == Errno.ETIMEDOUT || errno == Errno.EHOSTUNREACH
                        ? "it does not answer ARP or the path query. Check that its host is up"
                        : "%s has no route there (%s). Check that its network interface has an IP address on the way to the peer"
                                .formatted(device.name(), Errno.describe(errno)));
    }

    @Override
    public @Nullable ConnectionEvent next() {
        if (!failedCalls.isEmpty()) return failedCalls.remove();
        for (RawEvent raw = take(); raw != null; raw = take()) {
            if (raw.type < 0 || raw.type >= TYPES.size()) continue;
            RdmacmId id = TYPES.get(raw.type) == EventType.CONNECT_REQUEST ? adopt(raw.id, null) : ids.get(raw.id);
            ConnectionEvent event = id == null ? null : tryTranslate(id, raw);
            if (event != null) return event;
        }
        return null;
    }

    /** The kernel gives the two depths as they are for this end, and a proposal has them as they are for the peer. */
    private @Nullable RawEvent take() {
        if ((int) library.call("rdma_get_cm_event", channel, result.address(), 0) != 0) return null;
        long event = result.get(JAVA_LONG, 0);
        try {
            MemorySegment values =
                    MemorySegment.ofAddress(event + Event.PARAMETERS).reinterpret(Parameters.SIZE);
            long data = values.get(JAVA_LONG, Parameters.PRIVATE_DATA);
            int bytes = data == 0 ? 0 : Byte.toUnsignedInt(values.get(JAVA_BYTE, Parameters.PRIVATE_BYTES));
            return new RawEvent(
                    LibIbverbs.longAt(event + Event.ID),
                    LibIbverbs.longAt(event + Event.LISTENER),
                    LibIbverbs.intAt(event + Event.TYPE),
                    LibIbverbs.intAt(event + Event.STATUS),
                    new ConnectionEvent.Proposal(
                            Byte.toUnsignedInt(values.get(JAVA_BYTE, Parameters.INITIATOR_DEPTH)),
                            Byte.toUnsignedInt(values.get(JAVA_BYTE, Parameters.RESPONDER_RESOURCES)),
                            MemorySegment.ofAddress(data).reinterpret(bytes).toArray(JAVA_BYTE)));
        } finally {
            library.call("rdma_ack_cm_event", event, 0, 0);
        }
    }

    private @Nullable ConnectionEvent tryTranslate(RdmacmId id, RawEvent raw) {
        try {
            return translate(id, raw);
        } catch (SystemCallException failure) {
            return new ConnectionEvent.Failed(
                    id, SystemErrors.explain("connect to " + ConnectionErrors.describe(id.remoteAddress()), failure));
        }
    }

    /** Returns null for an event that only leads to the next step. */
    private @Nullable ConnectionEvent translate(RdmacmId id, RawEvent raw) {
        InetSocketAddress remote = id.remoteAddress();
        if (id.iwarpCall != null) id.iwarpCall.onAnswered();
        return switch (TYPES.get(raw.type)) {
            case ADDR_RESOLVED -> {
                if (!device.name().equals(id.deviceName()))
                    yield new ConnectionEvent.Failed(
                            id,
                            ConnectionErrors.cannotReach(
                                    remote,
                                    "this host's routes lead there by %s, not by %s. Open that device, or give a local address"
                                            .formatted(id.deviceName(), device.name())));
                id.resolveRoute();
                yield null;
            }
            case ROUTE_RESOLVED -> {
                if (device.capabilities().contains(Capability.CONNECT_BY_ADDRESS)) id.connect();
                else connectOnIwarp(id);
                yield null;
            }
            case ADDR_ERROR, ROUTE_ERROR -> new ConnectionEvent.Failed(id, noRoute(remote, Math.abs(raw.status)));
            case CONNECT_REQUEST -> onRequest(id, raw);
            case CONNECT_RESPONSE -> new ConnectionEvent.Accepted(id, raw.proposal);
            case ESTABLISHED -> new ConnectionEvent.Established(id, raw.proposal.privateData());
            case REJECTED -> new ConnectionEvent.Rejected(id, reasonOf(raw), raw.proposal.privateData());
            case DISCONNECTED -> new ConnectionEvent.Disconnected(id);
            case UNREACHABLE -> new ConnectionEvent.TimedOut(id);
            case CONNECT_ERROR ->
                new ConnectionEvent.Failed(
                        id,
                        ConnectionErrors.cannotReach(
                                remote,
                                "the kernel could not connect (%s). See `dmesg` at both ends"
                                        .formatted(Errno.describe(Math.abs(raw.status)))));
            case DEVICE_REMOVAL -> new ConnectionEvent.Failed(id, unavailable("the device has been removed"));
        };
    }

    private void connectOnIwarp(RdmacmId id) {
        InetSocketAddress remote = id.remoteAddress();
        IbverbsQueuePair pair =
                device.queuePairs.get(Objects.requireNonNull(id.proposal).queuePair());
        var call = new IwarpCall(() -> {
            try {
                id.connect();
            } catch (SystemCallException failure) {
                failedCalls.add(
                        switch (failure.errno()) {
                            case Errno.ECONNREFUSED ->
                                new ConnectionEvent.Rejected(id, RejectReasons.NO_LISTENER, new byte[0]);
                            case Errno.ETIMEDOUT -> new ConnectionEvent.TimedOut(id);
                            default -> new ConnectionEvent.Failed(id, noRoute(remote, failure.errno()));
                        });
                pollers.stream().filter(Poller.Membership::isOpen).forEach(Poller.Membership::wakeup);
            }
        });
        id.iwarpCall = call;
        if (pair != null) pair.iwarpCall = call;
        unreleased.add(call);
        var _ = call.released.thenRun(() -> unreleased.remove(call));
    }

    /** iWARP has only TCP's errors. There a program's rejection differs from a closed port by its private data alone. */
    private static int reasonOf(RawEvent raw) {
        if (raw.status >= 0) return raw.status;
        boolean isClosedPort = raw.status == -Errno.ECONNREFUSED && raw.proposal.privateData().length == 0;
        return isClosedPort ? RejectReasons.NO_LISTENER : RejectReasons.BY_PROGRAM;
    }

    /** A listener on the wildcard gets the callers of every device of the host. */
    private @Nullable ConnectionEvent onRequest(RdmacmId id, RawEvent raw) {
        RdmacmId listener = ids.get(raw.listener);
        id.readAddresses();
        if (listener != null && device.name().equals(id.deviceName()))
            return new ConnectionEvent.Requested(id, listener, raw.proposal);
        id.reject("the listener is on %s, and this address is on another device"
                .formatted(device.name())
                .getBytes(UTF_8));
        id.close();
        return null;
    }

    @Override
    public void wakeOnEvent(Poller.Membership member) {
        member.watch(descriptor());
        pollers.removeIf(poller -> !poller.isOpen());
        pollers.add(member);
    }

    @Override
    public String timeoutRemedy() {
        return "Check that its host is up and has an RDMA device at that address, and that `rping` gets through.";
    }

    @Override
    public void close() {
        List.copyOf(ids.values()).forEach(RdmacmId::close);
        var _ = CompletableFuture.allOf(
                        unreleased.stream().map(call -> call.released).toArray(CompletableFuture<?>[]::new))
                .thenRun(() -> library.destroy("rdma_destroy_event_channel", channel));
    }
}
