package io.verbena.internal.pool;

import io.verbena.base.Counters;
import io.verbena.base.EventType;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.LinkLocal;
import io.verbena.provider.tcp.SocketTcpDevice;
import io.verbena.provider.tcp.TcpDevice;
import io.verbena.verbs.AsyncEvent;
import io.verbena.verbs.Device;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Opens the devices that a context's device option names, best first, and follows their ports. Thread-safe. */
public final class Adapters {
    public static final String AUTO = "auto";

    private static final String PLAIN_UDP = "udp";

    private final List<Adapter> open = new CopyOnWriteArrayList<>();
    private final List<Adapter> devices = new CopyOnWriteArrayList<>();
    private final List<String> problems = new CopyOnWriteArrayList<>();
    private final List<Runnable> portListeners = new CopyOnWriteArrayList<>();
    private final NicEvents events = new NicEvents();

    /** The NICs that have had no active port yet, each with its line in the problems. */
    private final Map<Device, String> downNics = new LinkedHashMap<>();

    public final UnusedNicLog unusedNics = new UnusedNicLog(devices);
    /** Plain {@code udp} is a device for each address by which a peer is reached. */
    private final Map<ScopedAddress, Adapter> plainUdp = new HashMap<>();

    private final PathOptions udpPath;
    private final @Nullable DataNetwork network;
    private final Supplier<TcpDevice> tcpDevices;
    private final boolean allowsTcp;
    private final Adapter home;
    private final boolean isAuto;
    private @Nullable Adapter tcp;
    private volatile BooleanSupplier freeIdleMemory = () -> false;
    private boolean isClosed;

    /** Two interfaces may have the same link-local address, which {@link InetAddress#equals} takes for one. */
    private record ScopedAddress(InetAddress address, int scope) {
        ScopedAddress(InetAddress address) {
            this(address, LinkLocal.scopeOf(address));
        }
    }

    /** The option is {@link #AUTO}, or names with commas between them. */
    public Adapters(String option, PathOptions given, @Nullable DataNetwork network) {
        this.isAuto = option.equals(AUTO);
        this.network = network;
        InetAddress chosen = given.localAddress().orElse(null);
        InetAddress local = network == null ? chosen : network.localAddress(chosen);
        PathOptions path = given.toBuilder().localAddress(local).build();
        // Under auto, a port, GID or fabric speaks of the NICs.
        udpPath = isAuto ? PathOptions.builder().localAddress(local).build() : path;
        this.allowsTcp = allowsTcp(option);
        this.tcpDevices = () -> new SocketTcpDevice(new SecureRandom());
        try {
            if (isAuto) openWhatWorks(path);
            else namesIn(option).stream().filter(name -> !isTcp(name)).forEach(name -> open(name, path));
            devices.addAll(open);
            home = chooseHome();
            events.startThread();
        } catch (RuntimeException failure) {
            events.close();
            downNics.keySet().forEach(Device::close);
            open.forEach(adapter -> adapter.device.close());
            throw failure;
        }
    }

    /** Takes over simulated devices. If the option names only {@code tcp}, the others carry nothing. */
    public Adapters(List<Device> simulated, TcpDevice simulatedTcp, PathOptions path, String option) {
        this.isAuto = option.equals(AUTO);
        this.network = null;
        this.allowsTcp = allowsTcp(option);
        this.tcpDevices = () -> simulatedTcp;
        for (Device device : simulated) adopt(device, () -> path);
        udpPath = path.toBuilder()
                .localAddress(simulated
                        .getFirst()
                        .ports()
                        .getFirst()
                        .gids()
                        .getFirst()
                        .gid()
                        .toInetAddress())
                .build();
        if (!isTcp(option)) devices.addAll(open);
        home = chooseHome();
    }

    /** A NIC would pin all that it allocates, so the pool takes plain memory, which a NIC registers when it needs it. */
    private Adapter chooseHome() {
        if (allowsTcp) tcpDevice();
        return devices.stream()
                .min(Comparator.comparing(adapter -> adapter.kind))
                .filter(best -> best.kind != Adapter.Kind.NIC)
                .orElseGet(this::tcpDevice);
    }

