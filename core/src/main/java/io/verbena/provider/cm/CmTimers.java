package io.verbena.provider.cm;

import java.util.NavigableSet;
import java.util.TreeSet;

/** The connections that wait for a time, soonest first. */
final class CmTimers {
    private final NavigableSet<CmConnection> waiting =
            new TreeSet<>((a, b) -> a.dueAt != b.dueAt ? Long.signum(a.dueAt - b.dueAt) : Integer.compare(a.id, b.id));

    void set(CmConnection connection, long time) {
        clear(connection);
        connection.dueAt = time;
        waiting.add(connection);
    }

    void clear(CmConnection connection) {
        waiting.remove(connection);
    }

    /** Returns {@link Long#MAX_VALUE} if no connection waits. */
    long nanosUntilDue(long now) {
        return waiting.isEmpty() ? Long.MAX_VALUE : Math.max(0, waiting.first().dueAt - now);
    }

    void runDue(long now) {
        while (nanosUntilDue(now) == 0) waiting.removeFirst().onTimer(now);
    }
}
