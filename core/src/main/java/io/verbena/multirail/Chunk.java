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
    int sizeLimit;

    /** The payload of its fragments. It never changes, so that those of all attempts add up. */
    int fragmentBytes;

    int resends;

    // Of its latest sending.
    @Nullable
    DataQueuePair dataPair;

    long serial;
    long sentAt;

    // The line's own.
    @Nullable
    Queue queue;

    @Nullable
    Chunk previous;

    @Nullable
    Chunk next;

    int fragments() {
        return Math.max(1, Math.ceilDiv(bytes, fragmentBytes));
    }

    void dequeue() {
        if (queue != null) queue.remove(this);
    }

    /** Chunks in order, of which any can leave at once. Each is in one line at most. */
    static final class Queue {
        private @Nullable Chunk first;
        private @Nullable Chunk last;

        @Nullable
        Chunk first() {
            return first;
        }

        void add(Chunk chunk) {
            chunk.queue = this;
            chunk.previous = last;
            if (last == null) first = chunk;
            else last.next = chunk;
            last = chunk;
        }

        private void remove(Chunk chunk) {
            if (chunk.previous == null) first = chunk.next;
            else chunk.previous.next = chunk.next;
            if (chunk.next == null) last = chunk.previous;
            else chunk.next.previous = chunk.previous;
            chunk.queue = null;
            chunk.previous = null;
            chunk.next = null;
        }
    }
}
