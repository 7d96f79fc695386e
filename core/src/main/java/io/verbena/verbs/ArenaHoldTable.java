package io.verbena.verbs;

import io.verbena.internal.linux.ArenaHold;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** Keeps the arenas of a device's registered segments open, with one reference-counted hold for each arena. */
final class ArenaHoldTable {
    // The JDK does not tell whether a scope can be closed, so every kind of scope not listed here gets a hold.
    private static final Set<String> UNCLOSEABLE_SCOPES = Set.of(
            "jdk.internal.foreign.GlobalSession",
            "jdk.internal.foreign.GlobalSession$HeapSession",
            "jdk.internal.foreign.ImplicitSession");

    private record CountedHold(ArenaHold hold, int users) {}

    private final Map<MemorySegment.Scope, CountedHold> holds = new HashMap<>();

    /** Returns the action that releases the hold. The caller keeps the segment reachable until it runs that action. */
    synchronized Runnable hold(MemorySegment segment) {
        MemorySegment.Scope scope = segment.scope();
        if (UNCLOSEABLE_SCOPES.contains(scope.getClass().getName())) return () -> {};
        CountedHold counted = holds.get(scope);
        holds.put(
                scope,
                counted == null
                        ? new CountedHold(ArenaHold.of(segment), 1)
                        : new CountedHold(counted.hold, counted.users + 1));
        return () -> release(scope);
    }

    private synchronized void release(MemorySegment.Scope scope) {
        CountedHold counted = holds.remove(scope);
        if (counted == null) return;
        if (counted.users > 1) holds.put(scope, new CountedHold(counted.hold, counted.users - 1));
        else counted.hold.close();
    }
}
