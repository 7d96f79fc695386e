package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.internal.runtime.EventLoop;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.Set;

/**
 * The handshakes that a listener has under way. Only so many may be uncommitted, and further callers wait their turn. In a
 * crowd, a caller that has been silent for a second makes way, and begins again if it was only slow.
 */
public final class HandshakeTable {
    public static final int MAX_UNCOMMITTED = 256;

    private static final long MAX_CROWDED_SILENCE_NANOS = SECONDS.toNanos(1);

    /** One handshake. */
    public interface Entry {
        /** Takes in what has come by now, so that the listener's own delay is not held against the caller. */
        void poll();

        /** Ends the handshake, which leaves its {@link Slot}. */
        void evict();
    }

    /** Those that speak Verbena's handshake, committed or not. */
    final Set<InboundConnection> connections = new LinkedHashSet<>();

    private final EventLoop loop;

    /** The one that has been silent longest comes first. */
    private final SequencedSet<Slot> uncommitted = new LinkedHashSet<>();

    public HandshakeTable(EventLoop loop) {
        this.loop = loop;
    }

    public Slot add(Entry entry) {
        var slot = new Slot(entry);
        slot.onHeard();
        return slot;
    }

    /** Returns whether there is room for one more. */
    boolean makeRoom() {
        if (uncommitted.size() < MAX_UNCOMMITTED) return true;
        Slot oldest = uncommitted.getFirst();
        if (oldest.isStale()) oldest.entry.poll();
        if (oldest.isStale() && uncommitted.contains(oldest)) oldest.entry.evict();
        return uncommitted.size() < MAX_UNCOMMITTED;
    }

    /** A handshake's place in the table. */
    public final class Slot {
        private final Entry entry;
        private long heardAt;

        private Slot(Entry entry) {
            this.entry = entry;
        }

        void onHeard() {
            heardAt = loop.now();
            uncommitted.addLast(this);
        }

        private boolean isStale() {
            return loop.now() - heardAt >= MAX_CROWDED_SILENCE_NANOS;
        }

        /** The handshake has ended, or its listener has committed to it. */
        public void leave() {
            uncommitted.remove(this);
        }
    }
}
