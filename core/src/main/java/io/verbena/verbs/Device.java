package io.verbena.verbs;

import io.verbena.base.Capability;
import io.verbena.base.Counters;
import io.verbena.base.EventType;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.Port;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.LoggingWarmup;
import io.verbena.provider.ibverbs.IbverbsProvider;
import io.verbena.provider.spi.DeviceEvent;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.SystemErrors;
import io.verbena.verbs.OpenResources.Kind;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * An open RDMA device ({@code ibv_context}): a NIC, or one of Verbena's software devices. A device creates protection
 * domains and completion queues, and closing it closes every object that was created on it. Thread-safe.
 */
public final class Device implements AutoCloseable {
    final DeviceHandle handle;
    final OpenResources resources;
    final RequestTagTable tagTable = new RequestTagTable();
    final WindowTable windows = new WindowTable();
    final ArenaHoldTable arenaHolds = new ArenaHoldTable();

    private final EventWaiter<DeviceEvent> events;
    private final OptionalInt numaNode;
    private final Set<String> loggedPaths = ConcurrentHashMap.newKeySet();
    private volatile @Nullable LocalPath defaultPath;
    private volatile PathOptions defaultPathOptions = PathOptions.defaults();
    private boolean closed;

    private Device(DeviceHandle handle) {
        this.handle = handle;
        this.numaNode = handle.numaNode();
        this.resources = new OpenResources(handle);
        this.events = new EventWaiter<>("device", handle.events(), handle);
    }

    /** Returns the names of this machine's devices: the NICs first, then {@code shm} and {@code udp}. */
    public static List<String> names() {
        return Providers.deviceNames();
    }

    /** Returns the problems that keep NICs out of {@link #names}, each with its remedy. */
    public static List<String> problems() {
        return IbverbsProvider.problems();
    }

    /**
     * Opens the device that has one of the {@link #names}, or a name of the form {@code udp:ADDRESS[:PORT]}. Plain
     * {@code udp} binds to loopback. Each call returns an independent device.
     *
     * @throws RdmaException if there is no such device, or the device cannot be used, as with EFA
     */
    public static Device open(String name) {
        return open(name, InetAddress.getLoopbackAddress());
    }

    /**
     * Opens a device for a peer that this host reaches from {@code localAddress}, such as the local address of a TCP
     * connection to the peer. Plain {@code udp} binds to that address, and a NIC chooses its {@link #defaultPath} to
     * match the address.
     */
    public static Device open(String name, InetAddress localAddress) {
        LoggingWarmup.prepare();
        var device = new Device(SystemErrors.attempt("open " + name, () -> Providers.open(name, localAddress)));
        if (!localAddress.isLoopbackAddress())
            device.defaultPathOptions =
                    PathOptions.builder().localAddress(localAddress).build();
        return device;
    }

    public String name() {
        return handle.name();
    }

    public Set<Capability> capabilities() {
        return handle.capabilities();
    }

    public boolean supports(Capability capability) {
        return capabilities().contains(capability);
    }

    public long limit(Limit limit) {
        return handle.limit(limit);
    }

    /** Returns the NUMA node that the device is attached to. By default, memory is allocated on that node. */
    public OptionalInt numaNode() {
        return numaNode;
    }

    /** Queries the device's ports, with their current state and GIDs. */
    public List<Port> ports() {
        synchronized (resources) {
            resources.checkOpen();
            return SystemErrors.attempt("query the ports of " + name(), handle::ports);
        }
    }

    /** Returns the device's statistics, such as dropped packets. The counters' names depend on the device. */
    public Counters counters() {
        return handle.counters();
    }

    /**
     * Returns the port and GID that a queue pair uses unless its options specify a path. They are chosen again after an event
     * has been taken that tells of a new address.
     */
    public LocalPath defaultPath() {
        LocalPath path = defaultPath;
        if (path == null) defaultPath = path = choosePath(defaultPathOptions);
        return path;
    }

