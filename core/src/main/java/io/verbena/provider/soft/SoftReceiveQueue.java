package io.verbena.provider.soft;

import io.verbena.internal.util.PowersOfTwo;
import io.verbena.provider.spi.ScatterGatherList;
import io.verbena.provider.spi.WorkRequest;

/** The posted receives, oldest first, and the receivers that found the queue empty. The caller provides the lock. */
class SoftReceiveQueue {
    // An entry is the tag, followed by two words for each piece. A piece of length 0 ends the entry early.
    private static final int TAG = 0;
    private static final int ADDRESS = 1;
    private static final int KEY_AND_LENGTH = 2;

    final int domain;
    final int maxPieces;

    private final ReceiveWaiters waiters = new ReceiveWaiters();
    private final long[] entries;
    private final int stride;
    private final int mask;
    private int oldest;
    private int end;
    private boolean hasWaiters;

    SoftReceiveQueue(int domain, int depth, int maxPieces) {
        int slots = PowersOfTwo.atLeast(depth);
        this.domain = domain;
        this.maxPieces = maxPieces;
        this.stride = 1 + 2 * maxPieces;
        this.mask = slots - 1;
        this.entries = new long[slots * stride];
    }

    final int count() {
        return end - oldest;
    }

    final void add(long tag, long address, long length, int key) {
        long[] words = entries;
        int at = (end & mask) * stride;
        words[at + TAG] = tag;
        words[at + ADDRESS] = address;
        words[at + KEY_AND_LENGTH] = (long) key << 32 | length;
        if (maxPieces > 1) words[at + 2 + KEY_AND_LENGTH] = 0;
        end++;
        if (hasWaiters) notifyWaiters(1);
    }

    final void add(WorkRequest[] requests, int count) {
        for (int i = 0; i < count; i++) {
            ScatterGatherList pieces = requests[i].pieces;
            int at = (end++ & mask) * stride;
            entries[at + TAG] = requests[i].tag;
            for (int piece = 0; piece < maxPieces && piece <= pieces.count(); piece++, at += 2) {
                boolean isUsed = piece < pieces.count();
                entries[at + ADDRESS] = isUsed ? pieces.address(piece) : 0;
                entries[at + KEY_AND_LENGTH] = isUsed ? (long) pieces.key(piece) << 32 | pieces.length(piece) : 0;
            }
        }
        if (hasWaiters) notifyWaiters(count);
    }

    private void notifyWaiters(int receives) {
        waiters.wake(receives);
        hasWaiters = !waiters.isEmpty();
    }

    /** Moves the oldest receive to {@code target}. If the queue is empty, a later post notifies {@code receiver}. */
    boolean claim(ReceiveFiller receiver, WorkRequest target) {
        if (oldest == end) {
            if (!receiver.waitsForReceives) return false;
            waiters.add(receiver.waiter);
            hasWaiters = true;
            return false;
        }
        receiver.waiter.onReceiveFound();
        int at = (oldest++ & mask) * stride;
        target.tag = entries[at + TAG];
        target.pieces.clear();
        for (int piece = 0; piece < maxPieces && (int) entries[at + KEY_AND_LENGTH] != 0; piece++, at += 2) {
            long keyAndLength = entries[at + KEY_AND_LENGTH];
            target.pieces.add(entries[at + ADDRESS], keyAndLength & 0xFFFF_FFFFL, (int) (keyAndLength >>> 32));
        }
        return true;
    }

    /** Returns the size of the oldest receive, or -1 if the queue is empty. */
    long oldestCapacity() {
        if (oldest == end) return -1;
        long bytes = 0;
        int at = (oldest & mask) * stride;
        for (int piece = 0; piece < maxPieces && (int) entries[at + KEY_AND_LENGTH] != 0; piece++, at += 2) {
            bytes += entries[at + KEY_AND_LENGTH] & 0xFFFF_FFFFL;
        }
        return bytes;
    }

    /** Passes the oldest receive's first piece to {@link ReceiveFiller#fill}. Success removes the receive. */
    boolean fillOldest(ReceiveFiller receiver, long source, long message, int flags, boolean solicited) {
        int position = oldest;
        if (position == end) return false;
        long[] words = entries;
        int at = (position & mask) * stride;
        if (!receiver.fill(
                words[at + TAG], words[at + ADDRESS], words[at + KEY_AND_LENGTH], source, message, flags, solicited))
            return false;
        oldest = position + 1;
        return true;
    }

    /** The receiver may have been woken for a receive that it will not take, so the next waiter is woken instead. */
    void removeWaiter(ReceiveFiller receiver) {
        waiters.remove(receiver.waiter);
        notifyWaiters(Math.min(count(), 1));
    }

    final void clear() {
        oldest = end;
    }
}
