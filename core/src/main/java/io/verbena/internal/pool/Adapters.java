package io.verbena.internal.pool;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.verbs.Device;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** Opens the devices that a context's device option names, best first. Thread-safe. */
public final class Adapters {
    public static final String AUTO = "auto";

    private static final String PLAIN_UDP = "udp";

    /** This name is no device, but a path that only streams have. */
    private static final String TCP = "tcp";

    private final List<Adapter> open = new CopyOnWriteArrayList<>();
    private final List<String> problems = new ArrayList<>();
    /** Plain {@code udp} is a device for each address by which a peer is reached. */
    private final Map<InetAddress, Adapter> plainUdp = new HashMap<>();

    private final PathOptions udpPath;
    private final List<Adapter> initial;
    private final Adapter home;
    private final boolean allowsTcp;
    private boolean isClosed;

    /** The option is {@link #AUTO}, or names with commas between them. */
    public Adapters(String option, PathOptions path) {
        boolean isAuto = option.equals(AUTO);
        // Under auto, a port, GID or fabric speaks of the NICs.
        udpPath = isAuto ? PathOptions.defaults() : path;
        allowsTcp = allowsTcp(option);
        try {
            if (isAuto) openWhatWorks(path);
            else namesIn(option).stream().filter(name -> !name.equals(TCP)).forEach(name -> open(name, path));
            initial = List.copyOf(open);
            // The pool's memory is some device's, even if no data goes by it.
            if (open.isEmpty()) open(Device.names().contains("shm") ? "shm" : PLAIN_UDP, PathOptions.defaults());
        } catch (RuntimeException failure) {
            open.forEach(adapter -> adapter.device.close());
            throw failure;
        }
        home = bestOf(open);
    }

    /** Takes over devices that are open already. */
    public Adapters(List<Device> devices, PathOptions path, String option) {
        udpPath = path;
        for (Device device : devices) open.add(new Adapter(open.size(), device, path));
        initial = List.copyOf(open);
        home = bestOf(open);
        allowsTcp = allowsTcp(option);
    }

    private static List<String> namesIn(String option) {
        return Arrays.stream(option.split(",", -1)).map(String::strip).toList();
    }

    private static boolean allowsTcp(String option) {
        return option.equals(AUTO) || namesIn(option).contains(TCP);
    }

    private static Adapter bestOf(List<Adapter> adapters) {
        return Collections.min(adapters, Comparator.comparing(adapter -> adapter.kind));
    }

    private void openWhatWorks(PathOptions path) {
        PathOptions any = PathOptions.builder()
                .localAddress(path.localAddress().orElse(null))
                .build();
        for (String name : Device.names().stream()
                .sorted(Comparator.comparing(Adapter.Kind::of))
                .toList()) {
            try {
                open(name, Adapter.Kind.of(name) == Adapter.Kind.NIC ? path : any);
            } catch (RdmaException | IllegalArgumentException failure) {
                problems.add(name + ": " + failure.getMessage());
            }
        }
        if (open.isEmpty()) {
            throw new RdmaException(RdmaException.Kind.UNAVAILABLE, "No device works. " + String.join(" ", problems));
        }
    }

    private Adapter open(String name, PathOptions path) {
        InetAddress local = path.localAddress().orElse(InetAddress.getLoopbackAddress());
        var adapter = new Adapter(open.size(), Device.open(name, local), path);
        open.add(adapter);
        if (name.equals(PLAIN_UDP)) plainUdp.put(local, adapter);
        return adapter;
    }

    /** Returns the devices that the context began with. Throws {@link RdmaException} if it has none. */
    public List<Adapter> initial() {
        if (!initial.isEmpty()) return initial;
        throw new RdmaException(
                RdmaException.Kind.UNAVAILABLE, "Only streams run on tcp. Name an RDMA device too, or use auto.");
    }

    /** Like {@link #initial}, for a transport that can do without any device. */
    public List<Adapter> all() {
        return initial;
    }

    public boolean allowsTcp() {
        return allowsTcp;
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
        return Counters.of(sums);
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
     * @throws RdmaException if that fails on a named device, or under {@code auto} on all
     */
    public List<String> setUpEach(List<Adapter> adapters, String option, Consumer<Adapter> setUp) {
        List<String> failures = new ArrayList<>();
        for (Adapter adapter : adapters) {
            try {
                setUp.accept(adapter);
            } catch (RdmaException failure) {
                failures.add(adapter + ": " + failure.getMessage());
                if (!option.equals(AUTO) || failures.size() == adapters.size()) throw failure;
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
        Adapter known = plainUdp.get(local);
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
