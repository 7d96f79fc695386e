package io.verbena.internal.pool;

import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.LinkLocal;
import io.verbena.provider.tcp.SocketTcpDevice;
import io.verbena.provider.tcp.TcpDevice;
import io.verbena.verbs.Device;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Opens the devices that a context's device option names, best first. Thread-safe. */
public final class Adapters {
    public static final String AUTO = "auto";

    private static final String PLAIN_UDP = "udp";

    private final List<Adapter> open = new CopyOnWriteArrayList<>();
    private final List<String> problems = new ArrayList<>();
    /** Plain {@code udp} is a device for each address by which a peer is reached. */
    private final Map<ScopedAddress, Adapter> plainUdp = new HashMap<>();

    private final PathOptions udpPath;
    private final @Nullable DataNetwork network;
    private final List<Adapter> devices;
    private final @Nullable Adapter tcp;
    private final Adapter home;
    private final boolean isAuto;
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
        try {
            if (isAuto) openWhatWorks(path);
            else namesIn(option).stream().filter(name -> !isTcp(name)).forEach(name -> open(name, path));
            devices = List.copyOf(open);
            tcp = allowsTcp(option) ? add(new SocketTcpDevice(new SecureRandom())) : null;
        } catch (RuntimeException failure) {
            open.forEach(adapter -> adapter.device.close());
            throw failure;
        }
        home = bestOf(devices.isEmpty() ? open : devices);
    }

    /** Takes over simulated devices. If the option names only {@code tcp}, the others carry nothing. */
    public Adapters(List<Device> simulated, TcpDevice simulatedTcp, PathOptions path, String option) {
        this.isAuto = option.equals(AUTO);
        this.network = null;
        for (Device device : simulated) open.add(new Adapter(open.size(), device, path));
        udpPath = path.toBuilder()
                .localAddress(open.getFirst().gid().toInetAddress())
                .build();
        home = bestOf(open);
        devices = isTcp(option) ? List.of() : List.copyOf(open);
        tcp = allowsTcp(option) ? add(simulatedTcp) : null;
    }

    private Adapter add(TcpDevice device) {
        open.add(new Adapter(open.size(), DeviceWrapper.wrap(device), PathOptions.defaults()));
        return open.getLast();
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

    private static Adapter bestOf(List<Adapter> adapters) {
        return Collections.min(adapters, Comparator.comparing(adapter -> adapter.kind));
    }

    private void openWhatWorks(PathOptions path) {
        for (String name : Device.names().stream()
                .sorted(Comparator.comparing(Adapter.Kind::of))
                .toList()) {
            try {
                open(name, Adapter.Kind.of(name) == Adapter.Kind.NIC ? path : udpPath);
            } catch (RdmaException | IllegalArgumentException failure) {
                problems.add(name + ": " + failure.getMessage());
            }
        }
    }

    private Adapter open(String name, PathOptions path) {
        InetAddress local = path.localAddress().orElse(InetAddress.getLoopbackAddress());
        Device device = Device.open(name, local);
        var adapter = new Adapter(open.size(), device, narrowed(device, path));
        open.add(adapter);
        if (name.equals(PLAIN_UDP) && network == null) plainUdp.put(new ScopedAddress(local), adapter);
        return adapter;
    }

    private PathOptions narrowed(Device device, PathOptions path) {
        try {
            boolean isNic = Adapter.Kind.of(device.name()) == Adapter.Kind.NIC;
            return network != null && isNic ? network.narrow(device, path) : path;
        } catch (RuntimeException failure) {
            device.close();
            throw failure;
        }
    }

    /** Returns the RDMA devices that the context began with. There may be none if it has {@link #tcp}. */
    public List<Adapter> devices() {
        return devices;
    }

    /** Returns null unless the option allows TCP. */
    public @Nullable Adapter tcp() {
        return tcp;
    }

    public boolean allowsTcp() {
        return tcp != null;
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
        Map<String, LongSupplier> sums = new HashMap<>();
        countersOfEach(kind)
                .flatMap(counters -> counters.names().stream())
                .forEach(name -> sums.put(
                        name,
                        () -> countersOfEach(kind)
                                .filter(counters -> counters.names().contains(name))
                                .mapToLong(counters -> counters.get(name))
                                .sum()));
        Set<String> levels = countersOfEach(kind)
                .flatMap(counters -> counters.names().stream().filter(counters::isLevel))
                .collect(Collectors.toSet());
        return Counters.of(sums, levels);
    }

    private Stream<Counters> countersOfEach(Adapter.Kind kind) {
        return open.stream().filter(adapter -> adapter.kind == kind).map(adapter -> adapter.counters);
    }

    /** Returns why {@code auto} left out some devices. */
    public List<String> problems() {
        return Collections.unmodifiableList(problems);
    }

    /**
     * Has a transport set itself up on each of these. Returns why some devices are not used.
     *
     * @throws RdmaException if that fails on a named device
     */
    public List<String> setUpEach(List<Adapter> adapters, Consumer<Adapter> setUp) {
        List<String> failures = new ArrayList<>();
        for (Adapter adapter : adapters) {
            try {
                setUp.accept(adapter);
            } catch (RdmaException failure) {
                failures.add(adapter + ": " + failure.getMessage());
                if (!isAuto) throw failure;
            }
        }
        return Stream.concat(problems.stream(), failures.stream()).toList();
    }

    public synchronized boolean followsPeers(Adapter adapter) {
        return plainUdp.containsValue(adapter);
    }

    /** Returns the plain {@code udp} device for a peer that is reached from {@code local}, opened if need be. */
    public synchronized Adapter udpAt(InetAddress local) {
        if (isClosed) throw new IllegalStateException("This context is closed.");
        Adapter known = plainUdp.get(new ScopedAddress(local));
        return known != null
                ? known
                : open(PLAIN_UDP, udpPath.toBuilder().localAddress(local).build());
    }

    /** Returns the device that allocates the pool: {@code shm} if it is there, because only its memory can be shared. */
    public Adapter home() {
        return home;
    }

    public synchronized void closeAllButHome() {
        isClosed = true;
        for (Adapter adapter : open) {
            if (!adapter.equals(home())) adapter.device.close();
        }
    }
}