    private static boolean isTcp(String name) {
        return name.equals(TcpDevice.NAME);
    }

    private static List<String> namesIn(String option) {
        return Arrays.stream(option.split(",", -1)).map(String::strip).toList();
    }

    private static boolean allowsTcp(String option) {
        return option.equals(AUTO) || namesIn(option).contains(TcpDevice.NAME);
    }

    private void openWhatWorks(PathOptions path) {
        for (String name : Device.names().stream()
                .sorted(Comparator.comparing(Adapter.Kind::of))
                .toList()) {
            try {
                open(name, Adapter.Kind.of(name) == Adapter.Kind.NIC ? path : udpPath);
            } catch (RdmaException | IllegalArgumentException failure) {
                problems.add(name + ": " + failure.getMessage());
                if (failure instanceof RdmaException known && known.kind() == RdmaException.Kind.UNSUPPORTED)
                    unusedNics.warn(name, known.getMessage());
            }
        }
    }

    private void open(String name, PathOptions path) {
        InetAddress local = path.localAddress().orElse(InetAddress.getLoopbackAddress());
        Device device = Device.open(name, local);
        adopt(device, () -> network != null && isNic(device) ? network.narrow(device, path) : path);
        if (name.equals(PLAIN_UDP) && network == null) plainUdp.put(new ScopedAddress(local), open.getLast());
    }

    private static boolean isNic(Device device) {
        return Adapter.Kind.of(device.name()) == Adapter.Kind.NIC;
    }

    /** Takes ownership of the device. Under {@code auto}, a NIC that has no usable port is kept until it has one. */
    private void adopt(Device device, Supplier<PathOptions> path) {
        try {
            add(device, path.get());
        } catch (RuntimeException failure) {
            if (!isAuto || !isNic(device) || !(failure instanceof RdmaException)) {
                device.close();
                throw failure;
            }
            String problem = device + ": " + failure.getMessage();
            downNics.put(device, problem);
            problems.add(problem);
            if (device.ports().stream().anyMatch(port -> port.state() == PortState.ACTIVE))
                unusedNics.warn(device.name(), problem);
        }
        if (isNic(device)) events.watch(device, event -> onEvent(device, path, event));
    }

    private Adapter add(Device device, PathOptions path) {
        open.add(new Adapter(open.size(), device, path, () -> freeIdleMemory.getAsBoolean()));
        return open.getLast();
    }

    private void onEvent(Device nic, Supplier<PathOptions> path, AsyncEvent event) {
        Optional<Adapter> adapter =
                open.stream().filter(each -> each.device.equals(nic)).findFirst();
        if (event.type() == EventType.QP_LAST_WQE_REACHED)
            adapter.ifPresent(known -> event.queuePair().ifPresent(known::onFlushed));
        if (event.type() == EventType.DEVICE_FATAL) adapter.ifPresent(Adapter::onFatal);
        else if (event.port().isEmpty()) return;
        else adapter.ifPresentOrElse(Adapter::refreshPath, () -> retry(nic, path));
        portListeners.forEach(Runnable::run);
    }

    private synchronized void retry(Device nic, Supplier<PathOptions> path) {
        try {
            devices.add(add(nic, path.get()));
            problems.remove(Objects.requireNonNull(downNics.remove(nic)));
        } catch (RdmaException _) {
            // The port is still down, or has no address yet.
        }
    }

    /** Handles the NICs' pending events now. Outside a simulation, a thread also does so as they come. */
    public void takeEvents() {
        events.take();
    }

    /** Has {@code listener} run, on any thread, after a port has changed. Returns the action that ends this. */
    public Runnable onPortChanged(Runnable listener) {
        portListeners.add(listener);
        return () -> portListeners.remove(listener);
    }

    /** Sets what {@link Adapter#pin} runs at the limit of locked memory. The action returns whether it freed any. */
    public void onLockedMemoryShort(BooleanSupplier action) {
        freeIdleMemory = action;
    }