    /**
     * Picks the best active port and GID that {@code options} allow.
     *
     * @throws RdmaException if no active port and GID match
     */
    public LocalPath choosePath(PathOptions options) {
        List<Port> ports = ports();
        LocalPath path = GidSelector.choose(name(), ports, options);
        boolean hadAlternatives = ports.size() > 1 || path.port().gids().size() > 1;
        if (hadAlternatives && loggedPaths.add(path.toString())) {
            System.getLogger(Device.class.getName()).log(Level.INFO, "{0} uses {1}", name(), path);
        }
        return path;
    }

    public ProtectionDomain newDomain() {
        return resources.create(Kind.DOMAIN, List.of(), entry -> new ProtectionDomain(this, entry));
    }

    /** Throws {@link RdmaException} on a NIC if librdmacm or its kernel module is missing. Only this call loads that library. */
    public ConnectionManager newConnectionManager() {
        return resources.create(Kind.CONNECTION_MANAGER, List.of(), entry -> new ConnectionManager(this, entry));
    }

    public CompletionChannel newCompletionChannel() {
        return resources.create(Kind.CHANNEL, List.of(), entry -> new CompletionChannel(this, entry));
    }

    /**
     * Creates a completion queue. To avoid an overrun, {@code capacity} must be at least the sum of the depths of all
     * the send and receive queues that complete on it.
     */
    public CompletionQueue newCompletionQueue(int capacity) {
        return newCompletionQueue(capacity, CompletionQueueOptions.defaults());
    }

    public CompletionQueue newCompletionQueue(int capacity, CompletionQueueOptions options) {
        checkLimit("A completion queue's capacity", capacity, 1, Limit.COMPLETION_QUEUE_CAPACITY);
        if (options.timestamps()) require(Capability.COMPLETION_TIMESTAMPS);
        List<OpenResources.Entry> uses =
                options.channel().stream().map(channel -> channel.entry).toList();
        return resources.create(
                Kind.COMPLETION_QUEUE, uses, entry -> new CompletionQueue(this, entry, capacity, options));
    }

    /** Creates a poller on this device's clock. The poller can wait for other devices too. The caller closes it. */
    public Poller newPoller() {
        return handle.newPoller();
    }

    /** Takes the next asynchronous event without waiting. */
    public Optional<AsyncEvent> pollEvent() {
        return Optional.ofNullable(events.next()).map(this::onEvent);
    }

    /** Waits for the next asynchronous event. Returns empty after the timeout. */
    public Optional<AsyncEvent> awaitEvent(Duration timeout) throws InterruptedException {
        return Optional.ofNullable(events.await(timeout)).map(this::onEvent);
    }

    private AsyncEvent onEvent(DeviceEvent event) {
        if (event.type() == EventType.GID_CHANGE || event.type() == EventType.LID_CHANGE) defaultPath = null;
        return new AsyncEvent(event);
    }

    /** Makes {@code poller} wake whenever {@link #pollEvent} has an event to return. */
    public Poller.Membership join(Poller poller) {
        return events.join(poller);
    }

    void require(Capability capability) {
        if (supports(capability)) return;
        throw new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "%s lacks %s. Ask Device.supports first, or use another device.".formatted(name(), capability));
    }

    void checkLimit(String what, long value, long min, Limit limit) {
        if (value >= min && value <= limit(limit)) return;
        throw new IllegalArgumentException("%s must be from %d to %d on %s (%s), not %d."
                .formatted(what, min, limit(limit), name(), limit, value));
    }

    /**
     * Closes every object that was created on this device, and then the device.
     *
     * @throws IllegalStateException if a region's memory could not be freed (see {@link Region#close}). The device is
     *     still closed.
     */
    @Override
    public synchronized void close() {
        if (closed) return;
        closed = true;
        // A window may be bound to a newer region, which would otherwise close before it.
        RuntimeException failure = resources.closeAll(windows.all());
        events.close();
        handle.close();
        if (failure != null) throw failure;
    }

    @Override
    public String toString() {
        return name();
    }
}
