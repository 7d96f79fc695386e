package io.verbena.multirail;

import org.jspecify.annotations.Nullable;

/** A part of a message, from its first transmission until the window has passed it. The object is reused. */
final class Chunk {
    long sequence;
    long message;

    /** The chunk's offset in its message. For a message that is too large, it is the message's size. */
    long offset;

    int bytes;
    boolean isLast;
    boolean isTooLarge;
    boolean isAcknowledged;

    /** The chunk size of the rail for which this chunk was cut. */
    int sizeLimit;

    /** The payload size of the chunk's fragments. It never changes, so fragments of different resends add up. */
    int fragmentBytes;

    int resends;

    // These three describe the latest transmission.
    @Nullable
    DataQueuePair dataPair;

    long serial;
    long sentAt;

    // Only Queue changes these three.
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

    /** An intrusive list, from which any chunk can be removed in constant time. A chunk is in one at most. */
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