    /** Returns the RDMA devices, to which a NIC is added when its port first comes up. There may be none beside {@link #tcp}. */
    public List<Adapter> devices() {
        return Collections.unmodifiableList(devices);
    }

    /** Returns the least that a NIC may pin, counting those that are down so far. */
    synchronized long lockedBytes() {
        return Stream.concat(open.stream().map(adapter -> adapter.device), downNics.keySet().stream())
                .mapToLong(device -> device.limit(Limit.LOCKED_BYTES))
                .min()
                .orElse(Long.MAX_VALUE);
    }

    /** Returns null unless the option allows TCP. */
    public @Nullable Adapter tcp() {
        return allowsTcp ? tcpDevice() : null;
    }

    /** Returns the {@code tcp} device whatever the option says, for what is not the user's data. */
    public synchronized Adapter tcpDevice() {
        if (tcp == null) tcp = add(DeviceWrapper.wrap(tcpDevices.get()), PathOptions.defaults());
        return tcp;
    }

    public boolean allowsTcp() {
        return allowsTcp;
    }

    public boolean isAuto() {
        return isAuto;
    }

    /** Returns where the context waits for peers that have no other way to find it. */
    public InetAddress localAddress() {
        return udpPath.localAddress().orElse(InetAddress.getLoopbackAddress());
    }

    /** Returns this host's address in the network that is to carry the data, or null if any network will do. */
    public @Nullable InetAddress networkAddress() {
        return network == null ? null : localAddress();
    }

    /**
     * Gives a peer's link-local address a scope: that of {@code via}, or else that of this context's own address.
     *
     * @param via an address of the same peer, or of this host on the way to that peer
     * @throws RdmaException if neither has one
     */
    public InetAddress withScope(InetAddress peer, @Nullable InetAddress via) {
        InetAddress scoped = LinkLocal.withScope(
                LinkLocal.withScope(peer, LinkLocal.scopeOf(via)), LinkLocal.scopeOf(localAddress()));
        if (!LinkLocal.lacksScope(scoped)) return scoped;
        throw new RdmaException(
                RdmaException.Kind.UNAVAILABLE,
                "the peer's address %s is link-local; name the interface that leads there in VERBENA_NETWORK"
                        .formatted(Gid.of(peer)));
    }

    /** Returns the sums over the devices of a kind, those that open later included. */
    public Counters countersOf(Adapter.Kind kind) {
        Counters.Builder sums = Counters.builder();
        for (Counters device : countersOfEach(kind).toList()) {
            for (String name : device.names()) {
                LongSupplier sum = () -> countersOfEach(kind)
                        .filter(counters -> counters.names().contains(name))
                        .mapToLong(counters -> counters.get(name))
                        .sum();
                if (device.isLevel(name)) sums.level(name, device.description(name), sum);
                else sums.count(name, device.description(name), sum);
            }
        }
        return sums.build();
    }

    private Stream<Counters> countersOfEach(Adapter.Kind kind) {
        return open.stream().filter(adapter -> adapter.kind == kind).map(adapter -> adapter.counters);
    }

    /** Returns why {@code auto} left out some devices. */
    public List<String> problems() {
        return Collections.unmodifiableList(problems);
    }

    public synchronized boolean followsPeers(Adapter adapter) {
        return plainUdp.containsValue(adapter);
    }

    /** Returns the plain {@code udp} device for a peer that is reached from {@code local}, opened if need be. */
    public synchronized Adapter udpAt(InetAddress local) {
        if (isClosed) throw new IllegalStateException("This context is closed.");
        Adapter known = plainUdp.get(new ScopedAddress(local));
        if (known != null) return known;
        open(PLAIN_UDP, udpPath.toBuilder().localAddress(local).build());
        return open.getLast();
    }

    /** Returns the device that allocates the pool: {@code shm} if it is there, because only its memory can be shared. */
    public Adapter home() {
        return home;
    }

    public void closeAllButHome() {
        events.close();
        synchronized (this) {
            isClosed = true;
            downNics.keySet().forEach(Device::close);
            for (Adapter adapter : open) {
                if (!adapter.equals(home())) adapter.device.close();
            }
        }
    }
}
