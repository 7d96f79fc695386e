package io.verbena.multirail;

import org.jspecify.annotations.Nullable;

/** A part of a message, from its first sending until the window has passed it. Reusable. */
final class Chunk {
    long sequence;
    long message;

    /** Where it begins in its message; or for a message that is too large, that message's size. */
    long offset;

    int bytes;
    boolean isLast;
    boolean isTooLarge;
    boolean isAcknowledged;

    /** The size at which its rail was cutting. */
    int grain;

    /** The payload of its fragments. It never changes, so that those of all attempts add up. */
    int fragmentBytes;

    int resends;

    // Of its latest sending.
    @Nullable
    DataQueuePair strand;

    long serial;
    long sentAt;

    // The line's own.
    @Nullable
    Line line;

    @Nullable
    Chunk before;

    @Nullable
    Chunk after;

    int fragments() {
        return Math.max(1, Math.ceilDiv(bytes, fragmentBytes));
    }

    void leaveLine() {
        if (line != null) line.remove(this);
    }

    /** Chunks in order, of which any can leave at once. Each is in one line at most. */
    static final class Line {
        private @Nullable Chunk first;
        private @Nullable Chunk last;

        @Nullable
        Chunk first() {
            return first;
        }

        void add(Chunk chunk) {
            chunk.line = this;
            chunk.before = last;
            if (last == null) first = chunk;
            else last.after = chunk;
            last = chunk;
        }

        private void remove(Chunk chunk) {
            if (chunk.before == null) first = chunk.after;
            else chunk.before.after = chunk.after;
            if (chunk.after == null) last = chunk.before;
            else chunk.after.before = chunk.before;
            chunk.line = null;
            chunk.before = null;
            chunk.after = null;
        }
    }
}
