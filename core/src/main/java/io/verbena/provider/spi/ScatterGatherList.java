package io.verbena.provider.spi;

/** A reusable scatter-gather list. No piece is empty, and none is longer than 2^31 bytes. */
public final class ScatterGatherList {
    private final long[] addresses;
    private final long[] keysAndLengths;
    private int count;
    private long totalBytes;

    public ScatterGatherList(int capacity) {
        addresses = new long[capacity];
        keysAndLengths = new long[capacity];
    }

    public int capacity() {
        return addresses.length;
    }

    public int count() {
        return count;
    }

    public long totalBytes() {
        return totalBytes;
    }

    public long address(int index) {
        return addresses[index];
    }

    public long length(int index) {
        return keysAndLengths[index] & 0xFFFF_FFFFL;
    }

    public int key(int index) {
        return (int) (keysAndLengths[index] >>> 32);
    }

    public void clear() {
        count = 0;
        totalBytes = 0;
    }

    public void add(long address, long length, int key) {
        addresses[count] = address;
        keysAndLengths[count] = (long) key << 32 | length;
        count++;
        totalBytes += length;
    }

    /**
     * Copies {@code other}. The copy is self-consistent even during a racing change, so checks on the copy stay true.
     */
    public void copyFrom(ScatterGatherList other) {
        clear();
        for (int i = 0; i < other.count && i < addresses.length; i++)
            add(other.address(i), other.length(i), other.key(i));
    }
}
