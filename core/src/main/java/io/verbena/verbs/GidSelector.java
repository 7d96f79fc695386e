package io.verbena.verbs;

import static java.util.Comparator.comparing;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.LinkLayer;
import io.verbena.base.Port;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** Picks the best port and GID that the path options allow. The choice depends only on the arguments. */
final class GidSelector {
    private GidSelector() {}

    static LocalPath choose(String device, List<Port> ports, PathOptions options) {
        List<Port> named = filterOrThrow(
                ports,
                port -> port.number() == options.port().orElse(port.number()),
                () -> "%s has no port %d. It has %s."
                        .formatted(device, options.port().orElse(1), ports));
        List<Port> active = filterOrThrow(
                named,
                port -> port.state() == PortState.ACTIVE,
                () -> "%s has no active port to use: %s. %s".formatted(device, named, remedy(named.getFirst())));
        List<LocalPath> all = active.stream()
                .flatMap(port -> port.gids().stream().map(gid -> new LocalPath(port, gid)))
                .toList();
        if (all.isEmpty()) throw unavailable(device + " has no GID. Give its network interface an IP address.");
        List<LocalPath> indexed = filterOrThrow(
                all,
                path -> path.gid().index()
                        == options.gidIndex().orElse(path.gid().index()),
                () -> "%s has no GID at index %d; its address may have gone. Leave the index out, or use one of %s."
                        .formatted(device, options.gidIndex().orElse(0), gids(all)));
        List<LocalPath> onFabric = filterOrThrow(
                indexed,
                path -> path.gid().fabric()
                        == options.fabric().orElse(path.gid().fabric()),
                () ->
                        "%s was declared to be on %s, but its link layer is %s and it offers %s. Declare that, or nothing."
                                .formatted(
                                        device,
                                        options.fabric().orElseThrow(),
                                        indexed.getFirst().port().linkLayer(),
                                        gids(indexed)));
        Comparator<GidEntry> order = bestFirst(options.localAddress().map(Gid::of), gids(all));
        return onFabric.stream()
                .sorted(comparing(LocalPath::gid, order))
                .findFirst()
                .orElseThrow();
    }

    /** Entries that rank equal keep the order of the GID tables. */
    private static Comparator<GidEntry> bestFirst(Optional<Gid> local, List<GidEntry> table) {
        Optional<String> reachingInterface = table.stream()
                .filter(entry -> local.equals(Optional.of(entry.gid())))
                .flatMap(entry -> entry.networkInterface().stream())
                .findFirst();
        boolean wantsIpv4 = local.map(Gid::isIpv4).orElse(true);
        return prefer(entry -> entry.fabric() != Fabric.ROCE_V1)
                .thenComparing(prefer(GidSelector::isRoutable))
                .thenComparing(prefer(entry -> local.equals(Optional.of(entry.gid()))))
                .thenComparing(prefer(
                        entry -> reachingInterface.isPresent() && reachingInterface.equals(entry.networkInterface())))
                .thenComparing(prefer(entry -> entry.gid().isIpv4() == wantsIpv4));
    }

    private static boolean isRoutable(GidEntry entry) {
        // InfiniBand's default prefix looks link-local, but reaches the whole subnet.
        return entry.fabric() == Fabric.INFINIBAND
                || !entry.gid().toInetAddress().isLinkLocalAddress();
    }

    private static Comparator<GidEntry> prefer(Predicate<GidEntry> isPreferred) {
        return comparing(entry -> !isPreferred.test(entry));
    }

    private static String remedy(Port port) {
        return port.linkLayer() == LinkLayer.INFINIBAND && port.state() != PortState.DOWN
                ? "Start a subnet manager, such as opensm."
                : "Check the cable, and bring the interface up with `ip link set INTERFACE up`.";
    }

    private static List<GidEntry> gids(List<LocalPath> paths) {
        return paths.stream().map(LocalPath::gid).toList();
    }

    private static <T> List<T> filterOrThrow(List<T> candidates, Predicate<T> fits, Supplier<String> whyNone) {
        List<T> kept = candidates.stream().filter(fits).toList();
        if (kept.isEmpty()) throw unavailable(whyNone.get());
        return kept;
    }

    private static RdmaException unavailable(String message) {
        return new RdmaException(RdmaException.Kind.UNAVAILABLE, message);
    }
}
