package io.verbena.verbs;

import io.verbena.internal.linux.ArenaHold;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** Keeps the arenas of a device's registered segments open, with one hold for each arena. */
final class ArenaHolds {
    // The JDK does not say whether a scope can be closed. Any kind that is not known to be harmless gets a hold.
    private static final Set<String> NEVER_CLOSED_BY_HAND = Set.of(
            "jdk.internal.foreign.GlobalSession",
            "jdk.internal.foreign.GlobalSession$HeapSession",
            "jdk.internal.foreign.ImplicitSession");

    private record Shared(ArenaHold hold, int users) {}

    private final Map<MemorySegment.Scope, Shared> holds = new HashMap<>();

    /** Returns what ends the hold. The caller keeps the segment reachable until then. */
    synchronized Runnable hold(MemorySegment segment) {
        MemorySegment.Scope scope = segment.scope();
        if (NEVER_CLOSED_BY_HAND.contains(scope.getClass().getName())) return () -> {};
        Shared shared = holds.get(scope);
        holds.put(
                scope,
                shared == null ? new Shared(ArenaHold.of(segment), 1) : new Shared(shared.hold, shared.users + 1));
        return () -> release(scope);
    }

    private synchronized void release(MemorySegment.Scope scope) {
        Shared shared = holds.remove(scope);
        if (shared == null) return;
        if (shared.users > 1) holds.put(scope, new Shared(shared.hold, shared.users - 1));
        else shared.hold.close();
    }
}
