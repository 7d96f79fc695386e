package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A device here and a device of the peer, between which a path might work.
 *
 * @param peerIndex the place of the peer's device in the peer's list
 * @param obstacle why it is not worth trying, if it is not. The peer's device then means nothing
 */
public record PathCandidate(
        Adapter adapter,
        int peerIndex,
        Adapter.Kind peerKind,
        @Nullable String obstacle) {
    boolean usesUdp() {
        return adapter.kind == Adapter.Kind.UDP || peerKind == Adapter.Kind.UDP;
    }

    /**
     * The policy of {@code auto}: devices of one kind, in the order of this end's list, and then NICs with {@code udp}, which
     * speak the same protocol.
     *
     * @param theirs has null for a device that is not to be used
     */
    public static List<PathCandidate> list(
            List<Adapter> own, List<? extends Adapter.@Nullable Kind> theirs, boolean isOnOtherHost) {
        List<PathCandidate> alike = new ArrayList<>();
        List<PathCandidate> mixed = new ArrayList<>();
        for (Adapter adapter : own) {
            Adapter.Kind kind = adapter.kind;
            if (kind == Adapter.Kind.SHM && isOnOtherHost) {
                alike.add(new PathCandidate(
                        adapter, -1, kind, "the peer is on another host, or in another network namespace"));
                continue;
            }
            if (!theirs.contains(kind))
                alike.add(new PathCandidate(adapter, -1, kind, "the peer does not use " + kind));
            for (int index = 0; index < theirs.size(); index++) {
                Adapter.Kind peerKind = theirs.get(index);
                if (peerKind == null || (peerKind == Adapter.Kind.SHM) != (kind == Adapter.Kind.SHM)) continue;
                (peerKind == kind ? alike : mixed).add(new PathCandidate(adapter, index, peerKind, null));
            }
        }
        alike.addAll(mixed);
        return alike;
    }
}
