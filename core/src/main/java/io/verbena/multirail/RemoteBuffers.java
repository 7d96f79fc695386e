package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static io.verbena.multirail.MultirailProtocol.LONG;

import io.verbena.internal.util.PowersOfTwo;
import java.lang.foreign.MemorySegment;

/**
 * What a sender knows of the peer's buffers. A report describes a buffer by its size (8 bytes), its address (8), a mask of devices in 12 bits below a count of windows in 4, the key on each of those devices (4 each), and each {@link BoundWindow} (8 each).
 */
final class RemoteBuffers {
    static final int DESCRIPTOR_BYTES = 18;
    static final long NO_WINDOW = -1;

    private static final int MASK_BITS = 12;

    /** How many buffers the peer has described so far. */
    long known;

    private final int mask;
    private final long[] sizes;
    private final long[] addresses;
    private final int[] deviceMasks;
    private final int[] keys;
    private final int[] windowCounts;
    private final long[] windows;

    RemoteBuffers(int depth) {
        int slots = PowersOfTwo.atLeast(depth);
        mask = slots - 1;
        sizes = new long[slots];
        addresses = new long[slots];
        deviceMasks = new int[slots];
        windowCounts = new int[slots];
        windows = new long[slots * MultirailProtocol.MAX_WINDOWS_PER_BUFFER];
        keys = new int[slots * MultirailProtocol.KEYS_PER_BUFFER];
    }

    /** Writes a descriptor and returns its end. Returns {@code at} if the descriptor would pass {@code limit}. */
    static long write(Transfer buffer, MemorySegment memory, long at, long limit) {
        int deviceMask = 0;
        for (int deviceIndex = 0; deviceIndex < MultirailProtocol.KEYS_PER_BUFFER; deviceIndex++)
            deviceMask |= buffer.keys[deviceIndex] == null ? 0 : 1 << deviceIndex;
        if (at + bytesOf(deviceMask, buffer.windowCount) > limit) return at;
        memory.set(LONG, at, buffer.size);
        memory.set(LONG, at + Long.BYTES, deviceMask == 0 && buffer.windowCount == 0 ? 0 : buffer.address());
        memory.set(MultirailProtocol.CHAR, at + 2 * Long.BYTES, (char) (buffer.windowCount << MASK_BITS | deviceMask));
        long end = at + DESCRIPTOR_BYTES;
        for (int deviceIndex = 0; deviceIndex < MultirailProtocol.KEYS_PER_BUFFER; deviceIndex++) {
            if ((deviceMask >>> deviceIndex & 1) == 0) continue;
            memory.set(INT, end, buffer.remoteKeys[deviceIndex]);
            end += Integer.BYTES;
        }
        for (int i = 0; i < buffer.windowCount; i++, end += Long.BYTES)
            memory.set(LONG, end, buffer.window(i).description);
        return end;
    }

    private static long bytesOf(int deviceMask, int windowCount) {
        return DESCRIPTOR_BYTES + (long) Integer.BYTES * Integer.bitCount(deviceMask) + (long) Long.BYTES * windowCount;
    }

    /**
     * Reads the descriptors of the buffers from number {@code first} on. It stores those that are new, as far as there
     * is room without overwriting the buffers from number {@code inUse} on.
     */
    void read(long first, MemorySegment memory, long start, long limit, long inUse) {
        long at = start;
        for (long number = first; number <= known && at + DESCRIPTOR_BYTES <= limit; number++) {
            int counts = memory.get(MultirailProtocol.CHAR, at + 2 * Long.BYTES);
            int deviceMask = counts & ((1 << MASK_BITS) - 1);
            int windowCount = counts >>> MASK_BITS;
            long end = at + bytesOf(deviceMask, windowCount);
            boolean isValid = deviceMask >>> MultirailProtocol.KEYS_PER_BUFFER == 0
                    && windowCount <= MultirailProtocol.MAX_WINDOWS_PER_BUFFER;
            if (end > limit || !isValid || known - inUse > mask) return;
            if (number == known) store(memory, at, deviceMask, windowCount);
            at = end;
        }
    }

    private void store(MemorySegment memory, long at, int deviceMask, int windowCount) {
        int slot = (int) known++ & mask;
        sizes[slot] = memory.get(LONG, at);
        addresses[slot] = memory.get(LONG, at + Long.BYTES);
        deviceMasks[slot] = deviceMask;
        long key = at + DESCRIPTOR_BYTES;
        for (int left = deviceMask; left != 0; left &= left - 1, key += Integer.BYTES) {
            keys[slot * MultirailProtocol.KEYS_PER_BUFFER + Integer.numberOfTrailingZeros(left)] = memory.get(INT, key);
        }
        windowCounts[slot] = windowCount;
        for (int i = 0; i < windowCount; i++)
            windows[slot * MultirailProtocol.MAX_WINDOWS_PER_BUFFER + i] =
                    memory.get(LONG, key + (long) i * Long.BYTES);
    }

    /** Returns the description of the buffer's window on this rail, or {@link #NO_WINDOW}. */
    long windowOn(Rail rail, long message) {
        int slot = (int) message & mask;
        for (int i = 0; i < windowCounts[slot]; i++) {
            long window = windows[slot * MultirailProtocol.MAX_WINDOWS_PER_BUFFER + i];
            if (BoundWindow.isOn(rail, window)) return window;
        }
        return NO_WINDOW;
    }

    long size(long message) {
        return sizes[(int) message & mask];
    }

    long address(long message) {
        return addresses[(int) message & mask];
    }

    boolean hasKey(long message, int deviceIndex) {
        return (deviceMasks[(int) message & mask] >>> deviceIndex & 1) != 0;
    }

    int key(long message, int deviceIndex) {
        return keys[((int) message & mask) * MultirailProtocol.KEYS_PER_BUFFER + deviceIndex];
    }
}
