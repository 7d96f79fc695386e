package io.verbena.provider.shm;

import io.verbena.internal.util.RawMemory;
import io.verbena.internal.util.SharedWords;
import io.verbena.provider.soft.SoftDevice;
import io.verbena.provider.soft.SoftRegion;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/**
 * The memory file that a device shares with all of its peers: its workers' doorbells, and the table of regions that
 * peers may access directly. The file is sparse, so only the pages in use cost memory.
 *
 * <p>A doorbell is one bit in a worker's bitmap of 64 words. The worker assigns its doorbells to new tasks round-robin,
 * so tasks share a doorbell after a wrap. A summary word says which bitmap words have bits set, so that a poll reads
 * one word however many tasks there are.
 */
final class DeviceDirectory {
    static final int DOORBELLS_PER_WORKER = Long.SIZE * Long.SIZE;

    private static final long CACHE_LINE = 64;
    private static final long SUMMARY = 0;
    private static final long SLEEPING = 8;
    private static final long BITMAPS = SoftDevice.MAX_COMPLETION_QUEUES * CACHE_LINE;

    // The table has twice as many entries as there can be regions, so that a random key soon finds a free entry.
    private static final int ENTRIES = 2 * SoftDevice.MAX_REGIONS;
    private static final long FIRST_ENTRY =
            BITMAPS + (long) SoftDevice.MAX_COMPLETION_QUEUES * DOORBELLS_PER_WORKER / Byte.SIZE;
    private static final long KEY_AND_RIGHTS = 0;
    private static final long DOMAIN = 8;
    private static final long ADDRESS = 16;
    private static final long SIZE = 24;
    private static final long MEMORY_ID = 32;
    private static final long MEMORY_OFFSET = 40;

    static final long BYTES = FIRST_ENTRY + ENTRIES * CACHE_LINE;

    private final long base;

    DeviceDirectory(MemorySegment memory) {
        this.base = memory.address();
    }

    /** Returns true if the worker is asleep, in which case the caller must wake that device's service thread. */
    boolean ring(long doorbellId) {
        long worker = doorbellId / DOORBELLS_PER_WORKER;
        if (doorbellId < 0 || worker >= SoftDevice.MAX_COMPLETION_QUEUES) return false;
        long word = doorbellId % DOORBELLS_PER_WORKER / Long.SIZE;
        // Set the summary bit last, so that a worker that sees it also finds the doorbell's bit.
        SharedWords.setBits(bitmapWord(worker, word), 1L << (doorbellId % Long.SIZE));
        SharedWords.setBits(base + worker * CACHE_LINE + SUMMARY, 1L << word);
        // Leave the flag set: if this process stops before its wake-up is sent, other peers must still send theirs.
        return SharedWords.acquire(base + worker * CACHE_LINE + SLEEPING) != 0;
    }

    boolean isRung(int worker) {
        return SharedWords.acquire(base + worker * CACHE_LINE + SUMMARY) != 0;
    }

    long takeRungWords(int worker) {
        return SharedWords.take(base + worker * CACHE_LINE + SUMMARY);
    }

    long takeRungBits(int worker, int word) {
        return SharedWords.take(bitmapWord(worker, word));
    }

    private long bitmapWord(long worker, long word) {
        return base + BITMAPS + (worker * Long.SIZE + word) * Long.BYTES;
    }

    void setSleeping(int worker, boolean sleeping) {
        SharedWords.release(base + worker * CACHE_LINE + SLEEPING, sleeping ? 1 : 0);
    }

    static int entryIndex(int key) {
        return key & (ENTRIES - 1);
    }

    void publish(SoftRegion region, int rights, long memoryId, long memoryOffset) {
        long entry = entryOf(region.key);
        RawMemory.setLong(base + entry + DOMAIN, region.domain);
        RawMemory.setLong(base + entry + ADDRESS, region.address);
        RawMemory.setLong(base + entry + SIZE, region.size);
        RawMemory.setLong(base + entry + MEMORY_ID, memoryId);
        RawMemory.setLong(base + entry + MEMORY_OFFSET, memoryOffset);
        SharedWords.release(base + entry + KEY_AND_RIGHTS, (long) region.key << 32 | rights);
    }

    void withdraw(int key) {
        SharedWords.release(base + entryOf(key) + KEY_AND_RIGHTS, 0);
        VarHandle.fullFence(); // A reader that sees the memory's next contents must also see that the key is gone.
    }

    /** Returns the id of the memory file of a key's region. The id is valid only if {@link #offsetOf} succeeds. */
    long memoryOf(int key) {
        return SharedWords.acquire(base + entryOf(key) + MEMORY_ID);
    }

    /** Returns a range's offset in the memory file, or -1 unless the published key grants the right to that range. */
    long offsetOf(int key, long memoryId, long domain, long address, long length, int right) {
        long entry = base + entryOf(key);
        long keyAndRights = SharedWords.acquire(entry + KEY_AND_RIGHTS);
        long start = RawMemory.getLong(entry + ADDRESS);
        long offset = RawMemory.getLong(entry + MEMORY_OFFSET) + address - start;
        boolean isAllowed = (int) (keyAndRights >>> 32) == key
                && (keyAndRights & right) != 0
                && RawMemory.getLong(entry + MEMORY_ID) == memoryId
                && RawMemory.getLong(entry + DOMAIN) == domain
                && SoftRegion.contains(start, RawMemory.getLong(entry + SIZE), address, length);
        return isAllowed && isStillPublished(key) ? offset : -1;
    }

    /** If true, everything that the caller has read since it looked the key up was read while the key was valid. */
    boolean isStillPublished(int key) {
        VarHandle.acquireFence();
        return (int) (SharedWords.acquire(base + entryOf(key) + KEY_AND_RIGHTS) >>> 32) == key;
    }

    private static long entryOf(int key) {
        return FIRST_ENTRY + entryIndex(key) * CACHE_LINE;
    }
}
