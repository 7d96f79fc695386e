package io.verbena.memory;

import io.verbena.base.RdmaException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** What a lane has to tell its user, in order. The entries are used again, so a steady flow allocates nothing. */
final class Events {

    static final class Event {
        int kind;
        int node;

        /** The operation's id, the immediate, or how many breaks a change tells of. */
        long first;

        /** An atomic's old value, an immediate's length, or after a change the generation that works, if one does. */
        long second;

        @Nullable
        RdmaException failure;
    }

    // The kinds. They are numbers, because storing a reference costs the collector's barrier.
    static final int COMPLETED = 0;
    static final int ATOMIC = 1;
    static final int IMMEDIATE = 2;
    static final int FAILED = 3;
    static final int CHANGED = 4;

    private Event[] entries = {};
    private int next;
    private int end;

    int size() {
        return end - next;
    }

    Event add(int kind, int node, long first, long second) {
        if (end == entries.length) grow();
        Event event = entries[end++];
        event.kind = kind;
        event.node = node;
        event.first = first;
        event.second = second;
        return event;
    }

    private void grow() {
        entries = Arrays.copyOf(entries, Math.max(16, 2 * end));
        for (int i = end; i < entries.length; i++) entries[i] = new Event();
    }

    /** A change for this node to fill in: its last event if that is one, so that changes cannot pile up. */
    Event change(int node) {
        for (int i = end - 1; i >= next; i--) {
            if (entries[i].node != node) continue;
            if (entries[i].kind == CHANGED) return entries[i];
            break;
        }
        Event change = add(CHANGED, node, 0, 0);
        change.failure = null;
        return change;
    }

    /** It is valid until the next {@link #add}. */
    Event take() {
        Event event = entries[next++];
        if (next == end) next = end = 0;
        return event;
    }

    void clear() {
        next = end = 0;
    }
}
