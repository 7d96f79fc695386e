package io.verbena.verbs;

import io.verbena.base.Capability;
import io.verbena.base.Counters;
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

/** An open RDMA device, from which everything else is made. Closing it closes all of that too. Thread-safe. */
public final class Device implements AutoCloseable {
    final DeviceHandle handle;
    final OpenResources resources;
    final RequestTagTable tagTable = new RequestTagTable();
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

    /** The names of this machine's devices: its NICs first, then {@code shm} and {@code udp}. */
    public static List<String> names() {
        return Providers.deviceNames();
    }

    /** What keeps NICs from being among the {@link #names}, each with its remedy. */
    public static List<String> problems() {
        return IbverbsProvider.problems();
    }

    /**
     * Opens a device by one of the {@link #names}, or as {@code udp:ADDRESS[:PORT]}. Plain {@code udp} is on loopback. Each call gives a device of its own, which shares nothing.
     *
     * @throws RdmaException if there is no such device, or it cannot be used
     */
    public static Device open(String name) {
        return open(name, InetAddress.getLoopbackAddress());
    }

    /**
     * Opens a device for a peer that this host reaches from {@code localAddress}, such as the local end of a TCP
     * connection to it. Plain {@code udp} takes that address, and a NIC's {@link #defaultPath} suits it.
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

    /** The NUMA node that the device is attached to, which is where {@code allocate} puts memory. */
    public OptionalInt numaNode() {
        return numaNode;
    }

    /** The ports, with their state and GIDs as they are now. */
    public List<Port> ports() {
        synchronized (resources) {
            resources.checkOpen();
            return SystemErrors.attempt("query the ports of " + name(), handle::ports);
        }
    }

    /** What the device has counted, such as dropped packets. The names depend on the device. */
    public Counters counters() {
        return handle.counters();
    }

    /** The port and GID that a queue pair uses unless its options name another. */
    public LocalPath defaultPath() {
        LocalPath path = defaultPath;
        if (path == null) defaultPath = path = choosePath(defaultPathOptions);
        return path;
    }

    /**
     * Picks the best active port and GID that {@code options} allow.
     *
     * @throws RdmaException if there is none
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

    public CompletionChannel newCompletionChannel() {
        return resources.create(Kind.CHANNEL, List.of(), entry -> new CompletionChannel(this, entry));
    }

    /** Makes a queue for {@code capacity} completions: at least the sum of the depths of the queues that feed it. */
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

    /** Makes a poller on this device's clock. It is the caller's to close, and can wait for other devices too. */
    public Poller newPoller() {
        return handle.newPoller();
    }

    /** Takes the next asynchronous event, if there is one. */
    public Optional<AsyncEvent> pollEvent() {
        return Optional.ofNullable(events.next()).map(AsyncEvent::new);
    }

    /** Takes the next asynchronous event. Empty if none comes in time. */
    public Optional<AsyncEvent> awaitEvent(Duration timeout) throws InterruptedException {
        return Optional.ofNullable(events.await(timeout)).map(AsyncEvent::new);
    }

    /** Has {@code poller} wake whenever {@link #pollEvent} has something. */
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
     * Closes everything that was made on this device, and then the device.
     *
     * @throws IllegalStateException if a region's memory could not be freed (see {@link Region#close}); the device is
     *     closed all the same
     */
    @Override
    public synchronized void close() {
        if (closed) return;
        closed = true;
        RuntimeException failure = resources.closeAll();
        events.close();
        handle.close();
        if (failure != null) throw failure;
    }

    @Override
    public String toString() {
        return name();
    }
}
