package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.Set;

/**
 * The handshakes that a listener has under way and has not committed to. Few callers may have yet to send their hello, and many
 * may be past it, so that strays keep nobody out and slow callers need not wait for each other. While either kind is at its
 * limit, further callers wait, and one that has been silent for a second makes way. It begins again if it was only slow.
 */
public final class HandshakeBacklog {
    public static final int MAX_WITHOUT_HELLO = 256;

    private static final long MAX_CROWDED_SILENCE_NANOS = SECONDS.toNanos(1);

    /** One handshake. */
    public interface Entry {
        /** Takes in what has come by now, so that the listener's own delay is not held against the caller. */
        void poll();

        /** Ends the handshake, which leaves its {@link Slot}. */
        void evict();
    }

    /** Those that speak Verbena's handshake, committed or not. */
    final Set<InboundHandshake> connections = new LinkedHashSet<>();

    private final HandshakeContext context;

    // In each of these, the one that has been silent longest comes first.
    private final SequencedSet<Slot> withoutHello = new LinkedHashSet<>();
    private final SequencedSet<Slot> pastHello = new LinkedHashSet<>();

    public HandshakeBacklog(HandshakeContext context) {
        this.context = context;
    }

    public Slot add(Entry entry) {
        var slot = new Slot(entry);
        withoutHello.add(slot);
        return slot;
    }

    void finishOrRefuseAll(HandshakeRefusal refusal) {
        List.copyOf(connections).forEach(connection -> connection.finishOrRefuse(refusal));
    }

    /** Returns whether there is room for one more. */
    boolean makeRoom() {
        return makeRoomIn(withoutHello, MAX_WITHOUT_HELLO) && makeRoomIn(pastHello, context.maxPastHello);
    }

    private static boolean makeRoomIn(SequencedSet<Slot> slots, int limit) {
        if (slots.size() < limit) return true;
        Slot oldest = slots.getFirst();
        if (oldest.isStale()) oldest.entry.poll();
        if (oldest.isStale() && slots.contains(oldest)) oldest.entry.evict();
        return slots.size() < limit;
    }

    /** A handshake's place in the table. */
    public final class Slot {
        private final Entry entry;
        private long heardAt = context.loop.now();

        private Slot(Entry entry) {
            this.entry = entry;
        }

        void onHeard() {
            heardAt = context.loop.now();
            withoutHello.remove(this);
            pastHello.addLast(this);
        }

        private boolean isStale() {
            return context.loop.now() - heardAt >= MAX_CROWDED_SILENCE_NANOS;
        }

        /** The handshake has ended, or its listener has committed to it. */
        public void leave() {
            withoutHello.remove(this);
            pastHello.remove(this);
        }
    }
}
