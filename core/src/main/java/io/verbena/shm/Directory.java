package io.verbena.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.soft.SoftDevice;
import io.verbena.soft.SoftRegion;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * What a device shows all of its peers: a doorbell for each worker, and the regions that they may reach directly. The
 * file is sparse, so it costs only the pages that are used.
 *
 * <p>A <em>bell</em> is a worker's index times 64 plus one bit of its doorbell. Each bit stands for some of that
 * worker's tasks.
 */
final class Directory {
    static final int BELLS_PER_WORKER = Long.SIZE;

    private static final long LINE = 64;
    private static final long RUNG_BITS = 0;
    private static final long SLEEPING = 8;

    // Twice the regions, so that a random key soon finds a free entry.
    private static final int ENTRIES = 2 * SoftDevice.MAX_REGIONS;
    private static final long FIRST_ENTRY = SoftDevice.MAX_COMPLETION_QUEUES * LINE;
    private static final long KEY_AND_RIGHTS = 0;
    private static final long DOMAIN = 8;
    private static final long ADDRESS = 16;
    private static final long SIZE = 24;
    private static final long MEMORY_ID = 32;
    private static final long MEMORY_OFFSET = 40;

    static final long BYTES = FIRST_ENTRY + ENTRIES * LINE;

    /** Where a request's remote range lies in a memory file. Reused. */
    static final class Place {
        long memoryId;
        long offset;
        private long entry;
        private long keyAndRights;
    }

    private final MemorySegment memory;

    Directory(MemorySegment memory) {
        this.memory = memory;
    }

    /** Returns true if the worker sleeps, in which case the caller must wake its device's service thread. */
    boolean ring(long bell) {
        long worker = bell / BELLS_PER_WORKER;
        if (bell < 0 || worker >= SoftDevice.MAX_COMPLETION_QUEUES) return false;
        Words.setBits(memory, worker * LINE + RUNG_BITS, 1L << (bell % BELLS_PER_WORKER));
        // The flag is left set: a caller that is stopped before it has woken anyone must not silence the others.
        return Words.acquire(memory, worker * LINE + SLEEPING) != 0;
    }

    boolean isRung(int worker) {
        return Words.acquire(memory, worker * LINE + RUNG_BITS) != 0;
    }

    long takeRungBits(int worker) {
        return Words.take(memory, worker * LINE + RUNG_BITS);
    }

    void setSleeping(int worker, boolean sleeping) {
        Words.release(memory, worker * LINE + SLEEPING, sleeping ? 1 : 0);
    }

    static int entryIndex(int key) {
        return key & (ENTRIES - 1);
    }

    void publish(SoftRegion region, int rights, long memoryId, long memoryOffset) {
        long entry = entryOf(region.key());
        memory.set(JAVA_LONG, entry + DOMAIN, region.domain());
        memory.set(JAVA_LONG, entry + ADDRESS, region.address());
        memory.set(JAVA_LONG, entry + SIZE, region.size());
        memory.set(JAVA_LONG, entry + MEMORY_ID, memoryId);
        memory.set(JAVA_LONG, entry + MEMORY_OFFSET, memoryOffset);
        Words.release(memory, entry + KEY_AND_RIGHTS, (long) region.key() << 32 | rights);
    }

    void withdraw(int key) {
        Words.release(memory, entryOf(key) + KEY_AND_RIGHTS, 0);
        VarHandle.fullFence(); // A reader that sees what the memory holds next must also see that the key has gone.
    }

    /** Fills in {@code place} if the key is published in the domain, covers the range and gives the right. */
    boolean find(int key, long domain, long address, long length, int right, Place place) {
        long entry = entryOf(key);
        long keyAndRights = Words.acquire(memory, entry + KEY_AND_RIGHTS);
        if ((int) (keyAndRights >>> 32) != key || (keyAndRights & right) == 0) return false;
        long start = memory.get(JAVA_LONG, entry + ADDRESS);
        place.memoryId = memory.get(JAVA_LONG, entry + MEMORY_ID);
        place.offset = memory.get(JAVA_LONG, entry + MEMORY_OFFSET) + address - start;
        place.entry = entry;
        place.keyAndRights = keyAndRights;
        return memory.get(JAVA_LONG, entry + DOMAIN) == domain
                && SoftRegion.contains(start, memory.get(JAVA_LONG, entry + SIZE), address, length)
                && isStillPublished(place);
    }

    /** If so, all that was read since {@link #find} was read while the key was live. */
    boolean isStillPublished(Place place) {
        VarHandle.acquireFence();
        return Words.acquire(memory, place.entry + KEY_AND_RIGHTS) == place.keyAndRights;
    }

    private static long entryOf(int key) {
        return FIRST_ENTRY + entryIndex(key) * LINE;
    }
}
