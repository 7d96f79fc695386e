package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The paths that a caller has yet to try, best first, and why it has passed over the others. */
final class PathSelector {
    final Set<String> passedOver = new LinkedHashSet<>();

    private final Deque<PathCandidate> untried = new ArrayDeque<>();
    private final Set<PathCandidate> postponed = new HashSet<>();
    private final boolean mayUseTcp;

    /**
     * @param peerTcp the listener's policy, or {@code REFUSED} if there is no TCP connection to be had
     * @param theirs the kinds of the listener's devices, with null for those that are not to be used
     * @param isTcpImpaired whether TCP loses long segments or is on the wrong network, and so is the last resort, whatever the two ends prefer
     */
    PathSelector(
            AvailablePaths own,
            AvailablePaths.Tcp peerTcp,
            List<? extends Adapter.@Nullable Kind> theirs,
            boolean isOnOtherHost,
            boolean isTcpImpaired) {
        mayUseTcp = own.tcp() != AvailablePaths.Tcp.REFUSED && peerTcp != AvailablePaths.Tcp.REFUSED;
        passedOver.addAll(own.unusable());
        for (PathCandidate path : PathCandidate.list(own.adapters(), theirs, isOnOtherHost)) {
            // An end that prefers TCP still serves a peer that has named udp.
            AvailablePaths.Tcp ofUdpEnd = path.adapter().kind == Adapter.Kind.UDP ? own.tcp() : peerTcp;
            boolean prefersTcp = mayUseTcp && !isTcpImpaired && ofUdpEnd == AvailablePaths.Tcp.BEFORE_UDP;
            if (!prefersTcp || !path.usesUdp()) untried.add(path);
        }
    }

    /** Leaves only TCP, because an earlier handshake with the same listener has tried the other paths. */
    void skipToTcp(Set<String> reasons) {
        untried.clear();
        passedOver.addAll(reasons);
    }

    /** Returns the path to try now, or null if only TCP can be left. */
    @Nullable
    PathCandidate current() {
        while (!untried.isEmpty() && untried.element().obstacle() != null)
            passOver(untried.element().adapter(), untried.element().obstacle());
        return untried.peek();
    }

    boolean mayUseTcp() {
        return mayUseTcp;
    }

    /** Returns whether anything is left to try after the current path. */
    boolean hasAlternative() {
        return mayUseTcp || untried.stream().skip(1).anyMatch(path -> path.obstacle() == null);
    }

    /** Returns whether a failure of some moments ago is reason enough to pass over the current path. */
    boolean mayPostpone() {
        return hasAlternative() && !postponed.contains(untried.element());
    }

    void passOver(Adapter adapter, @Nullable String why) {
        untried.remove();
        passedOver.add(adapter + ": " + why);
    }

    /** Has the current path, which may have been mended meanwhile, tried once more if all others fail. */
    void postpone() {
        if (!mayUseTcp && postponed.add(untried.element())) untried.add(untried.element());
    }

    /** Time is running out, so only the path that is most likely to work is kept: TCP, or else {@code udp}. */
    void skipToLastResort() {
        List<PathCandidate> udp = untried.stream()
                .filter(path -> path.obstacle() == null && path.adapter().kind == Adapter.Kind.UDP)
                .toList();
        if (mayUseTcp) untried.clear();
        else if (!udp.isEmpty()) untried.retainAll(udp);
    }
}
