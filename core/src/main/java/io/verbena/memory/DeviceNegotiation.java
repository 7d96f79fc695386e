package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.Platform;
import io.verbena.transport.Context;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Waits for the other nodes, and agrees with them on one kind of device. If they have several kinds in common, each
 * node probes node 0, which chooses the best kind that worked for all. A node that joins later adopts that choice,
 * and a dynamic client takes no other part.
 */
final class DeviceNegotiation {
    /** Receives the outcome, exactly once. */
    interface Listener {
        /** The other nodes reach this one at {@code local}. */
        void onDeviceChosen(DeviceCandidates.Choice choice, InetAddress local, List<String> passedOver);

        void onFailed(RuntimeException failure);
    }

    private final Context context;
    private final Platform platform;
    private final Adapters adapters;
    private final Membership membership;
    private final DeviceCandidates candidates;
    private final Listener listener;
    private final SortedMap<Integer, NodeRecord> others = new TreeMap<>();
    private final SortedMap<Integer, RdmaException> stale = new TreeMap<>();
    private final List<RecordWatcher> watchers = new ArrayList<>();
    private @Nullable DeviceProber probes;
    private @Nullable PeerAddress dialled;
    private Adapter.@Nullable Kind probed;
    private List<String> passedOver = List.of();
    private boolean isClosed;

    DeviceNegotiation(Context context, Membership membership, DeviceCandidates candidates, Listener listener) {
        this.context = context;
        this.platform = membership.background().platform;
        this.adapters = InternalAccess.contextState(context).adapters;
        this.membership = membership;
        this.candidates = candidates;
        this.listener = listener;
    }

    void begin() {
        step(() -> {
            publish(null);
            otherIds()
                    .forEach(node -> watchers.add(new RecordWatcher(
                            membership, node, NodeRecord.NAME, record -> step(() -> onRecord(node, record)))));
        });
    }

    private IntStream otherIds() {
        return IntStream.range(0, membership.deployment().nodes()).filter(node -> node != membership.id());
    }

    /** Applies a change, and then decides again. An exception from either ends the negotiation. */
    private void step(Runnable change) {
        if (isClosed) return;
        try {
            change.run();
            decide();
        } catch (RuntimeException failure) {
            close();
            listener.onFailed(failure);
        }
    }

    private void onRecord(int node, byte[] record) {
        try {
            others.put(node, NodeRecord.of(membership.decode(node, record)));
            stale.remove(node);
        } catch (RdmaException | IllegalArgumentException failure) {
            RdmaException rejection = Membership.rejectionOf(node, failure);
            if (!Membership.isStale(rejection)) throw rejection;
            stale.put(node, rejection);
        }
    }

    private void decide() {
        for (NodeRecord other : others.values()) {
            if (other.settled() == null) continue;
            choose(other.settled(), other.passedOver());
            return;
        }
        if (isDynamicClient() || others.size() < membership.deployment().nodes() - 1) return;
        List<String> reasons = new ArrayList<>(candidates.problems);
        Set<Adapter.Kind> common = commonKinds(reasons);
        if (common.isEmpty()) throw noDevice("The nodes have no kind of device in common", reasons);
        if (common.size() == 1 || others.isEmpty()) choose(Collections.min(common, candidates.order()), reasons);
        else if (membership.id() == 0) awaitProbes(common, reasons);
        else probe(common);
    }

    private boolean isDynamicClient() {
        return membership.deployment().isDynamicClient(membership.id());
    }

    private Set<Adapter.Kind> commonKinds(List<String> reasons) {
        Set<Adapter.Kind> common = ownKinds();
        if (!common.equals(candidates.kinds())) reasons.add("SHM: dynamic clients may be on other hosts");
        others.forEach((node, other) -> {
            for (Adapter.Kind kind : List.copyOf(common)) {
                boolean isOnOtherHost = kind == Adapter.Kind.SHM && platform.isOtherHost(other.hostId());
                if (other.kinds().contains(kind) && !isOnOtherHost) continue;
                common.remove(kind);
                reasons.add("%s: node %d %s"
                        .formatted(
                                kind,
                                node,
                                isOnOtherHost
                                        ? "is on another host than node " + membership.id()
                                        : "has only " + other.kinds()));
            }
        });
        return common;
    }

    /** Dynamic clients cannot say where they will be, so a server that other hosts can reach leaves {@code shm} out. */
    private Set<Adapter.Kind> ownKinds() {
        Set<Adapter.Kind> kinds = candidates.kinds();
        if (membership.deployment().hasDynamicClients()
                && adapters.isAuto()
                && kinds.size() > 1
                && !localAddress().isLoopbackAddress()) kinds.remove(Adapter.Kind.SHM);
        return kinds;
    }

