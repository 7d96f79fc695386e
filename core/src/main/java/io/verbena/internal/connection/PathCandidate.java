package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.FailedPaths;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One way that a peer might be reached: from a dock to one of its doors. Or, without a dock, why there is none. */
final class PathCandidate {
    final String name;
    final @Nullable DeviceQueues dock;
    final PeerAddress.@Nullable Door door;

    @Nullable
    OutboundConnection call;
    /** Why it does not work, once that is known. */
    @Nullable
    String failure;

    private PathCandidate(
            String name, @Nullable DeviceQueues dock, PeerAddress.@Nullable Door door, @Nullable String failure) {
        this.name = name;
        this.dock = dock;
        this.door = door;
        this.failure = failure;
    }

    /** The policy of {@code auto}: like devices in the order of preference, and then NICs with {@code udp}. */
    static List<PathCandidate> to(PeerAddress peer, Connector mesh) {
        List<PathCandidate> ways = new ArrayList<>();
        List<Adapter> adapters = mesh.adapters();
        for (Adapter adapter : adapters) {
            List<PeerAddress.Door> alike = peer.doors().stream()
                    .filter(door -> door.kind() == adapter.kind)
                    .toList();
            if (alike.isEmpty()) ways.add(barred(adapter, "the peer does not use " + adapter.kind));
            for (PeerAddress.Door door : alike) ways.add(between(adapter, door, peer, mesh));
        }
        for (Adapter adapter : adapters) {
            for (PeerAddress.Door door : peer.doors()) {
                if (door.kind() != adapter.kind && door.suits(adapter.kind))
                    ways.add(between(adapter, door, peer, mesh));
            }
        }
        skipRecentFailures(ways, mesh.contextState.failedPaths);
        return ways;
    }

    private static PathCandidate between(Adapter adapter, PeerAddress.Door door, PeerAddress peer, Connector mesh) {
        try {
            Adapter from = peer.reach(door, adapter, mesh.contextState);
            return new PathCandidate(from.toString(), mesh.dockOn(from), door, null);
        } catch (RdmaException failure) {
            return barred(adapter, failure.getMessage());
        }
    }

    private static PathCandidate barred(Adapter adapter, String why) {
        return new PathCandidate(adapter.toString(), null, null, why);
    }

    /** If that would leave none, all are tried. */
    private static void skipRecentFailures(List<PathCandidate> ways, FailedPaths failed) {
        if (ways.stream()
                .noneMatch(way -> way.failure == null && way.recalled(failed).isEmpty())) return;
        for (PathCandidate way : ways) way.recalled(failed).ifPresent(reason -> way.failure = reason + " a moment ago");
    }

    private Optional<String> recalled(FailedPaths failed) {
        return dock == null || door == null
                ? Optional.empty()
                : failed.recall(dock.adapter, door.welcome().gid());
    }

    void rememberAsFailed(FailedPaths failed) {
        if (dock != null && door != null && failure != null)
            failed.remember(dock.adapter, door.welcome().gid(), failure);
    }

    /** Sends the first hello. Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    void begin(Connector mesh, PathSelector dial) {
        if (dock == null || door == null) return;
        HandshakeQueuePair.Target target = dock.welcome.targetAt(door.welcome());
        call = new OutboundConnection(mesh, dial, dock, target);
        call.enter(mesh.reception.meetings);
        dock.welcome.send(target, call.handshake.latest());
    }

    boolean isAt(OutboundConnection.Stage stage, long forNanos) {
        return call != null && call.stage() == stage && call.nanosInStage() >= forNanos;
    }

    void hangUp() {
        if (call != null) call.giveUp(Refusal.FORGOTTEN);
        call = null;
    }
}
