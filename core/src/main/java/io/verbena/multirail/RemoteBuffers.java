package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static io.verbena.multirail.MultirailProtocol.LONG;

import io.verbena.internal.util.PowersOfTwo;
import java.lang.foreign.MemorySegment;

/**
 * What a sender knows of the peer's buffers. A report describes a buffer by its size (8 bytes), its address (8), a mask
 * of devices (2) and the key on each of those devices (4 each).
 */
final class RemoteBuffers {
    static final int DESCRIPTOR_BYTES = 18;

    /** How many buffers the peer has described so far. */
    long known;

    private final int mask;
    private final long[] sizes;
    private final long[] addresses;
    private final int[] deviceMasks;
    private final int[] keys;

    RemoteBuffers(int depth) {
        int slots = PowersOfTwo.atLeast(depth);
        mask = slots - 1;
        sizes = new long[slots];
        addresses = new long[slots];
        deviceMasks = new int[slots];
        keys = new int[slots * MultirailProtocol.KEYS_PER_BUFFER];
    }

    /** Writes a descriptor and returns its end. Returns {@code at} if the descriptor would pass {@code limit}. */
    static long write(Transfer buffer, MemorySegment memory, long at, long limit) {
        int deviceMask = 0;
        for (int deviceIndex = 0; deviceIndex < MultirailProtocol.KEYS_PER_BUFFER; deviceIndex++)
            deviceMask |= buffer.keys[deviceIndex] == null ? 0 : 1 << deviceIndex;
        if (at + DESCRIPTOR_BYTES + (long) Integer.BYTES * Integer.bitCount(deviceMask) > limit) return at;
        memory.set(LONG, at, buffer.size);
        memory.set(LONG, at + Long.BYTES, deviceMask == 0 ? 0 : buffer.address());
        memory.set(MultirailProtocol.CHAR, at + 2 * Long.BYTES, (char) deviceMask);
        long end = at + DESCRIPTOR_BYTES;
        for (int deviceIndex = 0; deviceIndex < MultirailProtocol.KEYS_PER_BUFFER; deviceIndex++) {
            if ((deviceMask >>> deviceIndex & 1) == 0) continue;
            memory.set(INT, end, buffer.remoteKeys[deviceIndex]);
            end += Integer.BYTES;
        }
        return end;
    }

    /**
     * Reads the descriptors of the buffers from number {@code first} on. It stores those that are new, as far as there
     * is room without overwriting the buffers from number {@code inUse} on.
     */
    void read(long first, MemorySegment memory, long start, long limit, long inUse) {
        long at = start;
        for (long number = first; number <= known && at + DESCRIPTOR_BYTES <= limit; number++) {
            int deviceMask = memory.get(MultirailProtocol.CHAR, at + 2 * Long.BYTES);
            long end = at + DESCRIPTOR_BYTES + (long) Integer.BYTES * Integer.bitCount(deviceMask);
            if (end > limit || deviceMask >>> MultirailProtocol.KEYS_PER_BUFFER != 0 || known - inUse > mask) return;
            if (number == known) store(memory, at, deviceMask);
            at = end;
        }
    }

    private void store(MemorySegment memory, long at, int deviceMask) {
        int slot = (int) known++ & mask;
        sizes[slot] = memory.get(LONG, at);
        addresses[slot] = memory.get(LONG, at + Long.BYTES);
        deviceMasks[slot] = deviceMask;
        long key = at + DESCRIPTOR_BYTES;
        for (int left = deviceMask; left != 0; left &= left - 1, key += Integer.BYTES) {
            keys[slot * MultirailProtocol.KEYS_PER_BUFFER + Integer.numberOfTrailingZeros(left)] = memory.get(INT, key);
        }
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
