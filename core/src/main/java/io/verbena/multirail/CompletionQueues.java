package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import java.util.Arrays;

/**
 * An endpoint's completion queues on one device. Every request may end in an error at once, so a queue serves only the
 * queue pairs whose requests it can hold. A queue cannot be resized, so a larger one is added when the others are full.
 */
final class CompletionQueues {
    private static final int POLL_LIMIT = 64;
    private static final int FIRST_PAIRS = 16;
    private static final int GROWTH = 7;

    /** One completion queue, and how many queue pairs it serves. */
    static final class Entry {
        final CompletionQueue queue;
        private final int maxPairs;
        private int pairs;
        private boolean isDrained = true;

        private Entry(CompletionQueue queue, int maxPairs) {
            this.queue = queue;
            this.maxPairs = maxPairs;
        }

        void onPairOpened() {
            pairs++;
        }

        void onPairClosed() {
            pairs--;
        }

        private boolean isBusy() {
            return pairs > 0 || !isDrained;
        }
    }

    private final Device device;
    private final EventLoop loop;
    private final int receiveDepth;
    private final int sendDepth;
    private final int maxPairs;
    private Entry[] entries = {};

    /** Each queue has room for all of the shared receives, and for {@code sendDepth} requests of each of its pairs. */
    CompletionQueues(Device device, EventLoop loop, int receiveDepth, int sendDepth, int maxPairs) {
        this.device = device;
        this.loop = loop;
        this.receiveDepth = receiveDepth;
        this.sendDepth = sendDepth;
        this.maxPairs = maxPairs;
    }

    /** Takes over the door's queue, which is polled with the others but does not count as serving a rail. */
    void addDoorQueue(CompletionQueue queue) {
        var _ = add(queue, 0);
    }

    /** Returns an entry that can serve one more queue pair. Throws {@link RdmaException} if there can be none. */
    Entry withRoom() {
        int served = 0;
        for (Entry entry : entries) {
            if (entry.pairs < entry.maxPairs) return entry;
            served += entry.maxPairs;
        }
        if (served >= maxPairs) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "%s has its limit of %d queue pairs. Raise maxChannels, or lower queuePairsPerRail."
                            .formatted(device.name(), maxPairs));
        }
        int pairs = Math.min(maxPairs - served, Math.max(FIRST_PAIRS, GROWTH * served));
        return add(device.newCompletionQueue(receiveDepth + pairs * sendDepth), pairs);
    }

    private Entry add(CompletionQueue queue, int pairs) {
        Entry[] grown = Arrays.copyOf(entries, entries.length + 1);
        var entry = new Entry(queue, pairs);
        grown[entries.length] = entry;
        entries = grown;
        loop.addSource(entry.queue::join);
        return entry;
    }

    /** Whether a queue serves rails, or had more completions than its last poll took. */
    boolean isBusy() {
        for (Entry entry : entries) {
            if (entry.isBusy()) return true;
        }
        return false;
    }

    /** Returns how many completions there were. */
    int poll(CompletionHandler handler, boolean includesIdle) {
        int total = 0;
        for (Entry entry : entries) {
            if (!includesIdle && !entry.isBusy()) continue;
            int polled = entry.queue.poll(handler, POLL_LIMIT);
            entry.isDrained = polled < POLL_LIMIT;
            total += polled;
        }
        return total;
    }

    static boolean mayHaveMore(int polled) {
        return polled >= POLL_LIMIT;
    }

    void close() {
        for (Entry entry : entries) entry.queue.close();
    }
}
