package io.verbena.soft;

import io.verbena.spi.WorkRequest;
import java.util.ArrayList;
import java.util.List;

/** Posted receives, oldest first, and the receivers that found none. Its user locks it. */
class Receives {
    final int domain;
    final int maxPieces;

    private final WorkRequest[] entries;
    private final List<Receiver> waiting = new ArrayList<>();
    private int oldest;
    private int count;

    Receives(int domain, int depth, int maxPieces) {
        this.domain = domain;
        this.maxPieces = maxPieces;
        this.entries = WorkRequest.array(Integer.highestOneBit(Math.max(1, 2 * depth - 1)), maxPieces);
    }

    final int count() {
        return count;
    }

    final void add(WorkRequest[] requests, int length) {
        for (int i = 0; i < length; i++) copy(requests[i], entries[(oldest + count++) & (entries.length - 1)]);
        while (!waiting.isEmpty()) {
            Receiver receiver = waiting.removeLast();
            receiver.isWaiting = false;
            receiver.onReceivePosted.run();
        }
    }

    /** Moves the oldest receive to {@code receiver}. If there is none, it is told of the next post. */
    boolean claim(Receiver receiver, WorkRequest target) {
        if (count == 0) {
            if (!receiver.isWaiting) waiting.add(receiver);
            receiver.isWaiting = true;
            return false;
        }
        copy(entries[oldest++ & (entries.length - 1)], target);
        count--;
        return true;
    }

    void forget(Receiver receiver) {
        if (receiver.isWaiting) waiting.remove(receiver);
        receiver.isWaiting = false;
    }

    final void clear() {
        count = 0;
    }

    private static void copy(WorkRequest source, WorkRequest target) {
        target.tag = source.tag;
        target.pieces.copyFrom(source.pieces);
    }
}
