package io.verbena.multirail;

import io.verbena.verbs.MemoryWindow;

/**
 * One of a {@link WindowPool}'s memory windows. A report describes it in eight bytes: the rail (1), the index of the queue pair
 * (1), the epoch of the rail's queue pairs (2) and the key (4).
 */
final class BoundWindow {
    final WindowPool pool;
    final MemoryWindow window;
    int binds;

    /** The number of the newest request for this window on its queue pair. */
    long request;

    /** What a report says of the latest bind. */
    long description;

    BoundWindow(WindowPool pool, MemoryWindow window) {
        this.pool = pool;
        this.window = window;
    }

    static long describe(Rail rail, int pairIndex, int key) {
        return (long) key << 32 | (rail.handshake.epoch & 0xFFFFL) << 16 | (long) pairIndex << 8 | rail.id;
    }

    /** Returns whether the described window is bound to one of the queue pairs that the rail has now. */
    static boolean isOn(Rail rail, long description) {
        int pairIndex = pairIndexOf(description);
        return pairIndex < rail.handshake.dataPairs.length
                && description == describe(rail, pairIndex, keyOf(description));
    }

    static int pairIndexOf(long description) {
        return (int) description >>> 8 & 0xFF;
    }

    static int keyOf(long description) {
        return (int) (description >>> 32);
    }

    /** Returns whether the device has carried out the newest request, or never will. */
    boolean isSettled() {
        return pool.isClosed || pool.dataPair.completed >= request;
    }
}
