package io.verbena.spark;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Limits how many replies are held on the heap until their readers have pulled them. A reply over the limit is queued
 * here, where it occupies no thread. Each reader has a lower limit of its own, so that a slow reader cannot starve the
 * others. Thread-safe.
 *
 * @param <T> a reply that has yet to be read from disk
 */
final class HeapReplyLimiter<T> {
    static final int MAX_REPLIES = 32;
    static final int MAX_REPLIES_PER_READER = 4;
    static final int MAX_WAITING = 2048;
    static final int MAX_WAITING_PER_READER = 256;

    enum Admission {
        /** The caller sends the reply, and then calls {@link #release}. */
        ADMITTED,
        /** A later {@link #release} returns the reply. */
        WAITING,
        REFUSED
    }

    private record Waiting<T>(UUID reader, T reply) {}

    private final Map<UUID, Integer> inFlight = new HashMap<>();
    private final Queue<Waiting<T>> waiting = new ArrayDeque<>();
    private int total;

    synchronized Admission admit(UUID reader, T reply) {
        if (tryAcquire(reader)) return Admission.ADMITTED;
        long own = waiting.stream().filter(other -> other.reader.equals(reader)).count();
        if (waiting.size() == MAX_WAITING || own == MAX_WAITING_PER_READER) return Admission.REFUSED;
        waiting.add(new Waiting<>(reader, reply));
        return Admission.WAITING;
    }

    /** Ends one of the reader's replies. Returns the queued reply that is admitted in its place, or null. */
    synchronized @Nullable T release(UUID reader) {
        total--;
        inFlight.computeIfPresent(reader, (_, count) -> count == 1 ? null : count - 1);
        for (Iterator<Waiting<T>> others = waiting.iterator(); others.hasNext(); ) {
            Waiting<T> next = others.next();
            if (!tryAcquire(next.reader)) continue;
            others.remove();
            return next.reply;
        }
        return null;
    }

    private boolean tryAcquire(UUID reader) {
        if (total == MAX_REPLIES || inFlight.getOrDefault(reader, 0) == MAX_REPLIES_PER_READER) return false;
        inFlight.merge(reader, 1, Integer::sum);
        total++;
        return true;
    }
}