    private static RdmaException noDevice(String what, List<String> reasons) {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "%s (%s). Give them the same device, or auto.".formatted(what, String.join("; ", reasons)));
    }

    private void awaitProbes(Set<Adapter.Kind> common, List<String> reasons) {
        if (probes == null) {
            probes = openProbes();
            publish(null);
        }
        Adapter.Kind worst = Collections.min(common, candidates.order());
        for (Map.Entry<Integer, NodeRecord> other : others.entrySet()) {
            Adapter.Kind reached = other.getValue().probed();
            if (reached == null || !common.contains(reached)) return;
            if (candidates.order().compare(reached, worst) <= 0) continue;
            worst = reached;
            other.getValue().passedOver().forEach(reason -> reasons.add("for node " + other.getKey() + ", " + reason));
        }
        choose(worst, reasons);
    }

    private void probe(Set<Adapter.Kind> common) {
        PeerAddress target = others.firstEntry().getValue().probes();
        if (target == null || target.equals(dialled)) return;
        if (probes == null) probes = openProbes();
        dialled = target;
        probes.dial(
                target.only(common),
                failure -> membership
                        .background()
                        .execute(() -> step(() -> {
                            if (target.equals(dialled))
                                throw new RdmaException(
                                        failure.kind(), "No device reaches node 0. " + failure.getMessage(), failure);
                        })));
    }

    private DeviceProber openProbes() {
        return new DeviceProber(
                context,
                membership.deployment().nodes(),
                localAddress(),
                (adapter, path) -> membership
                        .background()
                        .execute(() -> step(() -> {
                            candidates.prefer(adapter);
                            if (membership.id() == 0) return;
                            probed = adapter.kind;
                            passedOver = path.passedOver();
                            publish(null);
                        })),
                failure -> membership
                        .background()
                        .execute(() -> step(() -> {
                            throw NodeBootstrap.causeOf(failure);
                        })));
    }

    /**
     * Returns the address for {@code udp} and {@code tcp}. A node that reaches the control plane by loopback takes the local
     * address of its route to another node.
     */
    private InetAddress localAddress() {
        Optional<InetAddress> known = Optional.ofNullable(adapters.networkAddress())
                .or(context.options().path()::localAddress)
                .or(() -> membership.claim().localAddress().filter(address -> !address.isLoopbackAddress()));
        if (known.isPresent()) return known.get();
        for (NodeRecord other : others.values()) {
            try {
                if (other.address() != null && !other.address().isLoopbackAddress())
                    return platform.sockets().localAddressFor(adapters.withScope(other.address(), null));
            } catch (IOException | RdmaException _) {
                // There may be a route to the next node.
            }
        }
        return adapters.localAddress();
    }

    private void publish(Adapter.@Nullable Kind settled) {
        if (isDynamicClient()) return;
        PeerAddress taking = probes != null && membership.id() == 0 ? probes.address : null;
        var record = new NodeRecord(platform.hostId(), ownKinds(), localAddress(), taking, probed, settled, passedOver);
        membership.publish(NodeRecord.NAME, record.toFields());
    }

    private void choose(Adapter.Kind kind, List<String> reasons) {
        boolean spansHosts = others.values().stream().anyMatch(other -> platform.isOtherHost(other.hostId()));
        if (!candidates.kinds().contains(kind) || (kind == Adapter.Kind.SHM && spansHosts)) {
            String lack = candidates.kinds().contains(kind)
                    ? "this node is on another host"
                    : "this node has only " + candidates.kinds();
            throw noDevice("The deployment's device is " + kind, List.of(lack));
        }
        InetAddress local = localAddress();
        DeviceCandidates.Choice choice = candidates.take(kind, local);
        InetAddress waitingAt =
                kind == Adapter.Kind.TCP ? local : choice.adapter().gid().toInetAddress();
        if (kind.compareTo(Adapter.Kind.TCP) >= 0 && spansHosts && waitingAt.isLoopbackAddress()) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "This node's %s is on loopback, where the other hosts cannot reach it. Give it VERBENA_NETWORK or VERBENA_LOCAL_ADDRESS."
                            .formatted(kind));
        }
        // Only the kinds that are better than the chosen one need a reason.
        passedOver = reasons.stream()
                .filter(reason -> Stream.of(Adapter.Kind.values())
                        .noneMatch(other ->
                                candidates.order().compare(other, kind) > 0 && reason.startsWith(other + ": ")))
                .toList();
        close();
        publish(kind);
        listener.onDeviceChosen(choice, local, passedOver);
    }

    /** Says which nodes the negotiation still waits for, and what to do about them. */
    String describeMissingNodes() {
        List<Integer> missing =
                otherIds().filter(node -> !others.containsKey(node)).boxed().toList();
        if (missing.isEmpty()) {
            List<Integer> silent = membership.id() != 0
                    ? List.of(0)
                    : others.entrySet().stream()
                            .filter(other -> other.getValue().probed() == null)
                            .map(Map.Entry::getKey)
                            .toList();
            return "The nodes %s have not finished probing their devices. Check their logs, or name a device."
                    .formatted(silent);
        }
        return "The nodes %s are missing. Start them, or raise joinTimeout. %s"
                .formatted(
                        missing,
                        stale.values().stream()
                                .limit(1)
                                .map(RdmaException::getMessage)
                                .collect(Collectors.joining()))
                .strip();
    }

    /** Whether a node is missing only because its record is stale, and has not been replaced yet. */
    boolean hasSeenStaleNodes() {
        return !stale.isEmpty();
    }

    void close() {
        isClosed = true;
        watchers.forEach(RecordWatcher::close);
        if (probes != null) probes.close();
        probes = null;
    }
}
